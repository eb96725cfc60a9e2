"""The kernel subspace path with a constraint on the domains' means (Samanta et al. 2014)."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin
from sklearn.utils import Tags

from ...data import Domain, match_domains
from ...data.responses import read_response
from ...errors import BayesgrassWarning
from ...geometry import principal_angles
from ...geometry.frames import orientation
from ..inputs import (
    TwoDomainTransformerMixin,
    check_aligned,
    check_labels,
    check_response,
    fit_rows,
    new_rows,
)
from ..settings import check_choice, check_count, check_number
from .constraint import gap_weights, geodesic_in_space, without_shifts
from .labelling import UNKNOWN, guess_classes
from .principal import common_dimension, wanted_components, warn_if_target_is_y
from .spaces import Kernel, Space, make_space


class InvariantSubspacePath(
    ClassNamePrefixFeaturesOutMixin, TwoDomainTransformerMixin, BaseEstimator
):
    """Scores on a path of kernel subspaces on which the two domains' means agree.

    The geodesic joins the domains' kernel principal subspaces. Each subspace on it is moved to the
    nearest one on which the means agree, and the output joins a row's scores on all of them:
    ``n_subspaces × n_components`` columns, centred on the source. Without a target this is kernel
    PCA.

    Parameters
    ----------
    n_components : int, optional
        The dimension of each subspace. By default 20, or as many as the data allow.
    n_subspaces : int
        Equally spaced subspaces, both ends included.
    match : {"mean", "classes"}
        "mean" is the published constraint: the overall means agree, except at the two ends. It
        uses no response and removes one direction. With "classes" each class's means agree, at
        the ends too. That needs ``y``, and ``n_components`` well above the number of classes.
        Target rows take their class from ``y_target``, or else from the path's own predictions.
    invariance : float in [0, 1]
        κ, the share of the difference that is taken out. 1 makes the maximum mean discrepancy
        zero, and 0 leaves the geodesic as it is. With guessed classes 0.5 tends to predict better:
        part of their difference is the signal itself.
    kernel : str or callable
        As in `sklearn.metrics.pairwise.pairwise_kernels`.
    gamma : float, optional
        For "rbf", "laplacian" and "chi2" the default is one over the median distance.
    kernel_params : dict, optional
        The kernel's other arguments, such as ``degree``.
    n_landmarks : int, optional
        Use Nyström's approximation on this many rows, so that memory is linear in the rows.
        Without it a nonlinear kernel takes at most 15,000 rows in all.
    n_iter : int
        Rounds of predicting the unlabelled target rows. With 0 only labelled ones are matched.
    balance : float in [0, 1]
        How strongly the predicted classes are drawn to the proportions of the labelled rows.
        Lower it if the target's may be very different.
    kind, slices
        How ``y`` is read, as in `Domain`. A continuous response is matched slice by slice.
    random_state : int, optional
        Seeds the choice of landmarks. Nothing else is random.

    Attributes
    ----------
    times_ : array (n_subspaces,)
    angles_ : array (d,)
        The principal angles between the domains' subspaces, in radians.
    mmd_ : array (n_subspaces,)
        The distance between the domains' means on each subspace. With "classes", its root mean
        square over the classes.
    target_labels_ : array (m,)
        With "classes" and ``n_iter`` > 0: the class, or slice number, given to each target row.
    gamma_ : float or None

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X, Z = rng.normal(size=(80, 3)), rng.normal(size=(60, 3)) + 1
    >>> path = InvariantSubspacePath(5, n_subspaces=4).fit(X, X_target=Z)
    >>> path.transform(Z).shape, (path.mmd_ < 1e-9).tolist()
    ((60, 20), [False, True, True, False])
    """

    _same_columns = True

    def __init__(
        self,
        n_components: int | None = None,
        *,
        n_subspaces: int = 10,
        match: str = "mean",
        invariance: float = 1.0,
        kernel: Any = "rbf",
        gamma: float | None = None,
        kernel_params: dict[str, Any] | None = None,
        n_landmarks: int | None = None,
        n_iter: int = 10,
        balance: float = 0.8,
        kind: str = "auto",
        slices: Any = None,
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.n_subspaces = n_subspaces
        self.match = match
        self.invariance = invariance
        self.kernel = kernel
        self.gamma = gamma
        self.kernel_params = kernel_params
        self.n_landmarks = n_landmarks
        self.n_iter = n_iter
        self.balance = balance
        self.kind = kind
        self.slices = slices
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, *, X_target: Any = None, y_target: Any = None) -> Self:
        """Find the path. The responses, which may have gaps, are used only to match classes."""
        self.__dict__.pop("times_", None)
        domains = fit_rows(self, X, X_target, same_columns=True)
        check_aligned(X, y=y)
        check_aligned(X_target, y_target=y_target)
        warn_if_target_is_y(y, domains)
        d = wanted_components(self.n_components, domains, linear=self.kernel == "linear")
        self._check_settings(d)
        by_class = self.match == "classes" and X_target is not None
        codes = [np.zeros(len(rows), int) for rows in domains]
        if by_class:
            codes, labels = self._read_classes(domains, y, y_target)

        rows, n = np.vstack(domains), len(domains[0])
        kernel = Kernel.for_rows(self.kernel, self.gamma, self.kernel_params, rows)
        space = make_space(rows, n, kernel, self.n_landmarks, self.random_state)
        parts = [slice(n), slice(n, None)][: len(domains)]
        ends = common_dimension([space.principal(part, d) for part in parts], self.n_components)
        leading = space.scores(ends[0])[:n]
        ends[0] = ends[0] * orientation(leading - leading.mean(axis=0))
        d = ends[0].shape[1]

        if X_target is None:
            times, basis, frames = np.zeros(1), ends[0], np.eye(d)[None]
            self.angles_, self.mmd_ = np.zeros(d), np.zeros(1)
        else:
            times = np.linspace(0, 1, self.n_subspaces)
            basis, frames = self._path(space, ends, times, codes)
        if by_class and self.n_iter:
            self.target_labels_ = labels[codes[1]]
        self._project, self._frames = space.projection(basis), frames
        self._origin = space.scores(basis)[:n].mean(axis=0)
        self.n_components_, self._n_features_out = d, len(times) * d
        self.times_, self.gamma_ = times, kernel.parameters.get("gamma")
        return self

    def _check_settings(self, d: int) -> None:
        check_choice(self.match, "match", ("mean", "classes"))
        check_count(self.n_subspaces, "n_subspaces", 2)
        check_count(self.n_iter, "n_iter", 0)
        check_number(self.invariance, "invariance", most=1)
        check_number(self.balance, "balance", most=1)
        if self.n_landmarks is not None:
            check_count(self.n_landmarks, "n_landmarks", d + 1 if self.n_components else 2)

    def _read_classes(
        self, domains: list[np.ndarray], y: Any, y_target: Any
    ) -> tuple[list[np.ndarray], np.ndarray]:
        """Each row's index among the labels, or `UNKNOWN`, and the labels."""
        y = check_response(self, y)
        given = [read_response(y)[1], np.zeros(len(domains[1]), bool)]
        if y_target is not None:
            given[1] = read_response(y_target, "y_target")[1]
            if len(given[1]) != len(domains[1]):
                raise ValueError(
                    f"X_target has {len(domains[1])} rows but y_target has {len(given[1])}: "
                    "lengths differ."
                )
        if not (self.n_iter or given[1].any()):
            raise ValueError("With n_iter=0, match='classes' needs labelled rows in y_target.")
        source = match_domains([Domain(domains[0], y, kind=self.kind, slices=self.slices)])[0]
        target = Domain(domains[1], y_target, kind=source.kind, slices=source.cuts)
        check_labels([source.labels, target.labels])
        matched = match_domains([source, target])
        codes = [np.full(len(mask), UNKNOWN) for mask in given]
        for own, mask, domain in zip(codes, given, matched, strict=True):
            own[mask] = domain.codes
        return codes, np.array(matched[0].labels)

    def _path(
        self, space: Space, ends: list[np.ndarray], times: np.ndarray, codes: list[np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray]:
        """An orthonormal basis, and the path's frames in it. Guessed classes go into ``codes``."""
        by_class = self.match == "classes"
        # Class means are noisy, and bending the path towards them would fit that noise. So they
        # are matched within the span of the two ends.
        shift = None if by_class else space.combine(gap_weights(codes))
        basis, frames = geodesic_in_space(space, ends, times, shift)
        self.angles_ = principal_angles(frames[0], frames[-1])
        scores = space.scores(basis)
        if self.n_iter and (codes[1] == UNKNOWN).any():
            # The path's features without their repetitions: the inner products are the same.
            left, lengths, _ = np.linalg.svd(np.hstack(list(frames)), full_matrices=False)
            features = np.split(scores @ (left * lengths), [len(codes[0])])
            codes[1] = guess_classes(features, codes, self.n_iter, self.balance)
        shifts = scores.T @ gap_weights(codes)
        if shifts.size == 0:
            raise ValueError("No class has rows in both domains, so none can be matched.")
        moved = slice(None) if by_class else slice(1, -1)
        frames[moved] = without_shifts(frames[moved], shifts, self.invariance, space.variance)
        if by_class:
            _check_survivors(frames, shifts.shape[1])
        self.mmd_ = np.linalg.norm(frames.mT @ shifts, axis=(1, 2)) / np.sqrt(shifts.shape[1])
        return basis, frames

    def _coordinates(self, rows: np.ndarray) -> np.ndarray:
        return self._project(rows) - self._origin

    def transform(self, X: Any, domain: str | None = None) -> np.ndarray:
        """Features of any rows, seen in the fit or not. Both domains go through the same map."""
        return self._coordinates(new_rows(self, X, domain, either=True)[0]) @ np.hstack(
            list(self._frames)
        )

    def transform_path(self, X: Any, domain: str | None = None) -> np.ndarray:
        """Scores (times, n, d) on the subspace at each of ``times_``."""
        return self._coordinates(new_rows(self, X, domain, either=True)[0]) @ self._frames

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "times_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = self.kernel in ("chi2", "additive_chi2")
        return tags


def _check_survivors(frames: np.ndarray, n_classes: int) -> None:
    """Say so if matching the classes used up directions of the path."""
    d, left = frames.shape[-1], round(np.square(frames).sum(axis=(1, 2)).min())
    message = (
        f"Matching the means of {n_classes} classes leaves {left} of the path's {d} direction(s). "
        "Raise n_components, use a nonlinear kernel or fewer slices, or set invariance below 1."
    )
    if not frames.any():
        raise ValueError(message)
    if left < d:
        warnings.warn(message, BayesgrassWarning, stacklevel=4)
