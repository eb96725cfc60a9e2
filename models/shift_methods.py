"""The methods that Shaw (2014) compares under a shift, shared by the studies of his tables.

A method takes a source (X, y) and unlabelled target rows Z, and returns a predictor. Responses are
columns: one number, or a class's indicators, whose largest prediction wins.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd
from skada import DensityReweightAdapter, KLIEPReweightAdapter, KMMReweightAdapter
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression, RidgeCV
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.neighbors import KernelDensity

import bayesgrass as bg

type Predictor = Callable[[np.ndarray], np.ndarray]

VARIANTS = {
    1: {"loss": None},
    2: {"loss": "squared"},
    3: {"density": "kernel", "loss": None},
    4: {"density": "kernel", "loss": "squared"},
}


def flat(X: np.ndarray) -> np.ndarray:
    return X.reshape(len(X), -1)


def ridge(features: np.ndarray, Y: np.ndarray) -> RidgeCV:
    """Ridge regression with its penalty chosen by leave-one-out."""
    typical = len(features) * features.var(axis=0).mean()
    return RidgeCV(alphas=typical * np.logspace(-4, 2, 25)).fit(features, Y)


def source_weights(name: str, X: np.ndarray, Z: np.ndarray) -> np.ndarray:
    """skada's importance weights for the source's rows, with a mean of 1."""
    rows = np.vstack([X, Z])
    rows = (rows - rows.mean(axis=0)) / rows.std(axis=0)
    gamma = 1 / np.median(euclidean_distances(rows, squared=True))
    adapter = {
        "CS": DensityReweightAdapter(KernelDensity(bandwidth="scott")),
        "KMM": KMMReweightAdapter(gamma=gamma),
        "KLIEP": KLIEPReweightAdapter(gamma, tol=1e-4, max_iter=10_000, random_state=0),
    }[name]
    domain = np.repeat([1, -1], [len(X), len(Z)])
    weights = adapter.fit_transform(rows, sample_domain=domain)[1]["sample_weight"][: len(X)]
    return weights / weights.mean()


def baselines(
    X: np.ndarray, Y: np.ndarray, Z: np.ndarray, d: int, weighted: tuple[str, ...] = ("CS", "KMM")
) -> dict[str, Predictor]:
    """A constant, ridge, least squares on d pooled components (plain and weighted), and IS."""
    X, Z = flat(X), flat(Z)
    pca = PCA(d, svd_solver="full").fit(np.vstack([X, Z]))
    U, V = pca.transform(X), pca.transform(Z)
    path = bg.IntermediateSubspaces(d).fit(X, X_target=Z)

    def joined(model, reduce=lambda rows: rows) -> Predictor:
        return lambda rows: model.predict(reduce(flat(rows)))

    methods = {
        "constant": lambda rows: np.repeat(Y.mean(axis=0, keepdims=True), len(rows), axis=0),
        "ridge": joined(ridge(X, Y)),
        "PCR": joined(LinearRegression().fit(U, Y), pca.transform),
    }
    for name in weighted:
        model = LinearRegression().fit(U, Y, sample_weight=source_weights(name, U, V))
        methods[name] = joined(model, pca.transform)
    pls = PLSRegression(d, scale=False, max_iter=20_000).fit(path.transform(X), Y)
    return methods | {"IS": joined(pls, path.transform)}


def cde_variants(
    X: np.ndarray, Y: np.ndarray, Z: np.ndarray, d: int, numbers=(1, 2, 3, 4), **options
) -> dict[str, Predictor]:
    """CDE with least squares for rows, or CDEP with ridge for frames. μ is cross-validated."""
    y, kind = (Y, "continuous") if Y.ndim == 1 else (Y.argmax(axis=1), "classes")
    methods = {}
    for number in numbers:
        cde = bg.CDE(d, mu="cv", kind=kind, random_state=0, **VARIANTS[number], **options)
        scores = cde.fit_transform(X, y, X_target=Z)
        model = LinearRegression().fit(scores, Y) if X.ndim == 2 else ridge(scores, Y)
        methods[cde.variant_] = lambda rows, m=model, c=cde: m.predict(c.transform(rows))
    return methods


def halves(rows: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """Row numbers, split at random into those for training and those for testing."""
    return np.array_split(rng.permutation(rows), 2)


def summarise(records: list[dict], published: dict[str, str]) -> pd.DataFrame:
    """Means over replicates of ``{method: (source error, target error)}``."""
    table = {}
    for name in records[0]:
        source, target = np.array([record[name] for record in records]).T
        table[name] = {
            "source": source.mean(),
            "target": target.mean(),
            "SE of target": target.std(ddof=1) / np.sqrt(len(target)),
        }
    table = pd.DataFrame(table).T
    return table.assign(published=[published.get(name, "") for name in table.index])


def named(names: str, figures: str) -> dict[str, str]:
    """A published row, from two lists of words."""
    return dict(zip(names.split(), figures.split(), strict=True))


def autoregressive(rng: np.random.Generator, n: int, p: int, rho: float) -> np.ndarray:
    """Normal rows with the covariance ρ^|i − j|."""
    covariance = rho ** abs(np.subtract.outer(range(p), range(p)))
    return rng.multivariate_normal(np.zeros(p), covariance, n)


def shifted_domains(rng: np.random.Generator, p: int, q: int) -> tuple[np.ndarray, np.ndarray]:
    """200 rows of N(0, AR(0.5)), and 300 of ½N(1, AR(0.5)) + ½N(−1, AR(0.25))."""
    upper, lower = autoregressive(rng, 300, q, 0.5) + 1, autoregressive(rng, 300, q, 0.25) - 1
    return autoregressive(rng, 200, p, 0.5), np.where(rng.random((300, 1)) < 0.5, upper, lower)
