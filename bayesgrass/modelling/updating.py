"""More rows for a fitted model, whose columns, dimension and priors stay as they were."""

from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from ..data.extending import emptied, extended
from ..diagnostics.evidence import SUPPORT
from ..inference.update import UnlikeModelError
from ..likelihoods.whitening import Whitening
from .choices import Choice
from .columns import all_rows
from .design import Cases, Design, RowData
from .draws import UNWIDENED
from .parts.smooth import Smooth
from .posterior import Posterior
from .sampler import Sampler
from .selection import Runs, Selection
from .spec import Candidate, Spec

# The records that a new run makes again.
RENEWED = ("update", "widening", "noise")


def with_rows(design: Design, cases: Cases, y: np.ndarray, labelled: np.ndarray) -> Design:
    """The design with more rows in one domain. ``y`` holds the responses of the ``labelled``."""
    index, domains = cases.domain, list(design.domains)
    row_data = [design.extras(k) for k in range(len(domains))]
    old, new = row_data[index], cases.extras.take(labelled)
    sizes, fields = (len(domains[index].y), len(y)), {}
    for name, pair in zip(RowData._fields, zip(old, new, strict=True), strict=True):
        if given := [values for values in pair if values is not None]:
            # A row with no weight counts once, and one with no mask has no gap.
            usual = np.full((1, *given[0].shape[1:]), name == "weights", given[0].dtype)
            parts = zip(pair, sizes, strict=True)
            fields[name] = np.concatenate(
                [usual.repeat(n, 0) if x is None else x for x, n in parts]
            )
    row_data[index] = RowData(**fields)
    for k, one in enumerate(row_data):
        if "weights" in fields and one.weights is None:
            row_data[k] = one._replace(weights=np.ones(len(domains[k].y)))
    domains[index] = extended(domains[index], cases.X[labelled], y, cases.X[~labelled])
    membership = design.membership
    if membership is not None:
        membership = membership._replace(
            labelled=np.append(membership.labelled, np.full(labelled.sum(), index)),
            unlabelled=np.append(membership.unlabelled, np.full((~labelled).sum(), index)),
        )
    has_data = any(values is not None for one in row_data for values in one)
    return replace(
        design, domains=domains, row_data=row_data if has_data else None, membership=membership
    )


def with_domains(design: Design, names: list[Any]) -> Design:
    """The design of a population with further domains, which have no rows yet."""
    assert design.membership is not None and design.row_data is not None
    none, count = np.arange(0), len(names)
    return replace(
        design,
        names=[*design.names, *names],
        domains=[*design.domains, *[emptied(design.domains[0])] * count],
        maps=[*design.maps, *design.maps[:1] * count],
        row_data=[*design.row_data, *[design.extras(0).take(none)] * count],
        membership=design.membership._replace(names=[*design.names, *names]),
    )


def update(posterior: Posterior, design: Design, sampler: Sampler) -> Selection:
    """The posterior's model on a design with more rows: from its draws if possible, else afresh."""
    spec, d = posterior.spec, posterior.spec.d
    design = spec.likelihood.prepared(design)
    choices = tuple(choice for choice in posterior.choices if choice.subject not in RENEWED)
    sizes = [(len(one.domains), len(one.group_labels or ())) for one in (posterior.design, design)]
    runs = Runs(Candidate(spec, design, choices), sampler)
    is_update = sizes[0] == sizes[1] and not _leaves_span(spec, design) and _moved(posterior, runs)
    if not is_update:
        runs = Runs(Candidate(_unguided(spec, design), design, choices), sampler)
    dimensions, chosen = posterior.dimensions, d
    evidence = runs.result(d)["evidence"]
    if posterior.null and evidence["value"] - evidence["null"] > SUPPORT:
        # One direction was shown all along, and now it predicts too.
        choices = tuple(choice for choice in choices if choice.subject != "n_components")
        runs.candidate, dimensions = runs.candidate._replace(choices=choices), None
    elif posterior.null:
        chosen = 0
    how = "the earlier draws, moved" if is_update else "new draws"
    by = "the same columns, scales, priors and automatic choices as at the first fit"
    return Selection(runs, chosen, dimensions, (Choice("update", how, "", by),))


def _moved(posterior: Posterior, runs: Runs) -> bool:
    """Whether the earlier draws gave a result with no warning, which ``runs`` then holds."""
    d, tree = posterior.spec.d, posterior.tree
    groups = {name: tree[name].to_dataset() for name in ("posterior", "sample_stats", "evidence")}
    if UNWIDENED in tree.children:
        groups["posterior"] = groups["posterior"].assign(tree[UNWIDENED].data_vars)
    earlier = {"start": xr.DataTree.from_dict(groups), "start_model": posterior.model}
    try:
        run = runs.sampler.start(*runs.arguments(d), **earlier)
    except UnlikeModelError:
        return False
    if not getattr(run, "is_update", False):
        return False
    runs.running[d] = run
    return runs.result(d)["posterior"].attrs["warnings"] == "[]"


def _leaves_span(spec: Spec, design: Design) -> bool:
    """Whether there are rows that a sampled link's whitening cannot see, as in wide data."""
    if not isinstance(spec.likelihood, Smooth):
        return False
    centre, axes, sds = spec.likelihood.whitening
    rows = _whitened_rows(spec, design) - centre
    return bool(np.abs(rows - rows @ axes.T @ axes).max() > 1e-6 * sds[0])


def _whitened_rows(spec: Spec, design: Design) -> np.ndarray:
    domains = design.domains if spec.coupling.shared else design.domains[:1]
    return np.vstack([all_rows(domain) for domain in domains])


def _unguided(spec: Spec, design: Design) -> Spec:
    """The spec without the guesses that were made from the earlier rows alone."""
    if not isinstance(spec.likelihood, Smooth):
        return spec
    likelihood = replace(spec.likelihood, pilots={})
    if _leaves_span(spec, design):
        likelihood = replace(likelihood, whitening=Whitening.of(_whitened_rows(spec, design)))
    return replace(spec, likelihood=likelihood)
