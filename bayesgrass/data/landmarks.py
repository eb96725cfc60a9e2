"""Landmark files: TPS, NTS, Morphologika and PTS."""

import math
import os
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

import numpy as np

from ..words import counted, quoted

SUFFIXES = (".tps", ".nts", ".dta", ".pts")
# What digitising programs write on every axis of a landmark that was passed over.
CODES = (-1.0, -999.0, -9999.0, 9999.0)
GAPS = {"na", "nan", "?"}
NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
TPS_START = re.compile(r"lm3?\s*=", re.IGNORECASE)
NTS_HEADER = re.compile(r"1\s+(\d+)([lbe]?)\s+(\d+)(l?)\s+([01])\b(.*)", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Landmarks:
    """The specimens of a landmark file.

    Attributes
    ----------
    coordinates : array (specimens, landmarks, axes)
        As stored, and NaN where a landmark is missing.
    names : list of str
        A specimen with no name in the file gets its number, from 1.
    scales : array (specimens,)
        Real units for each stored unit, from a TPS file's ``SCALE=``. NaN where there is none.
    """

    coordinates: np.ndarray
    names: list[str]
    scales: np.ndarray


class Line(NamedTuple):
    number: int
    text: str


@dataclass
class Specimen:
    """A specimen as it is found: ``points`` has each landmark's line and its numbers as text."""

    line: int
    count: int
    name: str = ""
    axes: int | None = None
    scale: Line | None = None
    points: list[tuple[int, list[str]]] = field(default_factory=list)


def read_landmarks(path: str | os.PathLike[str], *, encoding: str = "utf-8-sig") -> Landmarks:
    """Read a TPS, NTS, Morphologika or PTS file of 2-D or 3-D landmarks, or a folder of them.

    The format is told from the contents. Numbers may have decimal commas. A landmark is missing if
    it is NA, has an NTS file's own code, or is −1, −999, −9999 or 9999 on every axis. Curves and
    outlines are passed over.

    Parameters
    ----------
    path : str or Path
        A file, or a folder whose .tps, .nts, .dta and .pts files are read in order of name.
    encoding : str
        The encoding of the text.

    Returns
    -------
    Landmarks
        With ``coordinates`` (specimens, landmarks, axes), ``names`` and ``scales``.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "wings.tps")
    ...     _ = path.write_text("LM=3\\n10,5 20\\n-1 -1\\n30 45\\nID=left\\nSCALE=0,02\\n")
    ...     wings = read_landmarks(path)
    >>> wings.coordinates.tolist(), wings.names, wings.scales.tolist()
    ([[[10.5, 20.0], [nan, nan], [30.0, 45.0]]], ['left'], [0.02])
    """
    path = Path(path)
    files = [path]
    if path.is_dir():
        files = sorted(file for file in path.iterdir() if file.suffix.lower() in SUFFIXES)
    found = [(file, specimen) for file in files for specimen in _specimens(file, encoding)]
    if not found:
        raise ValueError(f"{path} holds no specimens in {', '.join(SUFFIXES)} files.")
    count = Counter(one.count for _, one in found).most_common(1)[0][0]
    widths = Counter(len(words) for _, one in found for _, words in one.points)
    axes = max((2, 3), key=widths.__getitem__)
    names = [one.name or str(k) for k, (_, one) in enumerate(found, 1)]
    points, scales = zip(
        *(
            _checked(one, f"{file}, specimen {quoted(name)}", count, found[0][1].axes or axes)
            for (file, one), name in zip(found, names, strict=True)
        ),
        strict=True,
    )
    coordinates = np.array(points)
    coordinates[coded_as_missing(coordinates) | np.isnan(coordinates).any(axis=-1)] = np.nan
    return Landmarks(coordinates, names, np.array(scales))


def is_landmark_file(path: Path) -> bool:
    """Whether `read_landmarks` is the reader for this file or folder."""
    if path.is_dir():
        return any(file.suffix.lower() in SUFFIXES for file in path.iterdir())
    if path.suffix.lower() in (".tps", ".nts", ".pts") or not path.is_file():
        return path.is_file()
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return _parser(_lines(file.read(10_000))) is not None


def coded_as_missing(coordinates: np.ndarray) -> np.ndarray:
    """Which landmarks (..., landmarks) hold a code for a missing one on every axis."""
    first = coordinates[..., 0]
    coded = (coordinates == first[..., None]).all(axis=-1) & np.isin(first, CODES)
    others = np.nan_to_num(coordinates[~coded])
    # On a grid of whole numbers about the origin, (−1, −1) is a place like any other.
    if coded.any() and (others < 0).any() and (others == np.round(others)).all():
        coded &= first != -1
    return coded


def _lines(text: str) -> list[Line]:
    """The lines that are not blank. Old programs end a file with Ctrl-Z."""
    stripped = (line.replace("\xa0", " ").strip(" \t\x1a\ufeff") for line in text.split("\n"))
    return [Line(number, line) for number, line in enumerate(stripped, 1) if line]


def _specimens(path: Path, encoding: str) -> list[Specimen]:
    try:
        lines = _lines(path.read_text(encoding))
    except UnicodeError:
        raise ValueError(
            f"{path} is not {encoding.removesuffix('-sig')} text. Name its encoding, such as "
            "encoding='cp1252'."
        ) from None
    if (parse := _parser(lines)) is None:
        raise ValueError(
            f"{path} is not a TPS, NTS, Morphologika or PTS file: it does not begin with LM=, a "
            "line such as '1 20L 36 0 dim=3', [individuals] or version."
        )
    try:
        specimens = parse(lines)
    except ValueError as error:
        raise ValueError(f"{path}, {error}") from None
    if len(specimens) == 1 and not specimens[0].name:
        specimens[0].name = path.stem
    return specimens


def _parser(lines: list[Line]) -> Callable[[list[Line]], list[Specimen]] | None:
    for _, text in lines[:50]:
        if TPS_START.match(text):
            return _tps
        if re.fullmatch(r"\[(individuals|landmarks|dimensions)\]", text, re.IGNORECASE):
            return _morphologika
        if re.fullmatch(r"version:? *1(\.0)?|n_points: *\d+", text, re.IGNORECASE):
            return _pts
    first = next((text for _, text in lines if text[0] not in "\"'"), "")
    return _nts if NTS_HEADER.match(first) else None


def _words(text: str) -> list[str]:
    """A line's numbers. Commas part them only where they cannot be decimal commas."""
    words = text.replace(";", " ").split()
    parted = "." in text or len(words) == 1 or any(word.endswith(",") for word in words)
    return re.findall(r"[^\s,;]+", text) if parted else words


def _whole(line: Line) -> int:
    if not (match := re.search(r"(?:^|[=:])\s*(\d{1,7})(\s|$)", line.text)):
        raise ValueError(f"line {line.number}: a count was expected in {quoted(line.text)}.")
    return int(match[1])


def _checked(one: Specimen, where: str, count: int, axes: int) -> tuple[np.ndarray, float]:
    """A specimen's landmarks and scale, once it is known to be like the others."""

    def number(word: str, line: int) -> float:
        if word.lower() in GAPS:
            return math.nan
        if not NUMBER.fullmatch(word) or math.isinf(value := float(word.replace(",", "."))):
            raise ValueError(f"{where}, line {line}: {quoted(word)} is not a number.")
        return value

    points = []
    for line, words in one.points:
        points.append([number(word, line) for word in words])
        if len(words) != axes:
            raise ValueError(
                f"{where}, line {line}: a landmark has {counted(len(words), 'coordinate')}, and "
                f"{axes} were expected."
            )
    if not len(points) == one.count == count > 0:
        expected = (
            f"the file says {one.count}" if len(points) != one.count else f"most have {count}"
        )
        raise ValueError(
            f"{where}, line {one.line}: it has {counted(len(points), 'landmark')}"
            + (f", but {expected}." if count else ". Curves and outlines are not read.")
        )
    return np.array(points), number(one.scale.text, one.scale.number) if one.scale else math.nan


def _tps(lines: list[Line]) -> list[Specimen]:
    specimens: list[Specimen] = []
    in_landmarks = False
    for line in lines:
        name, has_value, value = (part.strip() for part in line.text.partition("="))
        name = name.lower()
        if TPS_START.match(line.text):
            # Some programs put the name after the count.
            own = "".join(value.split(maxsplit=1)[1:])
            specimens.append(Specimen(line.number, _whole(line), own))
            in_landmarks = True
        elif not specimens or line.text[0] in "#\"'":
            continue
        elif not has_value:
            if in_landmarks:
                specimens[-1].points.append((line.number, _words(line.text)))
        elif name in ("curves", "outlines", "points"):
            in_landmarks = False
        elif name == "id" and value:
            specimens[-1].name = value
        elif name == "image":
            specimens[-1].name = specimens[-1].name or PureWindowsPath(value).stem
        elif name == "scale" and value:
            specimens[-1].scale = Line(line.number, value)
    return specimens


def _pts(lines: list[Line]) -> list[Specimen]:
    """One specimen: points in braces, or Landmark Editor's lines with a label on each."""
    start = int(lines[0].text.lower().startswith("version"))
    if len(lines) <= start:
        raise ValueError(f"line {lines[0].number}: no landmarks follow.")
    one = Specimen(lines[start].number, _whole(lines[start]))
    for number, text in lines[start + 1 :]:
        if text not in "{}" and ":" not in text:
            one.points.append((number, _words(re.sub(r"^[A-Za-z]+\d[\w.-]*\s", "", text))))
    return [one]


def _morphologika(lines: list[Line]) -> list[Specimen]:
    sections: dict[str, list[Line]] = {}
    section: list[Line] = []
    for line in lines:
        if line.text[0] == "[" and line.text[-1] == "]":
            section = sections.setdefault(line.text[1:-1].lower(), [])
        elif line.text[0] != "'" or section is sections.get("rawpoints"):
            section.append(line)
    for name in ("individuals", "landmarks", "dimensions", "rawpoints"):
        if not sections.get(name):
            raise ValueError(f"line {lines[-1].number}: the file ends with no [{name}] section.")
    n, count, axes = (_whole(sections[k][0]) for k in ("individuals", "landmarks", "dimensions"))
    points = [(k, _words(text)) for k, text in sections["rawpoints"] if text[0] != "'"]
    names = [text for _, text in sections.get("names", [])]
    if not names:
        names = [text[1:].strip("# ") for _, text in sections["rawpoints"] if text[0] == "'"]
        names = names if len(names) == n else []
    return _dealt(points, names, (n, count, axes), sections["individuals"][0].number)


def _nts(lines: list[Line]) -> list[Specimen]:
    header, *body = (line for line in lines if line.text[0] not in "\"'")
    match = NTS_HEADER.match(header.text)
    assert match
    n, width, place, rest = int(match[1]), int(match[3]), match[2].lower(), match[6].split()
    words = [(number, word) for number, text in body for word in text.split()]
    labels = n * (place == "l")
    names = [word for _, word in words[:labels]]
    words = words[labels + width * bool(match[4]) :]
    if place in ("b", "e"):
        at = slice(0 if place == "b" else width, None, width + 1)
        names = [word for _, word in words[at]]
        del words[at]
    if match[5] == "1" and rest and NUMBER.fullmatch(rest[0]):
        code = float(rest[0].replace(",", "."))
        words = [
            (k, "NA" if NUMBER.fullmatch(word) and float(word.replace(",", ".")) == code else word)
            for k, word in words
        ]
    by_line = Counter(number for number, _ in words)
    stated = re.search(r"dim\s*=\s*([23])", match[6], re.IGNORECASE)
    fitting = [int(stated[1])] if stated else [axes for axes in (2, 3) if width % axes == 0]
    if len(fitting) > 1:
        fitting = [axes for axes in fitting if set(by_line.values()) == {axes}]
    if len(fitting) != 1 or width % fitting[0]:
        raise ValueError(
            f"line {header.number}: {width} numbers a specimen do not tell whether the landmarks "
            "are 2-D or 3-D. End the line with the right one of dim=2 and dim=3."
        )
    points: list[tuple[int, list[str]]] = []
    # Numbers may run on from line to line, but in a file of the wrong length that hides the fault.
    run_on = len(words) == n * width
    for number, word in words:
        if (
            not points
            or len(points[-1][1]) == fitting[0]
            or not (run_on or points[-1][0] == number)
        ):
            points.append((number, []))
        points[-1][1].append(word)
    return _dealt(points, names, (n, width // fitting[0], fitting[0]), header.number)


def _dealt(
    points: list[tuple[int, list[str]]], names: list[str], shape: tuple[int, int, int], header: int
) -> list[Specimen]:
    """Deal a run of landmarks to the specimens: by the file's own breaks, if it has one each."""
    n, count, axes = shape
    if not points or not n * count or axes not in (2, 3):
        raise ValueError(f"line {header}: the file holds no 2-D or 3-D landmarks.")
    steps = np.diff([number for number, _ in points])
    starts = list(range(0, len(points), count))
    for breaks in (np.flatnonzero(steps > 1), np.flatnonzero(steps > 0)):
        if len(breaks) == n - 1:
            starts = [0, *(breaks + 1).tolist()]
            break
    if len(starts) != n or len(names) not in (0, n):
        raise ValueError(
            f"line {header}: the file says {counted(n, 'specimen')} of {count} landmarks, but has "
            f"{counted(len(points), 'landmark')} in all and {counted(len(names), 'name')}."
        )
    return [
        Specimen(points[start][0], count, name, axes, None, points[start:end])
        for start, end, name in zip(starts, [*starts[1:], None], names or [""] * n, strict=True)
    ]
