"""Where the subspace lies: its mean, the credible region about it, and angles to other things."""

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike
from scipy.linalg import block_diag

from ..geometry import principal_angles
from .results import Result, as_tree, check_prob, choose_frame, group
from .subspace import SubspacePosterior, check_units, members


def mean_subspace(
    idata: Result, var_name: str | None = None, *, units: str = "scaled"
) -> np.ndarray:
    """The posterior mean subspace: the leading eigenvectors of the mean of QQᵀ.

    Parameters
    ----------
    idata : DataTree or fitted estimator
    var_name : str, optional
        The frame. It may be left out when there is only one, or one called ``eta``.
    units : {"scaled", "original"}
        Whether the directions act on the columns as the model saw them, centred and scaled, or on
        the user's own columns. The two are the same for a hand-built model.

    Returns
    -------
    array (..., features, d)
        Orthonormal columns, the best determined direction first.

    Examples
    --------
    >>> from bayesgrass.diagnostics.example import example_result
    >>> mean_subspace(example_result()).round(1) + 0
    array([[0.8],
           [0.6],
           [0. ]])
    """
    original = check_units(units)
    tree = as_tree(idata)
    variable, posteriors = members(tree, choose_frame(tree, var_name))
    means = np.stack([one.to_features(one.mean) for one in posteriors])
    if original:
        means = _orthonormal(means / np.stack([one.scale for one in posteriors])[..., None])
    return means.reshape(*variable.shape[2:-2], *means.shape[1:])


def credible_radius(
    idata: Result, var_name: str | None = None, prob: float = 0.9, *, metric: str = "loadings"
) -> float | np.ndarray:
    """The chordal distance from the mean subspace within which the posterior has mass `prob`.

    The chordal distance is ‖sin θ‖ over the principal angles θ. For one direction, the radius is
    the sine of the angle by which it may be off.

    Parameters
    ----------
    idata : DataTree or fitted estimator
    var_name : str, optional
    prob : float
    metric : {"loadings", "scores"}
        "scores" measures between the spans of Xη over a fit's labelled rows, and not of η. Its
        cosines are canonical correlations. With collinear columns the scores may be known well
        where the loadings are not.

    Returns
    -------
    float, or an array if the variable holds several frames a draw

    Examples
    --------
    >>> from bayesgrass.diagnostics.example import example_result
    >>> round(credible_radius(example_result(), "eta", prob=0.9), 1)
    0.1
    """
    prob = check_prob(prob)
    if metric not in ("loadings", "scores"):
        raise ValueError(f"metric must be 'loadings' or 'scores', not {metric!r}.")
    if metric == "scores":
        sines = SubspacePosterior(idata, var_name).score_sines
        if sines is None:
            raise ValueError(
                "metric='scores' needs the training rows on which the frame acts. Pass the fitted "
                "estimator, not its idata_."
            )
        return float(np.quantile(np.linalg.norm(sines, axis=1), prob))
    tree = as_tree(idata)
    variable, posteriors = members(tree, choose_frame(tree, var_name))
    radii = np.reshape([np.quantile(x.distances, prob) for x in posteriors], variable.shape[2:-2])
    return radii if radii.ndim else float(radii)


def in_credible_region(
    idata: Result,
    subspace: ArrayLike,
    var_name: str | None = None,
    prob: float = 0.9,
    *,
    units: str = "scaled",
) -> bool:
    """Whether a subspace lies within the credible radius of the mean subspace.

    A direction, or a subspace of fewer than d dimensions, counts as inside when some subspace of
    the region contains it.

    Parameters
    ----------
    idata : DataTree or fitted estimator
    subspace : array (features,) or (features, k), Series or DataFrame
        Any k ≤ d vectors that span it. A pandas index of feature names is matched by name.
    var_name : str, optional
    prob : float
    units : {"scaled", "original"}
        The columns on which `subspace` acts, as in `mean_subspace`. Regression coefficients of the
        raw columns are in "original" units.

    Examples
    --------
    >>> from bayesgrass.diagnostics.example import example_result
    >>> idata = example_result()
    >>> in_credible_region(idata, [4, 3, 0]), in_credible_region(idata, [1, 0, 0])
    (True, False)
    """
    posterior = SubspacePosterior(idata, var_name)
    radius = np.quantile(posterior.distances, check_prob(prob))
    frame = _as_frame(subspace, posterior, units)
    if frame.shape[1] > posterior.d:
        raise ValueError(
            f"The subspace has {frame.shape[1]} dimensions, but the region holds subspaces of "
            f"{posterior.d}."
        )
    angles = principal_angles(posterior.to_features(posterior.mean), frame)
    return bool(np.linalg.norm(np.sin(angles)) <= radius + 1e-12)


def posterior_angles(
    idata: Result,
    var_name: str | None = None,
    *,
    to: Result | ArrayLike | None = None,
    to_var_name: str | None = None,
    units: str = "scaled",
) -> xr.DataArray:
    """Each draw's principal angles to the mean subspace, to a given one, or to another fit's.

    Angles are measured in the scaled columns of `idata`. Another frame is first carried there
    through its own scale, with its features matched by name.

    Parameters
    ----------
    idata : DataTree or fitted estimator
    var_name : str, optional
    to : array, DataTree or fitted estimator, optional
        Vectors that span a subspace, as in `in_credible_region`, or another result, whose draws
        are paired at random with these. The default is the mean subspace.
    to_var_name : str, optional
        The frame of `to`. Given alone, it names a second frame of `idata`, and the two are
        compared within each draw.
    units : {"scaled", "original"}
        The columns on which an array `to` acts.

    Returns
    -------
    DataArray (chain, draw, angle)
        Radians, smallest first.

    Examples
    --------
    >>> from bayesgrass.diagnostics.example import example_result
    >>> angles = posterior_angles(example_result(), to=[1, 0, 0])
    >>> round(float(np.degrees(angles).median()))
    37
    """
    check_units(units)
    posterior = SubspacePosterior(idata, var_name)
    if isinstance(to, xr.DataTree) or hasattr(to, "fit") or hasattr(to, "idata_"):
        other = SubspacePosterior(to, to_var_name)  # type: ignore[arg-type]
        same_run = other.tree is posterior.tree and other.name != posterior.name
        angles = _between(posterior, other, paired=same_run)
    elif to_var_name is not None:
        if to is not None:
            raise ValueError("to_var_name names a frame of a result, but `to` is an array.")
        angles = _between(posterior, SubspacePosterior(idata, to_var_name), paired=True)
    elif to is None:
        angles = principal_angles(posterior.lifted, posterior.padded(posterior.mean))
    else:
        frame = _as_frame(to, posterior, units)  # type: ignore[arg-type]
        angles = _across(posterior, frame, np.eye(frame.shape[1]))
    sampled = group(posterior.tree, "posterior")
    return xr.DataArray(
        angles.reshape(*posterior.shape, -1),
        coords={
            "chain": sampled["chain"].values,
            "draw": sampled["draw"].values,
            "angle": np.arange(1, angles.shape[-1] + 1),
        },
        dims=("chain", "draw", "angle"),
        name=f"{posterior.name}_angles",
    )


def _between(posterior: SubspacePosterior, other: SubspacePosterior, paired: bool) -> np.ndarray:
    rows = match_features(other.features, posterior.features)
    axes = other.to_features(np.eye(other.p)) / other.scale[:, None]
    draws = other.lifted
    if not paired:
        # Runs with one seed are correlated draw by draw, so the pairs are shuffled.
        shuffled = np.random.default_rng(0).permutation(len(draws))
        draws = draws[np.resize(shuffled, len(posterior.draws))]
    return _across(posterior, axes[rows] * posterior.scale[:, None], draws)


def _across(posterior: SubspacePosterior, axes: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """Angles between the draws and the spans of ``axes @ frames``, in the scaled features.

    Further rows of the frames, like those of the lifted draws, are dimensions of their own.
    """
    inside, beyond = frames[..., : axes.shape[1], :], frames[..., axes.shape[1] :, :]
    ours = posterior.lifted
    if posterior.basis is not None:
        # Both lie in the span of the two bases, which is far smaller than that of the features.
        joint = np.linalg.qr(np.hstack([posterior.basis, axes]), mode="r")
        axes = block_diag(joint[:, posterior.p :], np.zeros((ours.shape[1] - posterior.p, 0)))
        ours = block_diag(joint[:, : posterior.p], np.eye(ours.shape[1] - posterior.p)) @ ours
    size = np.sqrt(np.sum(axes**2) / axes.shape[1])
    theirs = _orthonormal(np.concatenate([axes @ inside, size * beyond], axis=-2))
    return principal_angles(np.pad(ours, ((0, 0), (0, beyond.shape[-2]), (0, 0))), theirs)


def _as_frame(subspace: ArrayLike, posterior: SubspacePosterior, units: str) -> np.ndarray:
    """A frame, in the scaled features, for the span of the user's vectors."""
    if np.iscomplexobj(subspace):
        raise ValueError("The subspace must be real, not complex.")
    vectors = np.asarray(subspace, dtype=float)
    vectors = vectors[:, None] if vectors.ndim == 1 else vectors
    width = len(posterior.features)
    if vectors.ndim != 2 or len(vectors) != width or vectors.size == 0:
        raise ValueError(
            f"The subspace must have shape ({width},) or ({width}, k), a row for each feature, "
            f"not {np.shape(subspace)}. Transpose it if the directions are in the rows."
        )
    if not np.isfinite(vectors).all():
        raise ValueError("The subspace contains NaN or infinite values.")
    if isinstance(subspace, pd.Series | pd.DataFrame):
        vectors = vectors[match_features(subspace.index, posterior.features)]
    if check_units(units):
        vectors = vectors * posterior.scale[:, None]
    largest = np.abs(vectors).max(axis=0)
    if not largest.all() or np.linalg.matrix_rank(vectors / largest) < vectors.shape[1]:
        raise ValueError("The vectors that span the subspace are zero or linearly dependent.")
    return _orthonormal(vectors / largest)


def match_features(given: pd.Index, wanted: pd.Index) -> np.ndarray:
    """Where each wanted feature is among those given: by name, if both sides have names."""
    if len(given) != len(wanted):
        raise ValueError(
            f"Both sides need the same features, but there are {len(wanted)} and {len(given)}."
        )
    positions = np.arange(len(wanted))
    if given.equals(wanted) or any(side.equals(pd.Index(positions)) for side in (given, wanted)):
        return positions
    if not (given.is_unique and wanted.is_unique and wanted.isin(given).all()):
        unmatched = list(wanted.symmetric_difference(given, sort=False))[:6]
        raise ValueError(f"The features' names do not match one to one. Unmatched: {unmatched}.")
    return given.get_indexer(wanted)


def _orthonormal(vectors: np.ndarray) -> np.ndarray:
    """Gram-Schmidt, so that the first column keeps its direction and sign."""
    Q, R = np.linalg.qr(vectors)
    return Q * np.copysign(1.0, np.diagonal(R, axis1=-2, axis2=-1))[..., None, :]
