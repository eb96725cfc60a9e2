"""What the plots of a fit's predictions start from."""

from typing import Any

from ..modelling.posterior import Posterior


def posterior_of(fit: Any) -> Posterior:
    if not hasattr(fit, "_posterior"):
        raise TypeError(
            "This plot needs an MCADRegressor or MCADClassifier on which `fit` has been called; "
            f"this {type(fit).__name__} makes no predictions."
        )
    return fit._posterior
