"""What each domain gains from the others, and how it stands to them."""

import numpy as np
import pandas as pd

from ..diagnostics.subspace import SubspacePosterior
from ..geometry import principal_angles
from ..geometry.means import align
from .draws import checked_rows
from .parts.couplings import OneFrame
from .posterior import Posterior, Transfer
from .spec import Candidate, Spec
from .validation import FOLDS, cross_validated, left_out_scores

ALONE_DRAWS = 400


def domain_summary(posterior: Posterior, first: int = 0) -> pd.DataFrame:
    """The table that the estimators' ``domain_summary`` documents, with gains from ``first`` on."""
    design, indices = posterior.design, range(len(posterior.design.domains))
    if len(indices) < 2:
        raise ValueError("This fit has one domain. Pass sample_domain or X_target to `fit`.")
    measured = [(np.nan, np.nan)] * first + gains(posterior, list(indices[first:]))
    gain, error = np.transpose(measured)
    columns = {
        "rows": [domain.n if not domain.complete else len(domain.y) for domain in design.domains],
        "angle": _angles(posterior),
        "gain": gain,
        "gain_se": error,
        "helped": gain > 2 * error,
        "related": related(posterior),
    }
    return pd.DataFrame(columns, pd.Index(design.names, name="domain", tupleize_cols=False))


def transfer_of(posterior: Posterior) -> Transfer | None:
    """The tie of a source and a target, where the model tests one."""
    if posterior.design.is_open or "related" not in posterior.inputs:
        return posterior.transfer
    probability = float(related(posterior)[1])
    strength = float(1 - posterior.inputs["remoteness"].mean())
    return Transfer(probability, strength, probability >= 0.75)


def domain_frames(posterior: Posterior, frames: dict[str, np.ndarray]) -> list[np.ndarray]:
    """An estimate of each domain's frame, from those of the variables; then any population's."""
    design, common = posterior.design, frames["eta"]
    found = [frames[name] for name in posterior.spec.frame_names(design)]
    if posterior.spec.coupling.turns and not posterior.null:
        draws = np.linalg.qr(posterior.inputs["projections_0"]).Q
        side_by_side = np.concatenate(list(draws[:, : len(found)]), axis=-1)
        means = np.linalg.svd(side_by_side, full_matrices=False).U[..., : common.shape[1]]
        found = list(align(means, common))
    return found + [common] * design.is_open


def related(posterior: Posterior) -> np.ndarray:
    """The posterior probability that each domain belongs with the others, if it is modelled."""
    count, transfer = len(posterior.design.domains), posterior.transfer
    if "related" in posterior.inputs:
        return posterior.inputs["related"].mean(axis=0)[:count]
    return np.full(count, np.nan if transfer is None else transfer.probability)


def _angles(posterior: Posterior) -> np.ndarray:
    """The posterior mean of the largest principal angle from the common subspace, in degrees."""
    spec, design, count = posterior.spec, posterior.design, len(posterior.design.domains)
    if posterior.null:
        return np.full(count, np.nan)
    if spec.coupling.turns:
        common, own = posterior.inputs["projection"], posterior.inputs["projections_0"]
        frames = np.linalg.qr(common[:, None]).Q, np.linalg.qr(own[:, :count]).Q
        return np.degrees(principal_angles(*frames).max(axis=-1).mean(axis=0))
    if spec.coupling.shared:
        return np.zeros(count)
    source, target = (SubspacePosterior(posterior.tree, name) for name in spec.frame_names(design))
    if not source.features.equals(target.features):
        return np.array([0.0, np.nan])
    pair = (np.linalg.qr(one.to_features(one.draws[::10])).Q for one in (source, target))
    return np.array([0.0, np.degrees(principal_angles(*pair).max(axis=-1).mean())])


def gains(posterior: Posterior, indices: list[int]) -> list[tuple[float, float]]:
    """Each domain's leave-one-out log score less that of a fit to it alone, and the paired error.

    Both are NaN for a domain of too few labelled rows, and where nothing can be sampled.
    """
    known = posterior.gains
    wanted = [k for k in indices if k not in known and _can_measure(posterior, k)]
    if not posterior.spec.coupling.tied:
        known.update(dict.fromkeys(wanted, (0.0, 0.0)))
    elif wanted and posterior.sampler is not None:
        alone = {index: _alone(posterior, index) for index in wanted}
        without = {index: left_out_scores(one)[0] for index, one in alone.items()}
        within = left_out_scores(posterior, wanted)
        # Refits and reweighting err in opposite ways, so both sides are scored alike.
        refitted = [k for k in wanted if alone[k].held_out or k in posterior.held_out]
        within |= cross_validated(posterior, [k for k in refitted if k not in posterior.held_out])
        for k in wanted:
            if k in refitted and not alone[k].held_out:
                without[k] = cross_validated(alone[k], [0])[0]
            differences = (within[k]["log_density"] - without[k]["log_density"]).to_numpy()
            known[k] = _total(differences, posterior, k)
    return [known.get(k, (np.nan, np.nan)) for k in indices]


def _can_measure(posterior: Posterior, index: int) -> bool:
    domain, groups = posterior.design.domains[index], posterior.design.extras(index).groups
    units = len(domain.y) if groups is None else len(np.unique(groups))
    return domain.complete and units >= FOLDS and np.ptp(posterior.design.responses(index)) > 0


def _total(differences: np.ndarray, posterior: Posterior, index: int) -> tuple[float, float]:
    """The sum over the domain's rows, and its standard error. A group is one unit."""
    domain = posterior.design.domains[index]
    extras = posterior.design.extras(index).take(checked_rows(domain))
    units = differences if extras.weights is None else differences * extras.weights
    if extras.groups is not None:
        units = np.bincount(np.unique(extras.groups, return_inverse=True)[1], units)
    share = len(domain.y) / len(differences)
    return float(share * units.sum()), float(share * units.std(ddof=1) * np.sqrt(len(units)))


def _alone(posterior: Posterior, index: int) -> Posterior:
    """The same model of one domain's rows, with no other domain: or no direction, if that wins."""
    from ..inference.runners import one_blas_thread
    from .selection import Runs, Selection

    assert posterior.sampler is not None
    sampler = posterior.sampler.apart(index, chains=1, draws=ALONE_DRAWS)
    d, prior = posterior.spec.d, posterior.spec.prior.only(index)
    likelihood = posterior.spec.likelihood.alone(posterior.design, index)
    # Hiding no row still takes away any soft labels, which the other domains had a say in.
    design = likelihood.prepared(posterior.design.only(index).hiding({0: np.arange(0)}))
    spec = Spec(d, prior, likelihood, OneFrame())
    with one_blas_thread():
        runs = Runs(Candidate(spec, design), sampler)
        evidence = runs.result(d)["evidence"]
        # Beating directions that the domain alone would not have used is no gain.
        is_null = posterior.null or bool(evidence["value"] < evidence["null"])
        return Selection(runs, 0 if is_null else d, None, (), shown=d).posterior()
