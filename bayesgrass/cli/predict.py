"""``bayesgrass predict``: one row of CSV for each row of a file."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

import bayesgrass as bg

from .features import split_names
from .folders import saved_fit
from .formats import Source
from .spreadsheets import as_csv
from .tables import Table, read_table
from .terminal import in_flags, library, say, say_bytes
from .values import read_features


def run(
    folder: Path,
    source: Source,
    prob: float,
    domain: str | None,
    ids: Sequence[str],
    skip_incomplete: bool,
) -> None:
    """Print the predictions. Anything else goes to standard error."""
    if not 0 < prob < 1:
        raise ValueError(f"--prob must lie between 0 and 1, such as 0.9; got {prob:g}.")
    fit = bg.load(saved_fit(folder))
    has_target = len(fit.frame_names_) > 1
    if domain == "target" and not has_target:
        raise ValueError(f"--domain target needs a fit that had a --target, and {folder} had none.")
    domain = domain or ("target" if has_target else "source")
    names = _feature_names(fit, domain)
    if names is None:
        raise ValueError(
            f"{folder} was fitted on an array with no column names, so a file's columns cannot "
            "be matched to it. Fit a DataFrame, or predict in Python."
        )

    table = read_table(source, names)
    _check_columns(table, fit, domain, names)
    copied = [table.column(name) for name in split_names(ids, [table])]
    response = next(iter(table.matches(fit.response_name_ or "")), None)
    X = read_features(table, [table.column(name) for name in names], response, skip_incomplete)
    with library() as warned:
        predictions = _predictions(fit, X.set_axis(names, axis=1).dropna(), prob, domain)
    for note in table.notes + warned:
        say(f"Note: {in_flags(note) if note in warned else note}", error=True)

    columns = [pd.Series(column.text.to_pylist(), name=column.name) for column in copied]
    say_bytes(as_csv(pd.concat([*columns, predictions.reindex(X.index)], axis=1)))


def _feature_names(fit: Any, domain: str) -> list[str] | None:
    names = getattr(fit, f"{'target_' * (domain == 'target')}feature_names_in_", None)
    return None if names is None else list(names)


def _check_columns(table: Table, fit: Any, domain: str, names: list[str]) -> None:
    absent = [name for name in names if not table.matches(name)]
    theirs = _feature_names(fit, "source")
    like_source = domain == "target" and theirs and all(map(table.matches, theirs))
    advice = "If it holds source rows, pass --domain source."
    if not absent:
        if like_source and set(theirs or ()) - set(names):
            table.note(f"has the source's features too, but is taken for the target. {advice}")
        return
    if like_source:
        raise ValueError(
            f"{table.source.path} has the source's features and not the target's. {advice}"
        )
    raise ValueError(f"The fit needs each of its features, but {table.lacks(absent)}")


def _predictions(fit: Any, X: pd.DataFrame, prob: float, domain: str) -> pd.DataFrame:
    if not hasattr(fit, "classes_"):
        lower, upper = fit.predict_interval(X, prob=prob, domain=domain).T
        columns = {"predicted": fit.predict(X, domain=domain), "lower": lower, "upper": upper}
        return pd.DataFrame(columns, index=X.index)
    probabilities = fit.predict_proba(X, domain=domain)
    table = pd.DataFrame(probabilities, X.index, [f"probability_{k}" for k in fit.classes_])
    # As objects, whole-number labels stay whole beside the gaps of incomplete rows.
    labels = fit.classes_[probabilities.argmax(axis=1)].tolist()
    table.insert(0, "predicted", pd.Series(labels, X.index, dtype=object))
    return table
