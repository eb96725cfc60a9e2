"""The record of what a fit decided for itself, and of what it did outside the model."""

from collections.abc import Iterable
from typing import NamedTuple

import pandas as pd


class Choice(NamedTuple):
    """What was ``chosen`` for a ``subject``, ``among`` what, and ``by`` which figure or rule.

    A ``step`` changes the data or the answer outside the model. The findings repeat each ``note``.
    """

    subject: str
    chosen: str
    among: str = ""
    by: str = ""
    step: bool = False
    note: str = ""


def step(subject: str, chosen: str, note: str, by: str = "") -> Choice:
    """The record of a step outside the model, which always tells the reader of itself."""
    return Choice(subject, chosen, by=by, step=True, note=note)


def choices_table(choices: Iterable[Choice]) -> pd.DataFrame:
    table = pd.DataFrame(list(choices), columns=list(Choice._fields))
    return table.astype({"step": bool}).rename(columns={"step": "outside_model"})
