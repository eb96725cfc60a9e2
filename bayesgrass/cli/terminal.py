"""What the user sees: sentences, tables, one message for a mistake, and a quiet stop."""

import io
import json
import os
import re
import shutil
import signal
import sys
import textwrap
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from ..words import INVISIBLE
from .folders import remove_drafts

if TYPE_CHECKING:
    import pandas as pd

WIDEST = 100
# The estimators' messages name their Python arguments.
FLAGS = {
    r"\bn_components=": "--dim ",
    r"\bn_components\b": "--dim",
    r"\bmax_components\b": "--max-dim",
    r"\bmax_features\b": "--max-features",
    r"\bthe columns of X\b": "the source's columns",
    r"RLD, MCADRegressor and MCADClassifier take": "The files may have",
    r"\by_target\b": "the target's response",
    r"\bX_target\b": "the target",
    r"\b(likelihood|link|family|spread|prior|draws|chains)='?(\w+)'?": r"--\1 \2",
    r"\b(domain|encoding)='(\w+)'": r"--\1 \2",
    r" A Pipeline scales X .*": "",
    r" of X\b": "",
    r"^X has\b": "The file has",
    r"\(counting from 0\)": "(counting those in use, from 0)",
    r"\bsample_domain\b": "--domain-column",
    r"\bsample_weight\b": "--weights",
    r"\bordered=True\b": "--ordered",
    r"\bshared=True\b": "--shared",
    r"\bshared=False\b": "--no-shared",
    r"\b([Uu]se) a regressor( or kind='continuous')?": r"\1 --task regression",
}


def say(text: str = "", *, indent: str = "", error: bool = False) -> None:
    """Print a paragraph, wrapped on a terminal. No markup or escape in it has any effect."""
    stream = sys.stderr if error else sys.stdout
    text = indent + " ".join(INVISIBLE.sub("", text).splitlines())
    if stream.isatty():
        width = min(shutil.get_terminal_size().columns, WIDEST)
        hanging = " " * len(indent)
        text = textwrap.fill(
            text, width, subsequent_indent=hanging, break_long_words=False, break_on_hyphens=False
        )
    print(text, file=stream, flush=True)


def say_list(heading: str, sentences: Iterable[str]) -> None:
    """Print sentences under a heading, if there are any."""
    if sentences := list(sentences):
        say()
        say(heading)
        for sentence in sentences:
            say(sentence, indent="  - ")


def say_table(heading: str, table: "pd.DataFrame") -> None:
    """Print a table of text under a heading. Its index is the first column."""
    from rich.cells import cell_len

    rows = [[table.index.name or "", *table.columns], *table.itertuples()]
    cells = [[" ".join(INVISIBLE.sub("", str(cell)).split()) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    say()
    say(heading)
    for row in cells:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        rest = [gap + cell for gap, cell in zip(gaps[1:], row[1:], strict=True)]
        print("  ".join(["", row[0] + gaps[0], *rest]).rstrip())


def say_json(data: Any) -> None:
    """Print data for a script, in ASCII."""
    print(json.dumps(data, indent=2, allow_nan=False))


def say_bytes(content: bytes) -> None:
    """Print bytes as they are, whatever the terminal's encoding."""
    rest = memoryview(content)
    while rest:  # an unbuffered stream may take only a part
        rest = rest[sys.stdout.buffer.write(rest) :]


def in_flags(message: str) -> str:
    """An estimator's message in the command line's words."""
    for pattern, replacement in FLAGS.items():
        message = re.sub(pattern, replacement, message)
    return message


@contextmanager
def library() -> Iterator[list[str]]:
    """Around calls to an estimator: gather its warnings, and reword its errors."""
    messages: list[str] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        try:
            yield messages
        except ValueError as error:
            raise ValueError(in_flags(str(error))) from error
    messages += dict.fromkeys(str(warning.message) for warning in caught)


@contextmanager
def guarded() -> Iterator[None]:
    """Turn what a user can cause into one message and an exit status of 1."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        try:
            yield
        finally:
            sys.stdout.flush()
    except BrokenPipeError:
        # Python flushes again as it exits, and would report the closed pipe then.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except (ValueError, OSError, MemoryError) as error:
        say(f"Error: {_explained(error)}", error=True)
        sys.exit(1)


def _explained(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return in_flags(str(error)) or "there is not enough memory. Use fewer rows or draws."
    if isinstance(error, OSError) and error.strerror:
        path = error.filename2 or error.filename
        return f"{path}: {error.strerror.lower()}." if path else f"{error.strerror.lower()}."
    return str(error)


def stop_on_signals() -> None:
    """Make Ctrl-C and SIGTERM tidy up and exit at once.

    A KeyboardInterrupt would not do: inside compiled code and finalisers it is printed and lost.
    """

    def stop(number: int, frame: object) -> None:
        remove_drafts()
        show_cursor = b"\x1b[?25h\n" if os.isatty(2) else b""
        try:
            os.write(2, show_cursor + b"Interrupted.\n")
        finally:
            os._exit(128 + number)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
