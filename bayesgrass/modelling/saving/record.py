"""Everything that a file holds."""

from typing import Any, NamedTuple

import numpy as np

from ..posterior import Posterior

ESTIMATORS = ("MCADRegressor", "MCADClassifier")


class SavedFit(NamedTuple):
    """An estimator's name, its arguments, its posterior and its estimate of each domain's frame."""

    estimator: str
    arguments: dict[str, Any]
    posterior: Posterior
    frames: list[np.ndarray]
    response_name: str | None
    target_reordered: bool
    extras: dict[str, Any]
