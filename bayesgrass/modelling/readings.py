"""What the predictive law says of the columns: average effects, and the link along a direction."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..diagnostics.results import interval
from .columns import ColumnMap
from .design import Cases, RowData
from .draws import PREDICTIVE_DRAWS, model_draws, some_rows
from .laws import Classes, Mixture
from .posterior import Posterior

AVERAGED_ROWS = 200
STEP = 1e-4


def average_effects(posterior: Posterior, index: int, prob: float) -> pd.DataFrame:
    """The table that the estimators' ``effects`` documents, for the domain at ``index``."""
    columns, samples = posterior.design.maps[index], _typical_rows(posterior, index)
    shares = [len(one.X) for one in samples]

    def averaged(values: Callable[[Cases], np.ndarray]) -> np.ndarray:
        return np.average([values(one) for one in samples], axis=0, weights=shares)

    effects = averaged(partial(_slopes, posterior)) / columns.scale[:, None]
    for block in columns.categories:
        usual = averaged(partial(_mean, posterior))
        for offset, indicators in enumerate(np.eye(block.stop - block.start)):
            level = averaged(partial(_mean_with, posterior, block, indicators))
            effects[:, block.start + offset] = level - usual

    features = pd.Index(columns.names or range(len(columns.centre)), name="feature")
    labels = posterior.design.domains[0].labels
    if posterior.design.domains[0].kind == "classes":
        features = pd.MultiIndex.from_product([features, labels], names=["feature", "class"])
    sizes = columns.scale.copy()
    for block in columns.categories:
        sizes[block] = 1.0
    draws = effects.reshape(len(effects), -1)
    low, high = interval(draws, prob, axis=0)
    table = {"effect": draws.mean(axis=0), "effect_low": low, "effect_high": high}
    return pd.DataFrame(table | {"scale": np.repeat(sizes, effects.shape[-1])}, features)


def _typical_rows(posterior: Posterior, index: int) -> list[Cases]:
    """Some rows of a domain or, for a new one, of all the domains, each in its own."""
    design = posterior.design
    indices = design.labelled if index < 0 or index not in design.labelled else [index]
    share = AVERAGED_ROWS / sum(len(design.domains[k].y) for k in indices)
    counts = {k: len(design.domains[k].y) for k in indices}
    return [design.cases(k, some_rows(n, int(np.ceil(share * n)))) for k, n in counts.items()]


def _mean(posterior: Posterior, cases: Cases) -> np.ndarray:
    """The mean prediction (draws, outputs) over the rows. Their gaps count as filled."""
    cases = cases._replace(extras=cases.extras._replace(missing=None))
    each = posterior.predictor.law(cases).mean()
    mean = np.average(each, axis=1, weights=cases.extras.weights)
    return mean.reshape(len(mean), -1)


def _slopes(posterior: Posterior, cases: Cases) -> np.ndarray:
    """The mean gradient (draws, columns, outputs) in the centred, scaled columns."""

    def derivative(step: np.ndarray, covariates: np.ndarray | float = 0.0) -> np.ndarray:
        up, down = (_mean(posterior, _shifted(cases, s * step, s * covariates)) for s in (1, -1))
        return (up - down) / (2 * STEP)

    # Each draw's gradient lies in its frame, so a few probes find it however wide the rows are.
    frames, columns = _frames(posterior, cases.domain), posterior.design.maps[cases.domain]
    p, d = frames.shape[1:]
    noise = np.random.default_rng(0).standard_normal((len(frames) * d, min(p, 2 * d + 4)))
    probes = np.linalg.qr(frames.swapaxes(0, 1).reshape(p, -1) @ noise).Q
    found = np.stack([derivative(STEP * probe) for probe in probes.T], axis=1)
    if posterior.null:
        slopes = np.zeros((len(found), p, found.shape[-1]))
    else:
        slopes = frames @ np.linalg.pinv(probes.T @ frames) @ found
    if columns.stretch is not None:
        slopes = slopes * columns.stretch[:, None]
    slopes = slopes if columns.basis is None else _by_column(slopes, columns)
    for position, unit in zip(columns.covariates, np.eye(len(columns.covariates)), strict=True):
        slopes[:, position] = derivative(np.zeros(p), STEP * unit)
    return slopes


def _by_column(slopes: np.ndarray, columns: ColumnMap) -> np.ndarray:
    """Undo a basis. The slopes in what it hid are drawn from the prior."""
    basis = columns.basis
    assert basis is not None
    if columns.spare:
        basis, slopes, size = basis[:, :-1], slopes[:, :-1], slopes[:, -1:]
    elif columns.stretch is not None:
        size = np.sqrt(np.mean(slopes**2, axis=1, keepdims=True))
    else:
        return basis @ slopes
    hidden = np.sqrt(np.maximum(1 - np.vecdot(basis, basis), 0)) * basis.any(axis=1)
    noise = np.random.default_rng(0).standard_normal((len(slopes), len(basis), 1))
    unseen = size * hidden[:, None] * noise
    return basis @ slopes + unseen - unseen.mean(axis=0)


def _frames(posterior: Posterior, index: int) -> np.ndarray:
    """Matrices (draws, p, d) that span what the predictor sees of a domain's rows."""
    own = None if posterior.null else posterior.predictor.spans(index)
    if own is not None:
        return own
    name = posterior.spec.frame_names(posterior.design)[index]
    return model_draws(posterior.tree, PREDICTIVE_DRAWS)[name]


def _shifted(cases: Cases, step: np.ndarray, covariates: np.ndarray | float) -> Cases:
    extras = cases.extras
    if extras.covariates is not None:
        extras = extras._replace(covariates=extras.covariates + covariates)
    return cases._replace(X=cases.X + step, extras=extras)


def _mean_with(posterior: Posterior, block: slice, values: np.ndarray, cases: Cases) -> np.ndarray:
    """`_mean` if all the rows had these values in some of the user's columns."""
    columns = posterior.design.maps[cases.domain]
    scaled = cases.X if columns.basis is None else cases.X @ columns.basis.T
    if cases.extras.covariates is not None:
        scaled[:, columns.covariates] = cases.extras.covariates
    change = np.zeros_like(scaled)
    change[:, block] = (values - columns.centre[block]) / columns.scale[block] - scaled[:, block]
    step = change if columns.basis is None else change @ columns.basis
    return _mean(posterior, _shifted(cases, step, change[:, columns.covariates]))


class Profile(NamedTuple):
    """The link at some scores. For classes each array has a last axis of classes.

    ``band`` (2, points) is the link's credible interval, and ``spread`` that of a new response.
    """

    centre: np.ndarray
    band: np.ndarray
    spread: np.ndarray | None


class LinkView:
    """A domain's rows and its link, in standardised scores along the axes of a ``frame``."""

    def __init__(self, posterior: Posterior, index: int, frame: np.ndarray, most: int) -> None:
        design = posterior.design
        indices = [index] if index in design.labelled else design.labelled
        X = np.vstack([design.domains[k].X for k in indices])
        rows = some_rows(len(X), most)
        X, y = X[rows], np.concatenate([design.responses(k) for k in indices])[rows]
        self.posterior, self.index, self.y = posterior, index, y
        self.centre, scores = X.mean(axis=0), (X - X.mean(axis=0)) @ frame
        self.scores = scores / np.maximum(scores.std(axis=0), 1e-300)
        # The typical row at given scores, so that a view does not leave the data.
        self.rows = np.linalg.lstsq(self.scores, X - self.centre)[0]

    def _cases(self, scores: np.ndarray) -> Cases:
        return Cases(self.index, self.centre + scores @ self.rows, RowData())

    def mean(self, scores: np.ndarray) -> np.ndarray:
        return self.posterior.mean(self._cases(scores))

    def profile(self, scores: np.ndarray, prob: float) -> Profile:
        law = self.posterior.predictor.law(self._cases(scores))
        spread = None if isinstance(law, Classes) else Mixture(law).interval(prob).T
        return Profile(self.mean(scores), interval(law.mean(), prob, axis=0), spread)
