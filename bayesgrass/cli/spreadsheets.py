"""CSV that a spreadsheet can open without running any of it."""

import re
from typing import Any

import pandas as pd

FORMULA_STARTS = ("=", "+", "-", "@")
NUMBER = re.compile(r"[-+][.,]?[0-9][0-9.,]*([eE][-+]?[0-9]+)?")


def as_csv(table: pd.DataFrame) -> bytes:
    """The table as UTF-8, without its index. Text that could be a formula gets an apostrophe."""
    columns = [
        column
        if pd.api.types.is_numeric_dtype(column)
        else pd.Series(map(_as_text, column), column.index, dtype=object)
        for _, column in table.items()
    ]
    header = [_as_text(name) for name in table.columns]
    text = pd.concat(columns, axis=1).to_csv(index=False, header=header, lineterminator="\n")
    return text.encode()


def _as_text(cell: Any) -> Any:
    risky = isinstance(cell, str) and cell.lstrip().startswith(FORMULA_STARTS)
    return f"'{cell}" if risky and not NUMBER.fullmatch(cell) else cell
