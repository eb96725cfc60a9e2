"""What a column's cells hold: gaps, numbers with either decimal mark, dates or text."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

# These are gaps anywhere. The others are gaps among numbers, but could be the name of a class.
GAPS = ("na", "n/a", "n.a.", "nan", "null", "#n/a", "<na>", "?")
NUMERIC_GAPS = ("none", "missing", ".", "-", "--", "–", "—")
MARKS = (".", ",")
DATE = r"^(\d{1,4}[-/.](\d{1,2}|\pL{3,9})[-/.]\d{1,4}([ T].*)?|\d{1,2}:\d\d(:\d\d)?.{0,10})$"
# A number with something attached, such as $5, 12%, <0.1, 7- or 3 kg.
DECORATED = r"^[-+(]?[$€£¥<>≤≥~]? ?[-+]?\d[\d.,' ]*([-%$€£¥*)]| [\pL°/]{1,6})?$"


def _number_pattern(mark: str) -> str:
    other = "," if mark == "." else "."
    whole = rf"(\d+|[1-9]\d{{0,2}}([{other} '’]\d{{3}})+)"
    return rf"^[+-]?({whole}([{mark}]\d*)?|[{mark}]\d+)([eE][+-]?\d+)?$"


@dataclass(eq=False)
class Column:
    """A column's cells as text. ``stored`` marks those that the file stores as numbers."""

    name: str
    position: int
    named: bool
    text: pa.Array
    stored: np.ndarray
    gap_spellings: Sequence[str] | None

    def matching(self, pattern: str) -> np.ndarray:
        """Which cells match a regular expression."""
        return np.asarray(pc.match_substring_regex(self._plain, pattern))

    def among(self, spellings: Sequence[str]) -> np.ndarray:
        """Which cells are one of these, in any letter case."""
        lower = pa.array([spelling.strip().lower() for spelling in spellings], pa.string())
        return np.asarray(pc.is_in(pc.utf8_lower(self.text), lower))

    def gaps(self, *, labels: bool = False) -> np.ndarray:
        """Which cells are empty, or say that the value is missing."""
        usual = GAPS if labels else GAPS + NUMERIC_GAPS
        return self.among(["", *(usual if self.gap_spellings is None else self.gap_spellings)])

    @cached_property
    def given(self) -> np.ndarray:
        """Which cells are not gaps."""
        return ~self.gaps()

    @cached_property
    def readable(self) -> dict[str, np.ndarray]:
        """By decimal mark, which cells are numbers if that is the mark."""
        return {
            mark: self.given & (self.matching(_number_pattern(mark)) | self._stored_finite)
            for mark in MARKS
        }

    @cached_property
    def mark(self) -> str | None:
        """The decimal mark that more of the cells need, if any needs one."""
        counts = {mark: self.readable[mark].sum() for mark in MARKS}
        return None if counts["."] == counts[","] else max(MARKS, key=counts.__getitem__)

    @cached_property
    def kind(self) -> str:
        """What most cells hold: "nothing", "truth values", "numbers", "dates" or "text"."""
        count = self.given.sum()
        if count == 0:
            return "nothing"
        numbers = self.readable["."] | self.readable[","]
        if numbers.sum() == count:
            return "numbers"
        if self.among(["true", "false"]).sum() == count:
            return "truth values"
        if self.matching(DATE).sum() > count / 2:
            return "dates"
        return "numbers" if (numbers | self.matching(DECORATED)).sum() >= count / 2 else "text"

    def numbers(self, mark: str) -> np.ndarray:
        """The cells as floats: NaN for a gap, and for whatever is not a number."""
        if self.kind == "truth values":
            return np.where(self.given, self.among(["true"]), np.nan)
        typed = self._plain
        for unwanted in ("," if mark == "." else ".", " ", "'", "’", "+"):
            typed = pc.replace_substring(typed, unwanted, "")
        text = pc.if_else(self.stored, self.text, pc.replace_substring(typed, ",", "."))
        return np.array(pc.if_else(self.readable[mark], text, "nan").cast(pa.float64()))

    @cached_property
    def _stored_finite(self) -> np.ndarray:
        return self.stored & ~self.among(["inf", "-inf"])

    @cached_property
    def _plain(self) -> pa.Array:
        """The text with ordinary digits, spaces and minus signs."""
        if pc.all(pc.string_is_ascii(self.text)).as_py():
            return self.text
        # Unicode's own folding would also turn 10² into 102.
        plain = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
        plain |= dict.fromkeys([0xA0, 0x2009, 0x202F], ord(" ")) | {0x2212: ord("-")}
        return pa.array([cell.translate(plain) for cell in self.text.to_pylist()], pa.string())
