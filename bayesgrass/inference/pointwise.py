"""The pointwise log-likelihood that `az.loo` reads, computed in blocks."""

import warnings
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import xarray as xr
from pymc.logprob.basic import transformed_conditional_logp
from pytensor.graph.basic import Variable
from pytensor.tensor import TensorVariable

from bayesgrass.errors import BayesgrassWarning
from bayesgrass.inference.graphs import COMPARED, Batched, rebuild, stabilized
from bayesgrass.inference.results import add_messages, labelled
from bayesgrass.likelihoods.terms import Term, terms_of

# An estimator scores so many rows. A user's own model has all of them scored, up to a limit.
MOST_ROWS, MOST_WHOLE = 2000, 10_000
# Draws times rows: in one block, and in all where more than MOST_ROWS are scored.
BLOCK, MOST_STORED = 2**16, 2**26


class _Part(NamedTuple):
    """One term's or observed variable's rows. ``score(draws, rows)`` gives (draws, rows)."""

    name: str
    shape: tuple[int, ...]
    score: Callable[[slice, np.ndarray], np.ndarray]


def compute_log_likelihood(idata: xr.DataTree, *, model: pm.Model | None = None) -> xr.DataTree:
    """Add the ``log_likelihood`` group to a result of ``pm.sample``, for ``az.loo``.

    `sample_smc` does this itself. The group holds one variable, with the rows of bayesgrass's
    likelihoods and then the values of any observed variables. If it joins several, it is named
    ``data``, and ``var_name`` still finds each observed variable. The rows of a marginal
    likelihood are not independent, so each is scored given the others: the values do not sum to
    the joint likelihood. Past 10,000 rows, or 500 MB, a fixed random 2000 are scored, with a
    warning.

    Parameters
    ----------
    idata : DataTree
        Changed in place.
    model : Model, optional
        By default, that of the ``with`` block.

    Returns
    -------
    DataTree
        ``idata`` itself.

    Examples
    --------
    >>> import bayesgrass as bg
    >>> with pm.Model():
    ...     _ = pm.Normal("y", pm.Normal("mu"), observed=[0.3, 1.2, -0.4])
    ...     idata = bg.sample_smc(100, chains=2, random_seed=1, log_likelihood=False)
    ...     compute_log_likelihood(idata)["log_likelihood"]["y"].shape
    (2, 100, 3)
    """
    model = pm.modelcontext(model)
    if not add_log_likelihood(idata, model, whole=True):
        raise ValueError(
            "The model has no rows to score: it needs one of bayesgrass's likelihoods or an "
            "observed variable. A potential of your own has no pointwise form."
        )
    for sentence in subsample_warnings(idata):
        warnings.warn(sentence, BayesgrassWarning, stacklevel=2)
    return idata


def subsample_warnings(tree: xr.DataTree) -> list[str]:
    """That the total which `az.loo` gives is not that of the data, if so."""
    group = tree.children.get("log_likelihood")
    if group is None or (rows := group.attrs.get("rows_in_data")) is None:
        return []
    return [
        f"The log_likelihood group holds a random {MOST_ROWS} of the {rows:,} rows, so the totals "
        f"of az.loo and az.compare are about 1/{rows / MOST_ROWS:.3g} of the whole data's. For all "
        "the rows of observed variables, pass log_likelihood=False and call "
        "pm.compute_log_likelihood."
    ]


def add_log_likelihood(tree: xr.DataTree, model: pm.Model, whole: bool = False) -> bool:
    """Add the group, if the model has rows to score."""
    pairs = zip(model.potentials, terms_of(model), strict=True)
    terms = {potential.name: term for potential, term in pairs if term and term.pointwise}
    if not terms and not model.observed_RVs:
        return False
    posterior = tree["posterior"].to_dataset()
    if missing := [rv.name for rv in model.free_RVs if rv.name not in posterior]:
        raise ValueError(f"The posterior has no draws of {missing}. Is it from this model?")
    samples = (posterior.sizes["chain"], posterior.sizes["draw"])
    stacked = [posterior[rv.name].transpose("chain", "draw", ...).values for rv in model.free_RVs]
    draws = [array.reshape(-1, *array.shape[2:]) for array in stacked]

    parts = [_term_part(name, term, model, draws) for name, term in terms.items()]
    parts += [_observed_part(rv, model, draws) for rv in model.observed_RVs]
    edges = np.cumsum([0, *(np.prod(part.shape, dtype=int) for part in parts)])
    whole = whole and edges[-1] <= min(MOST_WHOLE, MOST_STORED // len(draws[0]))
    rows = np.arange(edges[-1]) if whole else scored_rows(edges[-1])
    values = np.empty((len(draws[0]), len(rows)))
    for part, start, stop in zip(parts, edges, edges[1:], strict=False):
        own = np.flatnonzero((rows >= start) & (rows < stop))
        step = max(1, BLOCK // max(len(own) if part.name in terms else stop - start, 1))
        for first in range(0, len(values) if len(own) else 0, step):
            block = slice(first, first + step)
            values[block, own[0] : own[-1] + 1] = part.score(block, rows[own] - start)

    name = parts[0].name if len(parts) == 1 else "data"
    if len(parts) == 1 and not terms and edges[-1] <= MOST_ROWS:
        group = labelled(model, {name: values.reshape(samples + parts[0].shape)}, ("chain", "draw"))
    else:
        variable = (("chain", "draw", "row"), values.reshape(*samples, -1))
        group = xr.Dataset({name: variable}, {"row": rows})
    if len(rows) < edges[-1]:
        group.attrs["rows_in_data"] = edges[-1]
    elif len(parts) > 1 and model.observed_RVs:
        # As coordinates ArviZ finds them by name, and with no name still takes the one variable.
        apart = {
            part.name: values[:, start:stop].reshape(samples + part.shape)
            for part, start, stop in zip(parts, edges, edges[1:], strict=False)
            if part.name not in (name, *terms)
        }
        named = labelled(model, apart, ("chain", "draw"))
        group = group.assign_coords(named.variables) if "row" not in named.dims else group
    tree["log_likelihood"] = group.assign_coords(chain=posterior["chain"], draw=posterior["draw"])
    if len(rows) < edges[-1]:
        note = f"Leave-one-out results cover a random {len(rows)} of the rows, not all of them."
        add_messages(tree, "notes", [note])
    return True


def scored_rows(count: int) -> np.ndarray:
    """All the rows, or a subsample that depends on their number alone, so that fits compare."""
    if count <= MOST_ROWS:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, MOST_ROWS, replace=False))


def evaluate_at_draws(
    model: pm.Model, outputs: Sequence[TensorVariable], draws: Sequence[np.ndarray]
) -> list[np.ndarray]:
    """Tensors of the model, at draws (n, ...) of each of its free variables."""
    inputs = {rv: rv.type() for rv in model.free_RVs}
    observed = {rv: model.rvs_to_values[rv] for rv in model.observed_RVs}
    graph = rebuild(
        [x if isinstance(x, Variable) else pt.as_tensor(x) for x in outputs],
        lambda *_: None,
        inputs | observed,
    )
    point = {x: array[0] for x, array in zip(inputs.values(), draws, strict=True)}
    return Batched(graph, point)(*draws)


def _term_part(name: str, term: Term, model: pm.Model, draws: list[np.ndarray]) -> _Part:
    arrays = evaluate_at_draws(model, list(term.inputs.values()), draws)

    def score(block: slice, rows: np.ndarray) -> np.ndarray:
        assert term.pointwise is not None
        pairs = zip(term.inputs, arrays, strict=True)
        return term.pointwise({key: array[block] for key, array in pairs}, rows)

    return _Part(name, (term.n_rows,), score)


def _observed_part(rv: TensorVariable, model: pm.Model, draws: list[np.ndarray]) -> _Part:
    inputs = {free: free.type() for free in model.free_RVs}
    values = inputs | {x: model.rvs_to_values[x] for x in model.observed_RVs}
    logp = transformed_conditional_logp(
        [rv], rvs_to_values=values, rvs_to_transforms=dict.fromkeys(values)
    )
    point = {x: array[0] for x, array in zip(inputs.values(), draws, strict=True)}
    function = Batched(*stabilized(logp, point))
    function.check(*(array[:COMPARED] for array in draws))

    def everything(block: slice) -> np.ndarray:
        return function(*(array[block] for array in draws))[0]

    def score(block: slice, rows: np.ndarray) -> np.ndarray:
        logps = everything(block)
        return logps.reshape(len(logps), -1)[:, rows]

    return _Part(rv.name, everything(slice(1)).shape[1:], score)
