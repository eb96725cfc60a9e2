"""From a saved fit to its estimator."""

import os
from typing import Any

from ...modelling.saving.fits import read_fit
from .classifier import MCADClassifier
from .regressor import MCADRegressor


def load(path: str | os.PathLike[str]) -> Any:
    """Read a fit that ``fit.save`` or ``bayesgrass fit`` wrote.

    It predicts and reports as the original did, without importing PyMC.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    MCADRegressor or MCADClassifier

    Raises
    ------
    ValueError
        If the file is truncated or damaged, is not a saved fit, or has a newer format.

    Examples
    --------
    >>> import tempfile
    >>> import numpy as np
    >>> import bayesgrass as bg
    >>> X = np.random.default_rng(0).normal(size=(40, 3))
    >>> y = X[:, 0] + np.random.default_rng(1).normal(size=40)
    >>> fit = bg.MCADRegressor(n_components=1, draws=100, chains=2, random_state=0).fit(X, y)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     again = bg.load(fit.save(f"{folder}/fit.nc"))
    >>> np.array_equal(again.predict(X), fit.predict(X))
    True
    """
    saved = read_fit(path)
    fit = {"MCADRegressor": MCADRegressor, "MCADClassifier": MCADClassifier}[saved.estimator]()
    vars(fit).update(saved.arguments, _target_reordered=saved.target_reordered)
    fit._adopt(saved.posterior, saved.frames, saved.response_name, saved.extras)
    return fit
