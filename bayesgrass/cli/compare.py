"""``bayesgrass compare``: fits side by side, in each way in which they can be compared."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import bayesgrass as bg

from ..diagnostics.evidence import SUPPORT
from ..diagnostics.predictions import NOMINAL, by_domain, figures, scores
from .folders import saved_fit
from .terminal import in_flags, library, say, say_json, say_list, say_table

# A difference of fewer standard errors than this is called unclear.
CLEAR = 2.0


def run(folders: Sequence[Path], *, as_json: bool) -> None:
    """Print both comparisons, or the reason why one cannot be made."""
    folders = list(dict.fromkeys(folders))
    if len(folders) < 2:
        raise ValueError("Name at least two different fits: bayesgrass compare DIR DIR...")
    fits = {str(folder): bg.load(saved_fit(folder)) for folder in folders}
    with library():
        findings = {name: fit.findings() for name, fit in fits.items()}
        parts = {"evidence": _evidence(fits), "leave_one_out": _left_out(fits)}
    if all(part["fits"] is None for part in parts.values()):
        reasons = " ".join(text for part in parts.values() for text in part["not_compared"])
        raise ValueError(f"These fits cannot be compared. {reasons}")
    keys = ("n_components", "found", "headline", "distrust")
    described = {name: {key: one[key] for key in keys} for name, one in findings.items()}
    if as_json:
        say_json({"fits": described, **parts})
        return

    for name, one in described.items():
        say(f"{name}: {one['headline']}")
    headings = ["Evidence", "Predictions of each row from the others"]
    for heading, part, shown in zip(headings, parts.values(), [_odds, _errors], strict=True):
        if part["fits"] is None:
            say_list(heading, part["not_compared"])
        else:
            table = pd.DataFrame({name: shown(row) for name, row in part["fits"].items()})
            say_table(heading, table.T.rename_axis("fit"))
            for sentence in [part["verdict"], *part["not_compared"]]:
                say(sentence, indent="  - ")
    doubts = [f"{name}: {text}" for name, one in described.items() for text in one["distrust"]]
    say_list("Take care", map(in_flags, doubts))


def _compared(
    names: list[str],
    obstacle: Callable[[str, str], str | None],
    compare: Callable[[list[str]], tuple[pd.DataFrame, str]],
) -> dict[str, Any]:
    """Compare the largest group of fits that can be, and say what keeps the others out."""
    obstacles = [{other: obstacle(name, other) for other in names} for name in names]
    fewest = min(obstacles, key=lambda found: sum(map(bool, found.values())))
    group = [name for name in names if not fewest[name]]
    reasons = list(dict.fromkeys(filter(None, fewest.values())))
    if len(group) < 2:
        return {"fits": None, "verdict": None, "not_compared": reasons}
    table, verdict = compare(group)
    rows = table.astype(object).where(np.isfinite(table), None).to_dict("index")
    return {"fits": rows, "verdict": verdict, "not_compared": reasons}


def _evidence(fits: Mapping[str, Any]) -> dict[str, Any]:
    def obstacle(first: str, second: str) -> str | None:
        try:
            bg.compare_evidence({first: fits[first], second: fits[second]})
        except ValueError as error:
            return str(error)
        return None

    def compare(names: list[str]) -> tuple[pd.DataFrame, str]:
        table = bg.compare_evidence({name: fits[name] for name in names})
        best, second = table.index[:2]
        lead, se = -table["difference"].iloc[1], table["difference_se"].iloc[1]
        if lead > SUPPORT and not lead < CLEAR * se:
            verdict = f"The evidence favours {best}."
        else:
            verdict = f"The evidence does not clearly separate {best} from {second}."
        return table[["log_evidence", "se", "difference", "probability"]], verdict

    return _compared(list(fits), obstacle, compare)


def _left_out(fits: Mapping[str, Any]) -> dict[str, Any]:
    """The errors on the rows that each fit is for: the target's labelled rows, if it has any."""
    rows = {name: list(by_domain(fit.leave_one_out()).values())[-1] for name, fit in fits.items()}
    classes = {name: getattr(fit, "classes_", None) for name, fit in fits.items()}

    def obstacle(first: str, second: str) -> str | None:
        if (classes[first] is None) != (classes[second] is None):
            reason = "one is a regression and the other a classification"
        elif len(rows[first]) != len(rows[second]):
            reason = f"they are of {len(rows[first]):,} and {len(rows[second]):,} rows"
        elif rows[first]["observed"].tolist() != rows[second]["observed"].tolist():
            reason = "the responses differ, or are in another order"
        else:
            return None
        return f"The predictions of {first!r} and {second!r} cannot be compared: {reason}."

    return _compared(list(fits), obstacle, lambda names: _ranked(names, rows, classes))


def _ranked(
    names: list[str], rows: Mapping[str, pd.DataFrame], classes: Mapping[str, Any]
) -> tuple[pd.DataFrame, str]:
    losses = pd.DataFrame({name: _losses(rows[name], classes[name]) for name in names})
    losses = losses[losses.mean().sort_values(kind="stable").index]
    excess = losses.sub(losses.iloc[:, 0], axis=0)
    table = pd.DataFrame([scores(rows[name], classes[name]) for name in losses], losses.columns)
    table = table.assign(difference=excess.mean(), difference_se=excess.sem())
    best, second = table.index[:2]
    if table["difference"].iloc[1] > CLEAR * table["difference_se"].iloc[1]:
        verdict = f"Over {len(losses):,} rows, {best} predicts best."
    else:
        verdict = f"Over {len(losses):,} rows, {best} does not clearly beat {second}."
    return table, verdict


def _losses(rows: pd.DataFrame, classes: np.ndarray | None) -> np.ndarray:
    """Each row's absolute error or log loss. Paired, they give a difference its error."""
    if classes is None:
        return (rows["observed"] - rows["predicted"]).abs().to_numpy()
    codes = pd.Index(classes).get_indexer(rows["observed"])
    probabilities = rows[[f"probability_{k}" for k in range(len(classes))]].to_numpy()
    return -np.log(probabilities[np.arange(len(rows)), codes].clip(1e-300))


def _odds(row: Mapping[str, Any]) -> dict[str, str]:
    se = "" if row["se"] is None else f" ± {row['se']:.2f}"
    return {
        "log evidence": f"{row['log_evidence']:.2f}{se}",
        "difference": f"{row['difference']:.2f}",
        "probability": f"{row['probability']:.3f}",
    }


def _errors(row: Mapping[str, Any]) -> dict[str, str]:
    se = "" if row["difference_se"] is None else f" ± {figures(row['difference_se'])}"
    excess = {"difference": f"+{figures(row['difference'])}{se}" if row["difference"] else "0"}
    if "mae" in row:
        coverage = {f"inside {NOMINAL:.0%} intervals": f"{row['coverage']:.0%}"}
        return {"mean absolute error": figures(row["mae"]), **excess, **coverage}
    return {"log loss": figures(row["log_loss"]), **excess, "accuracy": f"{row['accuracy']:.1%}"}
