"""The options that several commands share, and the parsing of their values."""

import re
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

COLUMNS, MODEL, READING, TARGET = "Columns", "Model", "Reading files", "The target's file"
MOST_DRAWS, MOST_CHAINS = 100_000, 64

Task = StrEnum("Task", "regression classification")
Likelihood = StrEnum("Likelihood", "auto inverse conditional published")
Link = StrEnum("Link", "auto smooth polynomial")
Family = StrEnum("Family", "auto normal student positive count")
Spread = StrEnum("Spread", "auto constant varying")
Prior = StrEnum("Prior", "auto uniform sparse dense procrustean wrapped_normal")
LabelCase = StrEnum("LabelCase", "ignore keep")


def option(help: str, panel: str | None = None, *names: str, **settings: Any) -> Any:
    """An option, in one of the panels of the help."""
    return typer.Option(*names, help=help, rich_help_panel=panel, **settings)


def one_of(choices: type[StrEnum], lead: str = "") -> Any:
    """An option of the model, whose help lists its values."""
    return option(f"{lead}{', '.join(choices)}.", MODEL, metavar="NAME")


def column(help: str) -> Any:
    """An option that gives one column a role."""
    return option(help, COLUMNS, metavar="COLUMN")


def names(help: str, panel: str | None = COLUMNS, *flags: str) -> Any:
    """An option that names columns, with commas or by being repeated."""
    return option(help, panel, *flags, metavar="A,B")


Out = Annotated[Path, option("The folder to write to.", metavar="DIR")]
Overwrite = Annotated[bool, option("Replace earlier output.", None, "--overwrite")]
Json = Annotated[bool, option("Print JSON, for scripts.", None, "--json")]
Encoding = Annotated[
    str | None,
    option("Of a text file, if it is not UTF-8: cp1252, utf-16.", READING, metavar="NAME"),
]
Sep = Annotated[
    str | None, option("The separator: a character, tab or space.", READING, metavar="CHAR")
]
Decimal = Annotated[
    str | None, option("The decimal mark where 1,234 is in doubt.", READING, metavar="point|comma")
]
Sheet = Annotated[str | None, option("The sheet of a workbook.", READING, metavar="NAME")]
SkipRows = Annotated[
    str | None, option("Rows to pass over, numbered as in the file.", READING, metavar="2,9-12")
]
Missing = Annotated[
    list[str] | None,
    option("A spelling of a gap, in place of NA and its kin. Repeatable.", READING, metavar="TEXT"),
]
SkipIncomplete = Annotated[
    bool | None, option("Pass over rows that lack a feature.", READING, show_default=False)
]


def parse_rows(text: str | None) -> list[range]:
    """Row numbers such as "2,9-12"."""
    spans = []
    for part in [] if text is None else text.split(","):
        match = re.fullmatch(r"\s*(\d{1,9})\s*(?:-\s*(\d{1,9})\s*)?", part)
        span = range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0)
        if not span or span[0] < 1:
            raise ValueError(f"Rows to skip are numbers from 1, such as 2,9-12; got {text!r}.")
        spans.append(span)
    return spans


def parse_decimal(text: str | None) -> str | None:
    """The decimal mark, by name or as itself."""
    mark = {"point": ".", "comma": ","}.get(str(text).lower(), text)
    if mark not in (None, ".", ","):
        raise ValueError(f"--decimal must be point or comma; got {text!r}.")
    return mark


def parse_dim(text: str) -> int | str:
    """The number of directions, or "auto"."""
    if text.lower() == "auto":
        return "auto"
    if not re.fullmatch(r"[1-9][0-9]{0,8}", text):
        raise ValueError(f"--dim must be auto or a whole number from 1; got {text!r}.")
    return int(text)
