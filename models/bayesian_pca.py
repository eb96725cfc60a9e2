"""Bayesian PCA of the wine data: the evidence for 1 to 3 components, and how sure their span is.

The rows are N(0, W diag(λ) Wᵀ + s² I), with a uniform prior on the frame W (Minka 2000). Its
columns are the principal directions, so here the basis matters. The λ are built to decrease,
which leaves only the columns' signs unidentified.

    python models/bayesian_pca.py
"""

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from common import show
from sklearn.datasets import load_wine

import bayesgrass as bg

COMPONENTS = (1, 2, 3)


def pca_model(table: pd.DataFrame, d: int) -> pm.Model:
    """Probabilistic PCA of centred rows, with the scores integrated out."""
    n, p = table.shape
    scatter = table.to_numpy().T @ table.to_numpy()
    with pm.Model(coords={"feature": table.columns, "component": range(1, d + 1)}) as model:
        directions = bg.Uniform("directions", dims=("feature", "component"))
        noise = pm.LogNormal("noise", -1, 1)
        gaps = pm.LogNormal("gaps", 0, 1, dims="component")
        variances = pm.Deterministic("variances", noise + np.tri(d).T @ gaps, dims="component")

        # The normal log density, which needs the rows only through their scatter matrix.
        captured = (directions * (scatter @ directions)).sum(axis=0)
        squares = (captured / variances).sum() + (np.trace(scatter) - captured.sum()) / noise
        log_det = pt.log(variances).sum() + (p - d) * pt.log(noise)
        pm.Potential("rows", -0.5 * (squares + n * log_det + n * p * np.log(2 * np.pi)))
    return model


def main() -> None:
    wine = load_wine(as_frame=True).data
    table = (wine - wine.mean()) / wine.std(ddof=0)
    fits = {d: bg.sample_smc(model=pca_model(table, d), random_seed=d) for d in COMPONENTS}
    show("Evidence for the number of components", bg.compare_evidence(fits))

    d = max(fits, key=lambda d: bg.log_evidence(fits[d]).value)
    values, vectors = np.linalg.eigh(table.cov(ddof=0))
    variances = fits[d].posterior["variances"].quantile([0.05, 0.5, 0.95], ("chain", "draw"))
    show(
        f"Variance along each of {d} components: posterior quantiles, and ordinary PCA",
        variances.to_pandas().T.assign(pca=values[::-1][:d]),
    )
    show("Importance of each feature", bg.summary(fits[d], "directions").filter(like="importance"))

    gap = bg.geometry.distance(bg.mean_subspace(fits[d], "directions"), vectors[:, -d:], "chordal")
    radius = bg.credible_radius(fits[d], "directions", prob=0.9)
    print(f"\nOrdinary PCA is {gap:.3f} from the mean subspace; the 90% radius is {radius:.3f}.")


if __name__ == "__main__":
    main()
