"""Checks of an estimator's own arguments."""

from numbers import Integral, Real
from typing import Any

import numpy as np


def check_choice(value: Any, name: str, choices: tuple[str | None, ...]) -> None:
    """Refuse anything but one of ``choices``."""
    if not (isinstance(value, str | None) and value in choices):
        raise ValueError(f"{name} must be one of {list(choices)}; got {value!r}.")


def check_count(value: Any, name: str, least: int) -> int:
    """``value`` as an integer of at least ``least``."""
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise ValueError(f"{name} must be an integer of at least {least}; got {value!r}.")
    return int(value)


def check_number(value: Any, name: str, *, positive: bool = False, most: float = np.inf) -> float:
    """``value`` as a finite number from zero, or above it, up to ``most``."""
    number = float(value) if isinstance(value, Real) else np.nan
    if not (np.isfinite(number) and 0 <= number <= most) or (positive and number == 0):
        wanted = "a positive number" if positive else "a number of at least 0"
        limit = f" and at most {most:g}" if np.isfinite(most) else ""
        raise ValueError(f"{name} must be {wanted}{limit}; got {value!r}.")
    return number
