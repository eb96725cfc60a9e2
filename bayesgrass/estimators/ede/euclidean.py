"""The exterior derivative estimator, for rows that lie near a manifold (Shaw 2014, section 2.1)."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils.validation import validate_data

from ...data import checks
from ...data.rows import column_names
from ...geometry.frames import top_eigenvectors
from ..settings import check_number
from ..shapes.inputs import by_name, read_array, refuse_missing, restack, track_columns
from .base import PenalizedClassifier, PenalizedModel, PenalizedRegressor
from .dimension import intrinsic_dimension
from .path import Path
from .penalty import Penalty
from .threshold import ThresholdedPath


@dataclass(frozen=True)
class EuclideanSpace:
    """Weights exp(−‖x − x₀‖²/(2h²)); the leading principal directions go unpenalised."""

    n_components: int
    ridge: float

    def penalty(self, deviations: np.ndarray) -> Penalty:
        if deviations.shape[0] >= deviations.shape[1]:
            axes = top_eigenvectors(deviations.T @ deviations, self.n_components)
        else:
            axes = np.linalg.svd(deviations.T, full_matrices=False)[0][:, : self.n_components]
        return Penalty(axes, ridge=self.ridge)

    def local_penalty(self, query: np.ndarray, rows: np.ndarray, weights: np.ndarray) -> Penalty:
        return self.penalty((rows - query) * np.sqrt(weights)[:, None])

    def squared_distances(self, query: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return np.square(rows - query).sum(axis=1)

    def scale(self, bandwidth: Any) -> Any:
        return 2 * bandwidth**2

    def bandwidth(self, scale: float) -> float:
        return (scale / 2) ** 0.5


class _EDE(PenalizedModel):
    n_components: int | str
    threshold: float | None
    response_threshold: float | None
    ridge: float

    def _read(self, X: Any, *, reset: bool) -> np.ndarray:
        X = by_name(self, X, reset)
        rows, names = self._flat(X, reset), column_names(X)
        if reset:
            # The columns are not scaled, so one with hardly any spread does no harm.
            checks.warn(checks.dominant_cells(rows, names), stacklevel=4)
            self._extent = checks.Extent.learn(rows)
        else:
            checks.warn(self._extent.far_rows(rows, names), stacklevel=4)
        return rows

    def _flat(self, X: Any, reset: bool) -> np.ndarray:
        array = read_array(X)
        if reset:
            self._stack_shape = array.shape[1:] if array.ndim == 3 else None
        if array.ndim == 2:
            return validate_data(self, X, reset=reset, dtype=float)
        stack = restack(self, array, self._stack_shape or array.shape[1:])
        track_columns(self, X, array, reset)
        refuse_missing(stack, "row")
        return stack.reshape(len(stack), -1).astype(float, copy=False)

    def _learn_space(self, rows: np.ndarray) -> tuple[EuclideanSpace, Penalty]:
        n, p = rows.shape
        if isinstance(self.n_components, str) and self.n_components == "auto":
            # Few rows overstate the dimension, and each free direction uses up one of them.
            self.n_components_ = round(min(intrinsic_dimension(rows), p, (n - 2) // 2))
        elif isinstance(self.n_components, Integral) and 0 <= int(self.n_components) <= p:
            self.n_components_ = int(self.n_components)
        else:
            raise ValueError(
                f"n_components must be 'auto' or an integer from 0 to the {p} feature(s) of X, "
                f"not {self.n_components!r}."
            )
        space = EuclideanSpace(self.n_components_, check_number(self.ridge, "ridge"))
        return space, space.penalty(rows - rows.mean(axis=0))

    def _variant(self) -> str:
        given = [q for q in (self.threshold, self.response_threshold) if q is not None]
        if not all(isinstance(q, Real) and 0 <= float(q) <= 1 for q in given):
            raise ValueError(f"A threshold is a quantile, from 0 to 1: got {given}.")
        if given and super()._variant() == "logistic":
            raise ValueError("A threshold needs loss='squared'.")
        return "thresholded" if given else super()._variant()

    def _solver(self, rows: np.ndarray, Y: np.ndarray, path: Path | None = None) -> Any:
        if self._variant() != "thresholded":
            return super()._solver(rows, Y, path)
        quantiles = (self.threshold or 0.0, self.response_threshold or 0.0)
        return ThresholdedPath(rows, Y, self.n_components_, quantiles, self.ridge)


class EDERegressor(_EDE, PenalizedRegressor):
    """Ridge regression that spares the directions along which the rows lie.

    Minimises ‖y − β₀ − Xβ‖² + λ‖(I − RRᵀ)β‖², where R holds the leading principal directions.
    A small λ gives least squares, and a large one principal component regression. Columns are
    not scaled. A stack (n, r, s) is flattened.

    Parameters
    ----------
    n_components : int or "auto"
        Unpenalised directions. "auto" is the Levina–Bickel dimension, and 0 is ridge regression.
    alpha : float or list of float, optional
        λ, or the values to choose from. By default a log grid fitted to the scale of X.
    selection : {"auto", "gcv", "evidence", "cv"}
        How λ is chosen. "auto" is "cv" given groups, ``cv`` or a threshold, and otherwise "gcv".
    cv : int or splitter, optional
        The folds of "cv": ten by default, grouped if ``fit`` gets groups.
    threshold, response_threshold : float in [0, 1], optional
        Zero the covariances among the columns, or with y, whose size is below this quantile.
        Shaw (2014) takes 0.75.
    bandwidth : float, list of float or "auto", optional
        Fit anew at each query x₀, with weights exp(−‖x − x₀‖²/(2h²)) and the local principal
        directions. Several values of h, or "auto", are chosen from together with λ.
    n_probes : int
        The most rows at which a local fit's choices are scored.
    ridge : float
        The penalty on the spared directions, as a fraction of λ.

    Attributes
    ----------
    coef_, intercept_ : array (p,), float
        Absent from a local fit.
    alpha_, bandwidth_, n_components_
        The values chosen.
    alphas_, criterion_ : array
        The grid of λ and the criterion on it; lower is better.
    df_ : float
        The trace of the hat matrix of a global fit without threshold.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(300, 2)) @ rng.normal(size=(2, 8))
    >>> fit = EDERegressor().fit(X, X[:, 0] + 0.1 * rng.normal(size=300))
    >>> fit.n_components_, fit.predict_interval(X[:5]).shape
    (2, (5, 2))
    """

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        alpha: Any = None,
        selection: str = "auto",
        cv: Any = None,
        threshold: float | None = None,
        response_threshold: float | None = None,
        bandwidth: Any = None,
        n_probes: int = 200,
        ridge: float = 0.0,
    ) -> None:
        self.n_components = n_components
        self.alpha = alpha
        self.selection = selection
        self.cv = cv
        self.threshold = threshold
        self.response_threshold = response_threshold
        self.bandwidth = bandwidth
        self.n_probes = n_probes
        self.ridge = ridge


class EDEClassifier(_EDE, PenalizedClassifier):
    """`EDERegressor` for classes: each is fitted against the rest, with its own λ.

    The other parameters are those of `EDERegressor`. Its attributes gain a leading axis with an
    entry for each class, or one entry for two classes.

    Parameters
    ----------
    loss : {"squared", "logistic"}
        Least squares on ±1 indicators, or the deviance. Only "logistic" has ``predict_proba``,
        and only "squared" can be local or thresholded.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(80, 3))
    >>> labels = np.where(X[:, 0] > 0, "right", "left")
    >>> EDEClassifier(1, loss="logistic").fit(X, labels).predict([[2, 0, 0]]).tolist()
    ['right']
    """

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        loss: str = "squared",
        alpha: Any = None,
        selection: str = "auto",
        cv: Any = None,
        threshold: float | None = None,
        response_threshold: float | None = None,
        bandwidth: Any = None,
        n_probes: int = 200,
        ridge: float = 0.0,
    ) -> None:
        self.n_components = n_components
        self.loss = loss
        self.alpha = alpha
        self.selection = selection
        self.cv = cv
        self.threshold = threshold
        self.response_threshold = response_threshold
        self.bandwidth = bandwidth
        self.n_probes = n_probes
        self.ridge = ridge
