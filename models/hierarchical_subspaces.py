"""A hierarchical model of subspace-valued data: groups of frames about a common centre.

Each group has its own subspace, drawn about the population's, and its frames scatter about that.
Both spreads are learnt. The data are simulated, so the answers can be checked: groups with few
frames should gain most from sharing.

    python models/hierarchical_subspaces.py
"""

import numpy as np
import pandas as pd
import pymc as pm
from common import show

import bayesgrass as bg

P, D = 6, 2
SIZES = (1, 1, 2, 2, 4, 8)
TRUTH = {"between": 0.15, "within": 0.3}


def hierarchy(groups: np.ndarray, frames: np.ndarray | None = None) -> pm.Model:
    coords = {
        "group": np.unique(groups),
        "row": range(len(groups)),
        "feature": range(P),
        "component": range(D),
    }
    frame = ("feature", "component")
    with pm.Model(coords=coords) as model:
        population = bg.Uniform("population", dims=frame)
        between = pm.LogNormal("between", np.log(0.3), 0.5)
        within = pm.LogNormal("within", np.log(0.3), 0.5)
        centres = bg.Procrustean("centres", population, between, dims=("group", *frame))
        bg.Procrustean("frames", centres[groups], within, observed=frames, dims=("row", *frame))
    return model


def main() -> None:
    groups = np.repeat(np.arange(len(SIZES)), SIZES)
    world = pm.do(hierarchy(groups), TRUTH)
    population, centres, frames = pm.draw(
        [world["population"], world["centres"], world["frames"]], random_seed=1
    )

    with hierarchy(groups, frames):
        idata = bg.sample_smc(draws=500, random_seed=1)

    spreads = idata.posterior.to_dataset()[list(TRUTH)].quantile([0.05, 0.5, 0.95])
    show("Spreads: posterior quantiles", spreads.to_pandas().T.assign(truth=pd.Series(TRUTH)))

    draws = idata.posterior["centres"].to_numpy()
    estimates = {
        "alone": [bg.geometry.karcher_mean(frames[groups == g]) for g in range(len(SIZES))],
        "shared": [bg.geometry.karcher_mean(draws[:, :, g]) for g in range(len(SIZES))],
    }
    errors = {name: bg.geometry.distance(means, centres) for name, means in estimates.items()}
    show("Distance from each group's true subspace", pd.DataFrame({"frames": SIZES, **errors}))

    error = bg.geometry.distance(bg.mean_subspace(idata, "population"), population, "chordal")
    radius = bg.credible_radius(idata, "population", prob=0.9)
    print(f"\nThe population's subspace is missed by {error:.2f}; the 90% radius is {radius:.2f}.")


if __name__ == "__main__":
    main()
