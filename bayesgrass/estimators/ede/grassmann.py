"""The exterior derivative estimator with a prior, for frames (Shaw 2014, chapter 3)."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ... import geometry
from ..settings import check_choice, check_number
from ..shapes.base import check_specimens, mean_frame
from ..shapes.inputs import read_frames
from .base import PenalizedClassifier, PenalizedModel, PenalizedRegressor
from .penalty import Penalty

if TYPE_CHECKING:
    import pymc as pm
    import xarray as xr


@dataclass(frozen=True)
class GrassmannSpace:
    """Weights exp(−g/h), g the squared chordal distance; the penalty comes from the mean frame."""

    shape: tuple[int, int]
    on_span: bool
    ridge: float

    def penalty(self, mean: np.ndarray) -> Penalty:
        # The matrices mean @ A, flattened row by row.
        return Penalty(np.kron(mean, np.eye(self.shape[1])), self.on_span, self.ridge)

    def local_penalty(self, query: np.ndarray, rows: np.ndarray, weights: np.ndarray) -> Penalty:
        frames = rows.reshape(-1, *self.shape)
        return self.penalty(geometry.orthogonalized_mean(frames, weights=weights))

    def squared_distances(self, query: np.ndarray, rows: np.ndarray) -> np.ndarray:
        frames = rows.reshape(-1, *self.shape)
        return geometry.distance(query.reshape(self.shape), frames, metric="chordal") ** 2

    def scale(self, bandwidth: Any) -> Any:
        return bandwidth

    def bandwidth(self, scale: float) -> float:
        return scale


class _EDEwP(PenalizedModel):
    penalty: str
    ridge: float | str
    align: bool
    frame_shape_: tuple[int, int]

    def _read(self, X: Any, *, reset: bool) -> np.ndarray:
        frames = read_frames(self, X, reset=reset)
        if reset:
            self.mean_ = mean_frame(frames)
        check_specimens(self, frames, reset=reset)
        if self.align:
            frames = geometry.align(frames, self.mean_)
        return frames.reshape(len(frames), -1)

    def _learn_space(self, rows: np.ndarray) -> tuple[GrassmannSpace, Penalty]:
        check_choice(self.penalty, "penalty", ("tangent", "normal"))
        if isinstance(self.ridge, str) and self.ridge == "auto":
            # q flat directions inflate the prediction error by about n / (n − q).
            s = self.frame_shape_[1]
            flat = s * (s + 1) // 2 if self.align else s * s
            self.ridge_ = float(self.penalty == "tangent" and 4 * flat > len(rows))
        else:
            self.ridge_ = check_number(self.ridge, "ridge, unless 'auto',")
        space = GrassmannSpace(self.frame_shape_, self.penalty == "normal", self.ridge_)
        return space, space.penalty(self.mean_)

    def _coef_shape(self) -> tuple[int, ...]:
        return self.frame_shape_


class EDEwPRegressor(_EDEwP, PenalizedRegressor):
    """Linear regression on frames, with a prior built from their mean.

    For frames x (r × s) aligned to their mean M, y ~ N(β₀ + ⟨B, x⟩, σ²). The part of B tangent to
    the Grassmannian at M is N(0, σ²/λ) and the rest is flat. `fit` finds the MAP estimate, which
    minimises RSS + λ‖(I − MMᵀ)B‖². Frames vary mostly along the tangent space, so the result is
    close to ridge regression.

    ``X`` is a stack of frames (n, r, s), or the rows ``frames.reshape(n, -1)``.

    Parameters
    ----------
    penalty : {"tangent", "normal"}
        Shrink (I − MMᵀ)B, or MᵀB. The second, Shaw's EDEwP1, is close to least squares.
    alpha : float or list of float, optional
        λ, or the values to choose from. By default a log grid fitted to the scale of X.
    selection : {"auto", "gcv", "evidence", "cv"}
        How λ is chosen. "auto" is "cv" given groups or ``cv``, and otherwise "gcv".
    cv : int or splitter, optional
        The folds of "cv": ten by default, grouped if ``fit`` gets groups.
    bandwidth : float, list of float or "auto", optional
        Fit anew at each query, with weights exp(−g/h) for the squared chordal distance g, and the
        weighted mean. Several values of h, or "auto", are chosen from together with λ.
    n_probes : int
        The most frames at which a local fit's choices are scored.
    ridge : float or "auto"
        The penalty on the other part of B, as a fraction of λ: 0 is the published method and 1 is
        ridge regression. "auto" is 0, unless the tangent penalty would leave more than one flat
        direction for every four frames, as with a few image sets of high dimension: then it is 1.
    align : bool
        Align the frames to M, so that only their spans matter. If False, use the bases as given.

    Attributes
    ----------
    coef_, intercept_ : array (r, s), float
        B and β₀. Absent from a local fit.
    mean_ : array (r, s)
        M, the orthogonalised mean.
    alpha_, bandwidth_, ridge_ : float
        The values chosen.
    alphas_, criterion_ : array
        The grid of λ and the criterion on it; lower is better.
    df_ : float
        The trace of the hat matrix of a global fit.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> frames = np.linalg.qr(np.eye(6, 2) + 0.1 * rng.normal(size=(60, 6, 2))).Q
    >>> y = (frames[:, 4] * frames[:, 0]).sum(axis=1) + 0.01 * rng.normal(size=60)
    >>> fit = EDEwPRegressor().fit(frames, y)
    >>> bool(fit.score(frames, y) > 0.95), fit.predict_interval(frames[:3]).shape
    (True, (3, 2))
    """

    def __init__(
        self,
        *,
        penalty: str = "tangent",
        alpha: Any = None,
        selection: str = "auto",
        cv: Any = None,
        bandwidth: Any = None,
        n_probes: int = 200,
        ridge: float | str = "auto",
        align: bool = True,
    ) -> None:
        self.penalty = penalty
        self.alpha = alpha
        self.selection = selection
        self.cv = cv
        self.bandwidth = bandwidth
        self.n_probes = n_probes
        self.ridge = ridge
        self.align = align

    def sample_posterior(
        self, draws: int = 1000, *, chains: int = 4, random_state: Any = None
    ) -> "xr.DataTree":
        """Independent draws from the posterior of the fitted model, without MCMC.

        log λ is uniform over the range of ``alphas_``, so λ is fixed only if ``alpha`` is one
        number.

        Returns
        -------
        DataTree
            ``posterior`` holds ``coef`` (landmark, axis), ``intercept``, ``sigma`` and ``alpha``;
            ``log_likelihood`` and ``observed_data`` hold ``y``, and ``constant_data`` the ``mean``.
        """
        from .posterior import sample

        return sample(self._conjugate_model(), draws, chains, random_state)

    def to_pymc(self, *, alpha: float | None = None) -> "pm.Model":
        """The model of `sample_posterior`, for ``pm.sample`` and `find_map`.

        With ``alpha=fit.alpha_`` λ is fixed, and the mode of ``coef`` is ``coef_``. Flat priors
        cannot be drawn from, so for `sample_smc` build a model on `CoefficientPrior`.
        """
        from .model import build

        return build(self._conjugate_model(), alpha)

    def _conjugate_model(self) -> Any:
        from .posterior import ConjugateModel

        path = self._conjugate_path()
        bounds = (self.alphas_.min(), self.alphas_.max())
        return ConjugateModel(path, self._rows, self._Y[:, 0], self.mean_, self.alpha_, bounds)


class EDEwPClassifier(_EDEwP, PenalizedClassifier):
    """`EDEwPRegressor` for classes: each is fitted against the rest, with its own λ.

    The other parameters are those of `EDEwPRegressor`. Its attributes, but for ``mean_``, gain a
    leading axis with an entry for each class, or one entry for two classes.

    Parameters
    ----------
    loss : {"squared", "logistic"}
        Least squares on ±1 indicators, or the deviance. Only "logistic" has ``predict_proba``,
        and only "squared" can be local.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> frames = np.linalg.qr(np.eye(6, 2) + 0.1 * rng.normal(size=(60, 6, 2))).Q
    >>> labels = np.where((frames[:, 4] * frames[:, 0]).sum(axis=1) > 0, "up", "down")
    >>> EDEwPClassifier(loss="logistic").fit(frames, labels).predict_proba(frames).shape
    (60, 2)
    """

    def __init__(
        self,
        *,
        loss: str = "squared",
        penalty: str = "tangent",
        alpha: Any = None,
        selection: str = "auto",
        cv: Any = None,
        bandwidth: Any = None,
        n_probes: int = 200,
        ridge: float | str = "auto",
        align: bool = True,
    ) -> None:
        self.loss = loss
        self.penalty = penalty
        self.alpha = alpha
        self.selection = selection
        self.cv = cv
        self.bandwidth = bandwidth
        self.n_probes = n_probes
        self.ridge = ridge
        self.align = align
