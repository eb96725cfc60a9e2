"""Several domains by `sample_domain`: hospitals, schools, spectrometers, and simulated sources."""

import argparse
import resource
import time
import warnings

import numpy as np
import pandas as pd
from common import DATA, show
from sklearn.cross_decomposition import PLSRegression
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import GridSearchCV, KFold

import bayesgrass as bg


def heart(seed, options):
    """Each hospital in turn has 30 labels, and the others have all theirs."""
    table = pd.read_csv(DATA / "tables" / "heart_four_hospitals.csv").drop(columns="id")
    table[["chol", "trestbps"]] = table[["chol", "trestbps"]].replace(0, np.nan)
    site, y = table.pop("dataset"), table.pop("HeartDisease") > 0
    coded = pd.get_dummies(table.assign(site=site), dtype=float)
    coded = ((coded - coded.mean()) / coded.std()).fillna(0)
    for name in site.unique():
        own = np.random.default_rng(seed).permutation(np.flatnonzero(site == name))
        train, test = ~table.index.isin(own[30:]), own[30:]
        fit = bg.MCADClassifier(random_state=seed, **options)
        fit.fit(table[train], y[train], sample_domain=site[train])
        pooled = LogisticRegression(max_iter=1000).fit(coded[train], y[train])
        chances = {
            "MCAD": fit.predict_proba(table.iloc[test], domain=name)[:, 1],
            "pooled logistic": pooled.predict_proba(coded.iloc[test])[:, 1],
            "own constant": np.full(len(test), (y[own[:30]].sum() + 1) / 32),
        }
        yield name, {key: log_loss(y[test], value) for key, value in chances.items()}


def six_sources(seed, options):
    """Four sources and a target of 20 rows share a direction, and two sources do not."""
    rng = np.random.default_rng(seed)
    axes, sizes = np.linalg.qr(rng.normal(size=(8, 8))).Q, [150] * 6 + [20, 1000]
    site = np.repeat([0, 1, 2, 3, 4, 5, 6, 6], sizes)
    X = rng.normal(size=(len(site), 8))
    u = np.vecdot(X, axes[np.array([0, 0, 0, 0, 1, 2, 0])[site]])
    y = u + np.sin(2 * u) + 0.5 * rng.normal(size=7)[site] + 0.4 * rng.normal(size=len(u))
    test, errors = np.arange(len(y)) >= len(y) - 1000, {}
    used = {"all": ~test, "related only": ~test & ~np.isin(site, [4, 5])}
    for name, rows in used.items():
        fit = bg.MCADRegressor(random_state=seed, **options)
        fit.fit(X[rows], y[rows], sample_domain=site[rows])
        errors[name] = root_mean_squared_error(y[test], fit.predict(X[test], domain=6))
        if name == "all":
            related = fit.idata_["posterior"]["data_related"].mean(("chain", "draw")).values
            errors["just the two flagged"] = np.flatnonzero(related < 0.5).tolist() == [4, 5]
    for name, rows in {"as one domain": ~test, "target alone": ~test & (site == 6)}.items():
        fit = bg.MCADRegressor(random_state=seed, **options).fit(X[rows], y[rows])
        errors[name] = root_mean_squared_error(y[test], fit.predict(X[test]))
    yield "target RMSE", errors


def shuffled(seed, options):
    """A target of 25 rows beside a source whose responses are shuffled, or are not."""
    rng = np.random.default_rng(seed)
    X, site = rng.normal(size=(1175, 5)), np.repeat(["source", "target"], [150, 25])
    y = X[:, 0] + np.sin(2 * X[:, 0]) + 0.4 * rng.normal(size=len(X))
    alone = bg.MCADRegressor(random_state=seed, **options).fit(X[150:175], y[150:175])
    own = alone.predict_log_density(X[175:], y[175:]).mean()
    for name, source in {"shuffled": rng.permutation(y[:150]), "related": y[:150]}.items():
        fit = bg.MCADRegressor(random_state=seed, **options)
        fit.fit(X[:175], np.append(source, y[150:175]), sample_domain=site)
        gain = fit.predict_log_density(X[175:], y[175:], domain="target").mean() - own
        helped = fit.domain_summary()["helped"]["target"]
        yield name, {"says helped": helped, "held-out gain a row": gain}


def exam(seed, options):
    """A fifth of the 65 schools are unseen. Seeds 5k to 5k + 4 hold out each school once."""
    table = pd.read_csv(DATA / "tables" / "exam_schools.csv").drop(columns="student")
    school, y = table.pop("school"), table.pop("normexam")
    test = school.isin(np.random.default_rng(seed // 5).permutation(school.unique())[seed % 5 :: 5])
    start = time.process_time()
    fit = bg.MCADRegressor(random_state=seed, **options)
    fit.fit(table[~test], y[~test], sample_domain=school[~test])
    seconds, (lower, upper) = time.process_time() - start, fit.predict_interval(table[test]).T
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    yield (
        "52 schools",
        {"cover": y[test].between(lower, upper).mean(), "CPU s": seconds, "GB": memory},
    )


def corn(seed, options):
    """Two instruments have all the training samples, and the third has ten."""
    table = pd.read_csv(DATA / "tables" / "corn.csv.gz")
    X, y, site = table.filter(regex=r"\d{4}").to_numpy(), table["oil"], table["instrument"]
    is_test = table["split"] == "test"
    few = np.random.default_rng(seed).permutation(table["sample"][~is_test].unique())[:10]
    for name in site.unique():
        train = ~is_test & ((site != name) | table["sample"].isin(few))
        test = is_test & (site == name)
        fit = bg.MCADRegressor(random_state=seed, **options)
        fit.fit(X[train], y[train], sample_domain=site[train])
        grid, folds = {"n_components": range(1, 21)}, KFold(5, shuffle=True, random_state=0)
        pls = GridSearchCV(PLSRegression(scale=False), grid, cv=folds).fit(X[train], y[train])
        predictions = {
            "MCAD": fit.predict(X[test], domain=name),
            "pooled PLS": pls.predict(X[test]),
        }
        yield name, {key: root_mean_squared_error(y[test], p) for key, p in predictions.items()}


if __name__ == "__main__":
    studies = {one.__name__: one for one in (heart, six_sources, shuffled, exam, corn)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", choices=[*studies, []], default=[])
    parser.add_argument("--seeds", type=int, nargs=2, default=(100, 125), metavar=("FIRST", "END"))
    parser.add_argument("--quick", action="store_true", help="d = 1, and 2 chains of 200 draws")
    arguments = parser.parse_args()
    quick = {"n_components": 1, "chains": 2, "draws": 200} if arguments.quick else {}
    warnings.simplefilter("ignore", bg.BayesgrassWarning)
    for title in arguments.studies or studies:
        rows = {}
        for seed in range(*arguments.seeds):
            for case, figures in studies[title](seed, quick | {"cores": 1}):
                rows[case, seed] = figures
                print(title, case, seed, figures, flush=True)
        show(title, pd.DataFrame(rows).T.astype(float).groupby(level=0).mean(), 3)
