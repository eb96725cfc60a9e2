"""What the findings and the report read from a Bayesian estimator."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import pandas as pd
import xarray as xr

from ..data import Domain

DOMAINS = ("source", "target")


class Fit(Protocol):
    """A fitted MCAD estimator. A classifier also has ``classes_``."""

    idata_: xr.DataTree
    dimensions_: pd.DataFrame | None
    transfer_: Any
    domains_: Sequence[Domain]
    frame_names_: Sequence[str]

    def leave_one_out(self) -> pd.DataFrame: ...

    def get_params(self, deep: bool = True) -> dict[str, Any]: ...


class Levels(NamedTuple):
    """A fit's table of ``domains``, if it has several, which may be of one population."""

    domains: pd.DataFrame | None = None
    is_population: bool = False
    has_groups: bool = False


def frame_owners(fit: Fit) -> dict[str, str]:
    """Each frame's domain, by the frame's name. It is "" where one frame serves the whole fit."""
    if len(set(fit.frame_names_)) == 1:
        return {fit.frame_names_[0]: ""}
    return dict(zip(fit.frame_names_, DOMAINS, strict=True))
