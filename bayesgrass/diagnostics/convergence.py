"""R-hat and effective sample size, for quantities that ignore the basis and for copied draws."""

import json

import numpy as np
import xarray as xr

from ..geometry import principal_angles
from .results import Result, as_tree, choose_frame, frame_names, group
from .subspace import SubspacePosterior, members

# A summary takes the worst of many quantities, so its limits are looser than the 1.01 and 400
# that suit a single one.
MAX_R_HAT = 1.05
MIN_ESS = 100
# The model itself fixes a basis whose mean rotation keeps this share of a rotation's squared norm.
FIXED_BASIS = 0.95


def invariants(idata: Result) -> xr.DataTree:
    """The result with each frame replaced by quantities that do not depend on its basis.

    ArviZ's functions give nonsense on a frame's own entries, and work on these. A frame ``eta``
    becomes:

    - ``eta_importance``: the diagonal of QQᵀ, a value for each feature;
    - ``eta_distance``: the chordal distance to the mean subspace;
    - ``eta_angles``: the min(d, p - d) principal angles to it that can be other than zero;
    - ``eta_tilt``: the signed position along the way in which the draws vary most. It tells apart
      chains that lie at mirror images about the mean, which the others cannot.

    Other variables are kept unless they turn with the basis: those with a dimension named after a
    frame's last one, or an unnamed one of length d, and those whose draws are seen to follow the
    basis, as a slope on ``X @ eta`` does. ``posterior.attrs["skipped"]`` lists them.
    Draws that are copies or relatives of each other are put side by side, in every group, since
    ``az.ess`` would otherwise count them as independent.

    Parameters
    ----------
    idata : DataTree or fitted estimator

    Returns
    -------
    DataTree

    Examples
    --------
    >>> from bayesgrass.diagnostics.example import example_result
    >>> list(invariants(example_result())["posterior"])
    ['eta_importance', 'eta_distance', 'eta_angles', 'eta_tilt']
    """
    tree = as_tree(idata)
    names = frame_names(tree) or [choose_frame(tree, None)]
    posterior = group(tree, "posterior")
    components = {str(posterior[name].dims[-1]): posterior[name].shape[-1] for name in names}
    others = [str(name) for name in posterior.data_vars if name not in names]
    skipped = [name for name in others if _turns_with_basis(posterior[name], components)]

    variables: dict[str, xr.DataArray] = {}
    for name in names:
        variable, posteriors = members(tree, name)
        variables |= _frame_invariants(variable, posteriors)
        for one in posteriors:
            basis = _Basis(one)
            skipped += [x for x in others if x not in skipped and basis.sways(posterior[x])]
    variables |= {name: posterior[name] for name in others if name not in skipped}
    groups = {name: group(tree, name) for name in tree.children if name != "prior"}
    attrs = posterior.attrs | {"skipped": json.dumps(skipped)}
    groups["posterior"] = xr.Dataset(variables, attrs=attrs)

    order = family_order(posteriors[0])
    if np.any(np.diff(order) < 0):
        for name in ("posterior", "sample_stats", "log_likelihood", "posterior_predictive"):
            if name in groups:
                # Coordinates too: those of a log-likelihood hold each observed variable's.
                old = groups[name]
                groups[name] = old.assign(
                    {
                        x: _reordered(old.variables[x], order)
                        for x in old.variables
                        if x not in old.indexes
                    }
                )
    return xr.DataTree.from_dict(groups)


class Convergence:
    """R-hat and effective sample size of quantities ``(..., chains × draws)`` of one posterior."""

    def __init__(self, posterior: SubspacePosterior) -> None:
        self.posterior = posterior.within
        self.order = family_order(posterior)
        copies = np.unique(_signatures(posterior), return_counts=True)[1]
        varies = posterior.d < posterior.p
        self.distinct = copies.sum() ** 2 / np.sum(copies**2) if varies else copies.sum()

    def r_hat(self, values: np.ndarray) -> np.ndarray:
        """ArviZ's R-hat of the chains' halves, so that a single chain has one too.

        These quantities are bounded, so they do not need the ranks that guard against heavy tails.
        """
        from arviz_stats.base import array_stats

        chains, draws = self.posterior.shape
        half = draws // 2
        if half < 2:
            return np.full(values.shape[:-1], np.nan)
        whole = values.reshape(*values.shape[:-1], chains, draws)
        halves = whole[..., : 2 * half].reshape(*values.shape[:-1], 2 * chains, half)
        with np.errstate(divide="ignore", invalid="ignore"):
            r_hat = array_stats.rhat(halves, method="identity")
        # Rounding in a constant quantity must not pass for disagreement.
        return np.where(np.ptp(values, axis=-1) < 1e-10, 1.0, r_hat)

    def ess(self, values: np.ndarray) -> np.ndarray:
        """ArviZ's effective sample size of the mean, at most the number of distinct draws."""
        from arviz_stats.base import array_stats

        if self.posterior.shape[1] < 4:
            return np.full(values.shape[:-1], np.nan)
        whole = values.reshape(*values.shape[:-1], *self.posterior.shape)
        in_families = whole[..., np.arange(len(self.order))[:, None], self.order]
        return np.minimum(array_stats.ess(in_families.round(14), method="mean"), self.distinct)

    def overall(self) -> tuple[float, float]:
        """The worst R-hat and effective sample size of the subspace as a whole."""
        if self.posterior.d == self.posterior.p:  # the whole space: nothing varies
            return 1.0, float(len(self.posterior.draws))
        values = np.stack([self.posterior.distances, tilt(self.posterior)])
        loadings = self.r_hat(self.posterior.own_aligned.transpose(1, 2, 0))
        return float(max(self.r_hat(values).max(), loadings.max())), float(self.ess(values).min())


def convergence_warnings(name: str, r_hat: float, ess: float, chains: int) -> list[str]:
    """Sentences on what is wrong with the draws of a frame, if anything is."""
    if np.isnan(r_hat):
        return [f"There are too few draws of {name} to check them. Sample more."]
    found = []
    if r_hat > MAX_R_HAT:
        who = "chains" if chains > 1 else "halves of the chain"
        found.append(
            f"The {who} disagree about {name} (R-hat {r_hat:.3f}), so its intervals are "
            "unreliable. Sample with more draws; if they still disagree, several subspaces fit."
        )
    if ess < MIN_ESS:
        found.append(
            f"The draws of {name} are worth only about {ess:.0f} independent ones, too few for "
            "steady intervals. Sample with more draws."
        )
    return found


def tilt(posterior: SubspacePosterior) -> np.ndarray:
    """The aligned draws' first principal component, by a few steps of power iteration."""
    flat = posterior.own_aligned.reshape(len(posterior.draws), -1)
    centred = flat - flat.mean(axis=0)
    axis = centred[posterior.distances.argmax()]
    for _ in range(10):
        axis = (centred @ axis) @ centred
        axis = axis / max(float(np.linalg.norm(axis)), 1e-300)
    return centred @ axis


def family_order(posterior: SubspacePosterior) -> np.ndarray:
    """For each chain, an order of its draws in which relatives are neighbours.

    Relatives share a lineage or, where the sampler records none, are copies. Families keep the
    order of their first members, so a Markov chain is left as it is.
    """
    lineage = group(posterior.tree, "sample_stats").get("lineage")
    families = _signatures(posterior) if lineage is None else lineage.values
    order = []
    for chain in families.reshape(posterior.shape):
        _, first, family = np.unique(chain, return_index=True, return_inverse=True)
        order.append(np.argsort(first[family], kind="stable"))
    return np.stack(order)


def _signatures(posterior: SubspacePosterior) -> np.ndarray:
    """A number for each draw, equal only for equal spans (but for rare coincidences)."""
    probe = np.random.default_rng(0).standard_normal(posterior.p)
    return np.sum((probe @ posterior.draws) ** 2, axis=-1).round(12)


def _turns_with_basis(variable: xr.DataArray, components: dict[str, int]) -> bool:
    return any(
        str(dim).startswith(tuple(components))
        or (str(dim).startswith(f"{variable.name}_dim_") and size in components.values())
        for dim, size in variable.sizes.items()
    )


class _Basis:
    """How each draw of a frame is turned, as columns on which to regress other variables."""

    def __init__(self, posterior: SubspacePosterior) -> None:
        self.shape = posterior.shape
        turns = posterior.own_rotations.reshape(len(posterior.draws), -1)
        self.is_fixed = np.sum(turns.mean(axis=0) ** 2) > FIXED_BASIS * posterior.d
        # A slope is linear in the rotation, and a variance along one column is quadratic.
        first, second = np.triu_indices(min(turns.shape[1], 9))
        columns = np.column_stack([turns, turns[:, first] * turns[:, second]])
        vectors, lengths, _ = np.linalg.svd(columns - columns.mean(axis=0), full_matrices=False)
        self.columns = vectors[:, lengths > 1e-6 * np.sqrt(len(turns))]

    def sways(self, variable: xr.DataArray) -> bool:
        """Whether the basis explains more of some entry's variance than chance would."""
        from arviz_stats.base import array_stats

        if self.is_fixed or variable.shape[:2] != self.shape or variable.dtype.kind not in "fib":
            return False
        values = variable.values.reshape(len(self.columns), -1)
        values = values[:, :: 1 + values.shape[1] // 200].astype(float)
        values = values[:, np.isfinite(values).all(axis=0)]
        centred = (values - values.mean(axis=0))[:, values.std(axis=0) > 1e-10 * abs(values[0])]
        if not centred.size or self.shape[1] < 4:
            return False
        fitted = self.columns @ (self.columns.T @ centred)
        shares = np.sum(fitted**2, axis=0) / np.sum(centred**2, axis=0)
        rest = (centred - fitted)[:, shares.argmax()].reshape(self.shape)
        size = array_stats.ess(rest, method="mean") if shares.max() < 0.999 else rest.size
        return bool(shares.max() > max(0.05, (3 * self.columns.shape[1] + 25) / size))


def _frame_invariants(
    variable: xr.DataArray, posteriors: list[SubspacePosterior]
) -> dict[str, xr.DataArray]:
    first, name = posteriors[0], str(variable.name)
    template = variable.isel(dict.fromkeys(variable.dims[-2:], 0), drop=True)

    def labelled(arrays: list[np.ndarray], last: dict[str, np.ndarray]) -> xr.DataArray:
        values = np.stack(arrays, axis=1).reshape(*template.shape, *map(len, last.values()))
        return xr.DataArray(values, {**template.coords, **last}, (*template.dims, *last))

    feature = variable.dims[-2]
    if first.basis is not None:
        feature = group(first.tree, "constant_data")[f"{name}_basis"].dims[0]
    free = min(first.d, first.p - first.d)
    importance = [
        np.concatenate([np.sum(one.loadings(rows) ** 2, axis=1) for rows in one.blocks()]).T
        for one in posteriors
    ]
    angles = [principal_angles(one.draws, one.own_mean)[:, first.d - free :] for one in posteriors]
    return {
        f"{name}_importance": labelled(importance, {str(feature): first.features.to_numpy()}),
        f"{name}_distance": labelled([one.distances for one in posteriors], {}),
        f"{name}_angles": labelled(angles, {f"{name}_angle": np.arange(1, free + 1)}),
        f"{name}_tilt": labelled([tilt(one) for one in posteriors], {}),
    }


def _reordered(variable: xr.Variable, order: np.ndarray) -> xr.Variable:
    if variable.dims[:2] != ("chain", "draw") or variable.shape[:2] != order.shape:
        return variable
    return variable.copy(data=variable.values[np.arange(len(order))[:, None], order])
