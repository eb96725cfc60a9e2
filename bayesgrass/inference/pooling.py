"""The evidence of several chains, with its error."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logsumexp


def pooled(log_evidences: ArrayLike, variances: ArrayLike) -> tuple[float, float]:
    """The log of the chains' mean evidence, and its standard error.

    A chain's variance is the larger of the weights' own estimate and the spread between chains.
    """
    logs = np.atleast_1d(log_evidences)
    count = len(logs)
    if np.isnan(logs).any():
        return np.nan, np.nan
    variance = np.mean(np.asarray(variances))
    if count > 1:
        variance = max(variance, logs.var(ddof=1))
    # As for a mean of log-normals, which gains little from averaging once they are wide.
    spread = variance + np.log((1 + (count - 1) * np.exp(-variance)) / count)
    return float(logsumexp(logs) - np.log(count)), float(np.sqrt(max(spread, 0.0)))
