"""How good and how well calibrated a fit's leave-one-out predictions are."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import bdtr, entr

# The mass of the intervals in a fit's leave-one-out table.
NOMINAL = 0.9
# Predictions are called too sure when they miss by this much, and chance would rarely do that.
TOLERANCE, RARELY = 0.05, 0.01
# With fewer rows, losing to a constant prediction says little.
FEWEST_ROWS = 20
# A gain in total log probability that noise rarely reaches.
CLEAR_GAIN = 4.0
# Importance sampling is unreliable for a row above this Pareto k. A few such rows do no harm.
MOST_PARETO_K, MOST_ROUGH = 0.7, 0.2


def by_domain(table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Check a table of predictions, and split it by domain."""
    needed = ["lower", "upper"] if "pit" in table else ["predicted", "probability_0"]
    missing = [name for name in ["observed", *needed] if name not in table]
    if missing or table.empty:
        problem = f"lacks the columns {missing}" if missing else "has no rows"
        raise ValueError(f"The table {problem}: pass one like that of fit.leave_one_out().")
    if "domain" not in table:
        return {"source": table}
    return {str(name): rows for name, rows in table.groupby("domain", sort=False, observed=True)}


def coverage(rows: pd.DataFrame) -> float:
    """The share of responses inside their intervals."""
    return float(rows["observed"].between(rows["lower"], rows["upper"]).mean())


def hits(rows: pd.DataFrame) -> np.ndarray:
    """Whether each row's predicted class is right."""
    return rows["observed"].to_numpy() == rows["predicted"].to_numpy()


def confidence(rows: pd.DataFrame) -> np.ndarray:
    """The probability of each row's predicted class."""
    return rows.filter(regex=r"^probability_\d+$").to_numpy().max(axis=1)


def scores(rows: pd.DataFrame, classes: Sequence[Any] | None) -> dict[str, float]:
    """One domain's errors and calibration, beside those of a constant prediction."""
    n, observed = len(rows), rows["observed"].to_numpy()
    if classes is None:
        # Leaving a row out of the mean stretches its residual by n / (n - 1).
        constant = np.abs(observed - observed.mean()).mean() * n / (n - 1) if n > 1 else math.nan
        return {
            "rows": n,
            "mae": float(np.abs(observed - rows["predicted"].to_numpy()).mean()),
            "constant_mae": float(constant),
            "coverage": coverage(rows),
        }
    codes = pd.Index(classes).get_indexer(observed)
    probabilities = rows[[f"probability_{k}" for k in range(len(classes))]].to_numpy()
    shares = np.bincount(codes) / n
    return {
        "rows": n,
        "accuracy": float(hits(rows).mean()),
        "constant_accuracy": float(shares.max()),
        "confidence": float(confidence(rows).mean()),
        "log_loss": float(-np.log(probabilities[np.arange(n), codes].clip(1e-300)).mean()),
        "constant_log_loss": float(entr(shares).sum()),
    }


def score_sentence(score: dict[str, float], rows: str) -> str:
    """The scores in words. `rows` names what was predicted, such as "target rows"."""
    opening = f"Predicting each of {score['rows']:,} {rows} from the others"
    if "accuracy" in score:
        return (
            f"{opening} gets {score['accuracy']:.0%} right (the commonest class holds "
            f"{score['constant_accuracy']:.0%}), at a mean confidence of {score['confidence']:.0%}."
        )
    constant = f" (a constant gives {figures(score['constant_mae'])})"
    return (
        f"{opening} gives a mean absolute error of {figures(score['mae'])}{constant}, and "
        f"{NOMINAL:.0%} intervals that hold {score['coverage']:.0%} of the responses."
    )


def score_warnings(score: dict[str, float], rows: str, found: bool) -> list[str]:
    """Sentences on predictions that are too sure of themselves, or of no use."""
    n, classes = int(score["rows"]), "accuracy" in score
    stated, met = (
        (score["confidence"], score["accuracy"]) if classes else (NOMINAL, score["coverage"])
    )
    warnings = []
    if met < stated - TOLERANCE and bdtr(round(met * n), n, min(stated, 1.0)) < RARELY:
        detail = (
            f"they claim {stated:.0%} on average and are right {met:.0%} of the time"
            if classes
            else f"their {stated:.0%} intervals hold only {met:.0%} of the responses"
        )
        warnings.append(f"The predictions for left-out {rows} are too sure: {detail}.")
    loss = "log_loss" if classes else "mae"
    worse = score[loss] >= score[f"constant_{loss}"]
    if classes:
        worse = worse and score["accuracy"] <= score["constant_accuracy"]
    if found and worse and n >= FEWEST_ROWS:
        warnings.append(f"The predictions for left-out {rows} are no better than a constant.")
    return warnings


def range_warnings(table: pd.DataFrame, rows: str) -> list[str]:
    """A sentence, if the intervals hold overall but not in some third of the predictions."""
    if (
        "lower" not in table
        or coverage(table) < NOMINAL - TOLERANCE
        or len(table) < 3 * FEWEST_ROWS
    ):
        return []
    order = np.argsort(table["predicted"].to_numpy(), kind="stable")
    thirds = [table.iloc[part] for part in np.array_split(order, 3)]
    worst = min(range(3), key=lambda k: coverage(thirds[k]))
    met, n = coverage(thirds[worst]), len(thirds[worst])
    if met >= NOMINAL - TOLERANCE or bdtr(round(met * n), n, NOMINAL) >= RARELY / 3:
        return []
    part = ("lowest", "middle", "highest")[worst]
    return [
        f"The {NOMINAL:.0%} intervals for left-out {rows} hold overall, but only {met:.0%} of the "
        f"responses in the {part} third of the predictions."
    ]


def beats_chance(score: dict[str, float]) -> bool:
    """Whether the left-out predictions gain clearly on a constant, in log probability."""
    if "log_loss" in score:
        gain = score["constant_log_loss"] - score["log_loss"]
    else:  # as for Laplace errors, each at its own scale
        gain = math.log(max(score["constant_mae"], 1e-300) / max(score["mae"], 1e-300))
    return score["rows"] * gain > CLEAR_GAIN


def roughness_warnings(table: pd.DataFrame, rows: str) -> list[str]:
    """A sentence, if many rows sway the posterior too much to be left out by reweighting."""
    rough = int((table["pareto_k"] > MOST_PARETO_K).sum()) if "pareto_k" in table else 0
    if rough <= MOST_ROUGH * len(table):
        return []
    return [
        f"The leave-one-out figures are approximate and may flatter the fit: {rough:,} of the "
        f"{len(table):,} {rows} each sway it strongly. Check it on held-out rows."
    ]


def figures(value: float) -> str:
    """A number to three significant figures, with no exponent unless it is extreme."""
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{value:#.3g}".rstrip(".")
