"""A link for a regressor whose frames came from a likelihood that has none."""

import numpy as np
import xarray as xr

from ...data import Domain, match_domains
from .draws import best_draw
from .setups import Setup

MOST_LINK_ROWS = 20_000


def link_domains(setup: Setup) -> list[Domain]:
    """The rows that the link is fitted to: all, or a fixed random subset of very many."""
    if setup.likelihood == "conditional":
        return setup.domains
    subsets = []
    for domain in setup.domains:
        if domain.complete and domain.n <= MOST_LINK_ROWS:
            subsets.append(domain)
            continue
        rows = np.sort(np.random.default_rng(0).permutation(len(domain.y))[:MOST_LINK_ROWS])
        subsets.append(Domain(domain.rows(rows), domain.y[rows], slices=domain.cuts))
    return match_domains(subsets)


def fit_link_scales(tree: xr.DataTree, setup: Setup, degree: int) -> dict[str, np.ndarray]:
    """The link's hyperparameters at their mode, for the draw of the frames that fits best."""
    import pymc as pm
    import pytensor.tensor as pt

    from ...inference import find_map
    from ...likelihoods.conditional import conditional_term
    from .building import term_inputs

    best = best_draw(tree)
    frames = [pt.constant(best[name]) for name in setup.frame_names]
    domains = link_domains(setup)
    adapt = setup.likelihood != "published" and domains[-1].n > 0
    with pm.Model(model=None) as model:
        conditional_term("data", frames, domains, degree, adapt=adapt, remap=False)
        mode = find_map(starts=2) if model.free_RVs else {}
    inputs = term_inputs(model, {name: value[None] for name, value in mode.items()})
    return {key: inputs[key] for key in ("scales", "noise", "location")}


def with_link_scales(
    frames: list[np.ndarray], scales: dict[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """A conditional term's inputs, from draws of each domain's frame."""
    inputs = {key: np.repeat(value, len(frames[0]), axis=0) for key, value in scales.items()}
    maps = {f"map_{k}": np.pad(one, ((0, 0), (0, 1), (0, 0))) for k, one in enumerate(frames)}
    return inputs | maps
