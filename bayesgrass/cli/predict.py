"""``bayesgrass predict``: one row of CSV for each row of a file."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import bayesgrass as bg

from ..data.columns import Encoding
from ..words import key, some
from .features import split_names
from .folders import saved_fit
from .formats import Source
from .shapes import read_shapes
from .spreadsheets import as_csv
from .tables import Table, read_table
from .terminal import in_flags, library, say, say_bytes
from .values import incomplete_rows, read_features, read_roles


def run(
    folder: Path,
    source: Source,
    prob: float,
    domain: str | None,
    ids: Sequence[str],
    skip_incomplete: bool | None,
) -> None:
    """Print the predictions. Anything else goes to standard error."""
    if not 0 < prob < 1:
        raise ValueError(f"--prob must lie between 0 and 1, such as 0.9; got {prob:g}.")
    fit = bg.load(saved_fit(folder))
    has_target = hasattr(fit, "target_n_features_in_")
    domains = {key(str(name)): name for name in fit._posterior.design.names}
    if domain is not None and key(domain) not in domains:
        raise ValueError(f"{folder} had no domain {domain!r}, only {some(domains.values())}.")
    options: dict[str, Any] = {"domain": domain and domains[key(domain)]}
    which, kept = int(has_target and options["domain"] != "source"), fit._extras
    if "shapes" in kept:
        found, X, _, notes = read_shapes(source.path, source.encoding, kept["shapes"])
        front, rows = [pd.Series(found.names, name="specimen")], X
    else:
        usual = kept.get("reading", [{}] * 2)[which]
        missing = usual.get("missing") if source.missing is None else source.missing
        table, X = _read(fit, replace(source, missing=missing, usual=usual), which)
        skip = kept.get("skip_incomplete", False) if skip_incomplete is None else skip_incomplete
        rows, notes = X[~incomplete_rows(table, X, skip)], table.notes
        options |= _roles(table, kept.get("roles", {}), rows.index, None if domain else domains)
        copied = map(table.column, split_names(ids, [table]))
        front = [pd.Series(column.text.to_pylist(), name=column.name) for column in copied]
    with library() as warned:
        predictions = _predictions(fit, rows, prob, options)
    for note in notes + list(map(in_flags, warned)):
        say(f"Note: {note}", error=True)
    say_bytes(as_csv(pd.concat([*front, predictions.reindex(X.index)], axis=1)))


def _read(fit: Any, source: Source, which: int) -> tuple[Table, pd.DataFrame]:
    """The file, and the features of the fit's source (0) or target (1) in it."""
    maps = [one.reading for one in fit._posterior.design.maps]
    encoding = maps[which].encoding
    if encoding.names is None:
        raise ValueError(
            "The fit was made from an array with no column names, so a file's columns cannot be "
            "matched to it. Fit a DataFrame, or predict in Python."
        )
    names, theirs = _needed(encoding), _needed(maps[0].encoding)
    table = read_table(source, names, blank_rows=True)
    # If the fit has both T and t, neither may stand in for the other.
    claims = Counter(one for name in names for one in table.matches(name))
    found = {n: 0 for n in names if any(claims[c] == 1 or c.name == n for c in table.matches(n))}
    like_source = which and set(theirs) - set(names) and all(map(table.matches, theirs))
    advice = "If it holds source rows, pass --domain source."
    if absent := [name for name in names if name not in found and name not in maps[which].lacking]:
        raise ValueError(
            f"{source.path} has the source's features and not the target's. {advice}"
            if like_source
            else f"The fit needs each of its features, but {table.lacks(absent)}"
        )
    if like_source:
        table.note(f"has the source's features too, but is taken for the target. {advice}")
    levels = {name: own for name, own in zip(encoding.names, encoding.levels, strict=True) if own}
    response = next(iter(table.matches(fit.response_name_ or "")), None)
    columns = {name: table.column(name) for name in found}
    return table, read_features(table, columns, levels, response, fit._extras.get("case", "words"))


def _roles(
    table: Table, names: dict[str, str], rows: pd.Index, domains: dict[str, Any] | None
) -> dict[str, Any]:
    """The rows' domains, groups and exposures. With no ``domains``, the user has named one."""
    columns = {}
    for argument, name in names.items():
        if argument == "sample_weight" or (argument == "sample_domain" and domains is None):
            continue
        if argument == "exposure" or table.matches(name):
            columns[argument] = table.column(name)
        else:
            table.note(f"has no column {name!r}, so each row is taken for one of a new {name!r}.")
    found = read_roles(table, columns, rows.to_numpy())
    if domains and "sample_domain" in found:
        labels = found["sample_domain"]
        if new := [label for label in dict.fromkeys(labels) if key(label) not in domains]:
            table.note(f"{some(new)} had no rows in the fit, and are taken for new domains.")
        known = set(domains.values())
        matched = [x if x in known else domains.get(key(x), x) for x in labels]
        found["sample_domain"] = np.array(matched, dtype=object)
    return found


def _needed(encoding: Encoding) -> list[str]:
    labels = encoding.labels
    return [labels[k] for k in encoding.used]


def _predictions(fit: Any, X: pd.DataFrame, prob: float, options: dict[str, Any]) -> pd.DataFrame:
    if not hasattr(fit, "classes_"):
        lower, upper = fit.predict_interval(X, prob=prob, **options).T
        columns = {"predicted": fit.predict(X, **options), "lower": lower, "upper": upper}
        return pd.DataFrame(columns, index=X.index)
    probabilities = fit.predict_proba(X, **options)
    table = pd.DataFrame(probabilities, X.index, [f"probability_{k}" for k in fit.classes_])
    # As objects, whole-number labels stay whole beside the gaps of incomplete rows.
    labels = fit.classes_[probabilities.argmax(axis=1)].tolist()
    table.insert(0, "predicted", pd.Series(labels, X.index, dtype=object))
    return table
