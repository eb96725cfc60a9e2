"""What a column's cells hold: gaps, numbers with either decimal mark, dates or text."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..words import DATE

# These are gaps anywhere. The others are gaps among numbers, but could be the name of a class.
GAPS = ("na", "n/a", "n.a.", "nan", "null", "#n/a", "<na>", "?")
NUMERIC_GAPS = ("none", "missing", ".", "-", "--", "–", "—")
# A number with something attached, such as $5, 12%, <0.1, 7- or 3 kg.
DECORATED = r"^[-+(]?[$€£¥<>≤≥~]? ?[-+]?\d[\d.,' ]*([-%$€£¥*)]| [\pL°/]{1,6})?$"
# Ordinary digits, spaces and minus signs. Unicode's own folding would also turn 10² into 102.
PLAIN = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
PLAIN |= dict.fromkeys([0xA0, 0x2009, 0x202F], ord(" ")) | {0x2212: ord("-")}


@dataclass(eq=False)
class Column:
    """A column's cells as text, and as floats under each decimal mark: NaN where not a number."""

    name: str
    position: int
    named: bool
    text: pa.Array
    # Which cells are not gaps, in a column of labels and in one of numbers.
    labelled: np.ndarray
    given: np.ndarray
    point: np.ndarray
    comma: np.ndarray

    def matching(self, pattern: str) -> np.ndarray:
        """Which cells match a regular expression."""
        return np.asarray(pc.match_substring_regex(self.text, pattern))

    @cached_property
    def numeric(self) -> np.ndarray:
        """Which cells are numbers, under either mark."""
        return ~(np.isnan(self.point) & np.isnan(self.comma))

    @cached_property
    def mark(self) -> str | None:
        """The decimal mark that more of the cells need, if any needs one."""
        lead = np.count_nonzero(np.isnan(self.comma)) - np.count_nonzero(np.isnan(self.point))
        return "." if lead > 0 else "," if lead < 0 else None

    @cached_property
    def kind(self) -> str:
        """What most cells hold: "empty", "truth values", "numbers", "dates" or "text"."""
        count = np.count_nonzero(self.given)
        if count == np.count_nonzero(self.numeric):
            return "numbers" if count else "empty"
        if self.matching("(?i)^(true|false)$").sum() == count:
            return "truth values"
        if self.matching(DATE.replace("[A-Za-z]", r"\pL")).sum() > count / 2:
            return "dates"
        numbers = self.numeric | (self.given & self.matching(DECORATED))
        return "numbers" if numbers.sum() >= count / 2 else "text"

    def numbers(self, mark: str | None) -> np.ndarray:
        """The cells as floats: NaN for a gap, and for whatever is not a number."""
        if self.kind == "truth values":
            return np.where(self.given, self.matching("(?i)^true$"), np.nan)
        return self.comma if mark == "," else self.point


def read_cells(
    cells: pa.Array, stored: np.ndarray, missing: Sequence[str] | None
) -> list[np.ndarray]:
    """A `Column`'s four arrays, for all the cells at once. ``stored`` marks the file's numbers."""

    def among(spellings: Sequence[str]) -> np.ndarray:
        wanted = pa.array(["", *(spelling.strip().lower() for spelling in spellings)])
        return np.asarray(pc.is_in(lower, wanted))

    lower = pc.utf8_lower(cells)
    numbers = _numbers(cells, stored & ~among(()))
    gaps = among(GAPS if missing is None else missing)
    if missing:
        # A code such as −999 is also written −999.0.
        codes = _numbers(pa.array(missing), np.zeros(len(missing), bool))
        gaps = gaps | np.isin(
            np.where(np.isnan(numbers[0]), numbers[1], numbers[0]), np.fmin(*codes)
        )
    given = ~(gaps | among(NUMERIC_GAPS if missing is None else ()))
    return [~gaps, given, *(np.where(given, values, np.nan) for values in numbers)]


def _numbers(cells: pa.Array, stored: np.ndarray) -> list[np.ndarray]:
    """The cells read with a decimal point, and with a decimal comma. Thousands may be set off."""
    if (odd := pc.invert(pc.string_is_ascii(cells))).true_count:
        plain = [cell.translate(PLAIN) for cell in cells.filter(odd).to_pylist()]
        cells = pc.replace_with_mask(cells, odd, pa.array(plain))
    found = []
    for mark, other in (".,", ",."):
        whole = rf"(\d+|[1-9]\d{{0,2}}([{other} '’]\d{{3}})+)"
        pattern = rf"^[+-]?({whole}([{mark}]\d*)?|[{mark}]\d+)([eE][+-]?\d+)?$"
        text = pc.if_else(pc.match_substring_regex(cells, pattern), cells, "nan")
        text = pc.replace_substring(
            pc.replace_substring_regex(text, f"[{other} '’+]", ""), ",", "."
        )
        found.append(np.asarray(pc.if_else(stored, cells, text).cast(pa.float64())))
    return found
