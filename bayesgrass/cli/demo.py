"""``bayesgrass demo``: a two-domain fit of real data, checked on rows that it never saw."""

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
# The hashes of what the demo wrote, so that a later run replaces those files and no others.
RECORD = ".demo-files"


def run(out: Path, overwrite: bool) -> None:
    """Fit, compare with ridge regression, write the files and say what to try next."""
    names = [*FIT_FILES, *SAMPLES, RECORD]
    check_folder(out, names if overwrite else _foreign(out, names), overwrite)
    source, target, held_out = split_patients()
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
        with writing(out, overwrite or not _foreign(out, names)) as draft:
            write_fit(fit, draft, "Diabetes progression in older patients", {heading: errors})
            for name, rows in zip(SAMPLES, (source, target, held_out), strict=True):
                (draft / name).write_bytes(as_csv(rows))
            record = "".join(_signature(path) for path in sorted(draft.iterdir()))
            (draft / RECORD).write_text(record, encoding="ascii")
    add_warnings(findings, warned)

    say_findings(findings)
    say_table(heading, errors)
    say()
    say(f"Wrote {out / REPORT}, with {POSTERIOR}, {DIRECTIONS} and the data beside it. Now try:")
    younger, older, new = (shlex.quote(str(out / name)) for name in SAMPLES)
    print(f"  bayesgrass predict {shlex.quote(str(out))} {new}")
    print(f"  bayesgrass fit {younger} --target {older} --response {RESPONSE} --out my-fit")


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
        "bayesgrass, one direction": (fit.predict(X), *fit.predict_interval(X, prob=PROB).T),
        "ridge, both groups": _ridge(pd.concat([source, target]), X),
        f"ridge, the {len(target)} older alone": _ridge(target, X),
    }
    rows = {
        name: {
            "mean absolute error": f"{np.abs(y - predicted).mean():.1f}",
            f"inside {PROB:.0%} intervals": f"{y.between(lower, upper).mean():.0%}",
            "mean width": f"{np.mean(upper - lower):.0f}",
        }
        for name, (predicted, lower, upper) in methods.items()
    }
    return pd.DataFrame(rows).T.rename_axis("method")


def _ridge(train: pd.DataFrame, X: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Cross-validated ridge, with normal intervals from its leave-one-out error."""
    ridge = RidgeCV(alphas=np.logspace(-3, 4, 50))
    predicted = make_pipeline(StandardScaler(), ridge).fit(*_parts(train)).predict(X)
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
