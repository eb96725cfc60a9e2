"""A small fit for every prior, link, family and coupling, named by its saved records."""

import numpy as np

import bayesgrass as bg

ROWS, COLUMNS = 120, 4


def problem(kind, seed=0, columns=COLUMNS):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(ROWS, columns))
    signal, noise = X[:, 0] + 0.8 * np.sin(1.5 * X[:, 1]), rng.normal(size=ROWS)
    responses = {
        "number": signal + 0.5 * noise,
        "positive": np.exp(0.5 * signal + 0.25 * noise),
        "count": rng.poisson(np.exp(1 + 0.5 * signal)),
        "classes": np.digitize(signal + 0.7 * noise, [-0.6, 0.6]),
    }
    return {"X": X, "y": responses[kind]}


def with_target(kind, columns):
    return problem(kind) | {f"{k}_target": v[:40] for k, v in problem(kind, 1, columns).items()}


def regressor(d=2, **settings):
    return bg.MCADRegressor(d, **settings)


def classifier(d=2, **settings):
    return bg.MCADClassifier(d, **settings)


CENTRE = {"prior_components": np.eye(2, COLUMNS), "prior_sigma": 0.4, "degree": 2}
SITES = {"sample_domain": np.arange(ROWS) % 3}
CASES = {
    "smooth student uniform_prior one_frame": (regressor(family="student"), problem("number")),
    "positive": (regressor(1, family="positive"), problem("positive")),
    "count": (regressor(1, family="count"), problem("count")),
    "classes": (classifier(1, link="smooth"), problem("classes")),
    "ordered": (classifier(1, ordered=True), problem("classes")),
    "polynomial centred_prior": (regressor(prior="procrustean", **CENTRE), problem("number")),
    "centred_prior": (regressor(prior="wrapped_normal", **CENTRE), problem("number")),
    "sparse_prior": (regressor(1, prior="sparse", degree=2), problem("number")),
    "dense_prior normal": (regressor(1, prior="dense", family="normal"), problem("number")),
    "multilevel nearby_frames": (regressor(1, family="normal"), problem("number") | SITES),
    "polynomial two_frames": (regressor(1, degree=2, sandwich=False), with_target("number", 3)),
    "slices": (regressor(likelihood="inverse"), problem("number")),
    "one_covariance": (classifier(covariance="shared"), with_target("classes", COLUMNS)),
    "own_covariances": (classifier(covariance="separate"), problem("classes")),
    "logistic": (classifier(likelihood="conditional", link="polynomial"), problem("classes")),
}
