"""``bayesgrass demo``: a curved link and a two-domain fit, checked on rows that they never saw."""

import hashlib
import shlex
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.datasets import load_diabetes
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import bayesgrass as bg

from .fit import add_warnings, say_findings, write_fit
from .folders import DIRECTIONS, FIT_FILES, POSTERIOR, REPORT, check_folder, writing
from .spreadsheets import as_csv
from .terminal import library, say, say_table

RESPONSE, OLDEST_IN_SOURCE, LABELLED, PROB, SEED = "progression", 50, 30, 0.9, 0
SAMPLES = ("younger.csv", "older.csv", "held-out.csv")
CURVE_REPORT, CURVE_SAMPLE = "batches.html", "batches.csv"
# Each setting's part in the heat of a simulated batch.
HEAT = pd.Series(
    {"inlet": 2, "jacket": 1, "coolant": -2, "stirring": 0, "feed": 0, "level": 0, "pressure": 0}
)
# The hashes of what the demo wrote, so that a later run replaces those files and no others.
RECORD = ".demo-files"

# The predictions, and the two ends of their intervals.
type Predictions = tuple[np.ndarray, np.ndarray, np.ndarray]


def run(out: Path, overwrite: bool) -> None:
    """Fit both cases, compare with simpler models, write the files and say what to try next."""
    names = [*FIT_FILES, *SAMPLES, CURVE_REPORT, CURVE_SAMPLE, RECORD]
    check_folder(out, names if overwrite else _foreign(out, names), overwrite)
    with writing(out, overwrite=True) as draft:
        _curve(draft)
        say()
        _patients(draft)
        record = "".join(_signature(path) for path in sorted(draft.iterdir()))
        (draft / RECORD).write_text(record, encoding="ascii")
        check_folder(out, _foreign(out, names), overwrite)  # a file may have changed meanwhile

    say()
    say(f"Open {out / CURVE_REPORT} and {out / REPORT}.")
    say(f"The second fit's {POSTERIOR} and {DIRECTIONS}, and the data, are beside them. Now try:")
    younger, older, new = (shlex.quote(str(out / name)) for name in SAMPLES)
    print(f"  bayesgrass predict {shlex.quote(str(out))} {new}")
    print(f"  bayesgrass fit {younger} --target {older} --response {RESPONSE} --out my-fit")


def _curve(folder: Path) -> None:
    """A response that peaks along one direction, where a line or a polynomial cannot follow it."""
    rng = np.random.default_rng(SEED)
    (X, y), (new, y_new) = _batches(200, rng), _batches(1000, rng)
    say("1. A curved link, on simulated data.")
    say(
        f"The yield of {len(X)} batches peaks at one heat: an unknown sum of three of their "
        f"{len(HEAT)} settings."
    )
    with library() as warned:
        fit = bg.MCADRegressor(n_components=1, random_state=SEED).fit(X, y)
        rigid = bg.MCADRegressor(n_components=1, link="polynomial", random_state=SEED).fit(X, y)
        methods = {
            "bayesgrass, smooth link": _predictions(fit, new),
            "bayesgrass, polynomial link": _predictions(rigid, new),
            "ridge regression": _ridge(X, y, new),
        }
        heading, errors = f"Errors on {len(new)} new batches", _errors(methods, y_new)
        fit.report(folder / CURVE_REPORT, title="Simulated batches", tables={heading: errors})
        (folder / CURVE_SAMPLE).write_bytes(as_csv(X.join(y)))
        findings = fit.findings()
    add_warnings(findings, warned)

    say_findings(findings)
    truth = (HEAT / np.linalg.norm(HEAT)).to_numpy()[:, None]
    angle = np.degrees(bg.geometry.principal_angles(fit.components_.T, truth)[0])
    say_table(heading, errors)
    say(f"The smooth link's direction is {angle:.1f}° from the true one.")


def _patients(folder: Path) -> None:
    """Many younger patients lend their rows to a few older ones."""
    source, target, held_out = split_patients()
    say("2. Two populations, on real data.")
    say(
        "Diabetes progression after a year, from ten baseline measurements (Efron, Hastie, "
        "Johnstone and Tibshirani, 2004)."
    )
    say(f"Source: {len(source)} patients aged up to {OLDEST_IN_SOURCE}.")
    say(f"Target: {len(target)} older patients. Another {len(held_out)} are held out.")
    with library() as warned:
        (X, y), (Z, xi) = _parts(source), _parts(target)
        fit = bg.MCADRegressor(n_components=1, random_state=SEED)
        findings = fit.fit(X, y, X_target=Z, y_target=xi).findings()
        errors = held_out_errors(fit, source, target, held_out)
        heading = f"Errors on the {len(held_out)} held-out older patients"
        write_fit(fit, folder, "Diabetes progression in older patients", {heading: errors})
        for name, rows in zip(SAMPLES, (source, target, held_out), strict=True):
            (folder / name).write_bytes(as_csv(rows))
    add_warnings(findings, warned)

    say_findings(findings)
    say_table(heading, errors)


def _batches(n: int, rng: np.random.Generator) -> tuple[pd.DataFrame, pd.Series]:
    X = pd.DataFrame(rng.normal(size=(n, len(HEAT))), columns=HEAT.index).round(2)
    heat = X @ HEAT / np.linalg.norm(HEAT)
    y = 25 + 55 * np.exp(-2 * (heat - 0.2) ** 2) + rng.normal(0, 5, n)
    return X, y.round(1).rename("yield")


def split_patients(seed: int = SEED) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """The younger patients, a few older ones at random, and the other older ones."""
    patients = load_diabetes(as_frame=True, scaled=False).frame.rename(columns={"target": RESPONSE})
    young = patients["age"] <= OLDEST_IN_SOURCE
    older = patients[~young].iloc[np.random.default_rng(seed).permutation((~young).sum())]
    return patients[young], older[:LABELLED], older[LABELLED:]


def held_out_errors(
    fit: Any, source: pd.DataFrame, target: pd.DataFrame, held_out: pd.DataFrame
) -> pd.DataFrame:
    """Each method's error, and the coverage and width of its intervals, as text."""
    X, y = _parts(held_out)
    methods = {
        "bayesgrass, one direction": _predictions(fit, X),
        "ridge, both groups": _ridge(*_parts(pd.concat([source, target])), X),
        f"ridge, the {len(target)} older alone": _ridge(*_parts(target), X),
    }
    return _errors(methods, y)


def _errors(methods: dict[str, Predictions], y: pd.Series) -> pd.DataFrame:
    rows = {
        name: {
            "mean absolute error": f"{np.abs(y - predicted).mean():.1f}",
            f"inside {PROB:.0%} intervals": f"{y.between(lower, upper).mean():.0%}",
            "mean width": f"{np.mean(upper - lower):.0f}",
        }
        for name, (predicted, lower, upper) in methods.items()
    }
    return pd.DataFrame(rows).T.rename_axis("method")


def _predictions(fit: Any, X: pd.DataFrame) -> Predictions:
    lower, upper = fit.predict_interval(X, prob=PROB).T
    return fit.predict(X), lower, upper


def _ridge(X: pd.DataFrame, y: pd.Series, new: pd.DataFrame) -> Predictions:
    """Cross-validated ridge, with normal intervals from its leave-one-out error."""
    ridge = RidgeCV(alphas=np.logspace(-3, 4, 50))
    predicted = make_pipeline(StandardScaler(), ridge).fit(X, y).predict(new)
    half = stats.norm.ppf((1 + PROB) / 2) * np.sqrt(-ridge.best_score_)
    return predicted, predicted - half, predicted + half


def _parts(rows: pd.DataFrame) -> tuple[pd.DataFrame, pd.Series]:
    return rows.drop(columns=RESPONSE), rows[RESPONSE]


def _foreign(out: Path, names: list[str]) -> list[str]:
    """Those of the demo's file names that are taken by something that it did not write."""
    record = (out / RECORD).read_bytes() if (out / RECORD).is_file() else b""
    taken = [out / name for name in names if name != RECORD and (out / name).exists()]
    return [path.name for path in taken if path.is_dir() or _signature(path).encode() not in record]


def _signature(path: Path) -> str:
    return f"{hashlib.sha256(path.read_bytes()).hexdigest()}  {path.name}\n"
