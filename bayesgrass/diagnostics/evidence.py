"""Log evidences with their Monte Carlo errors, and the comparison of models by them."""

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from ..inference.pooling import pooled
from .results import Result, as_tree, group

# The log Bayes factor that a direction must earn. Below a factor of 3, Kass and Raftery (1995)
# call the evidence not worth more than a bare mention.
SUPPORT = math.log(3)


class LogEvidence(NamedTuple):
    """A log marginal likelihood and its Monte Carlo standard error."""

    value: float
    se: float


def log_evidence(idata: Result) -> LogEvidence:
    """The log marginal likelihood of a model that `sample_smc` sampled.

    Parameters
    ----------
    idata : DataTree or fitted estimator
        If some of its chains have been selected, only those count.

    Returns
    -------
    LogEvidence
        With ``.value`` and its Monte Carlo error ``.se``.

    Raises
    ------
    ValueError
        If the sampler gave no evidence, or the model's normalising constant is not one.

    Examples
    --------
    >>> from bayesgrass.diagnostics.example import example_result
    >>> log_evidence(example_result(log_evidence=-12.5))
    LogEvidence(value=-12.5, se=0.1)
    """
    evidence = _evidence(idata, "This result")
    return LogEvidence(float(evidence["value"]), float(evidence["se"]))


def compare_evidence(
    models: Mapping[Any, Result],
    *,
    prior: Mapping[Any, float] | Sequence[float] | np.ndarray | None = None,
    null: Hashable | None = None,
) -> pd.DataFrame:
    """Compare models of the same data by their evidence.

    Parameters
    ----------
    models : dict
        Results of `sample_smc`, or fitted estimators, by name.
    prior : dict or sequence, optional
        The models' prior weights, by name or in order (the `null` model first). They need not sum
        to one. Equal by default.
    null : hashable, optional
        Add a row of this name for the model with no direction, whose evidence the results hold.

    Returns
    -------
    DataFrame
        A row a model, the most probable first: ``log_evidence``, its ``difference`` from the first
        row's, the ``prior`` and posterior ``probability``, and Monte Carlo errors ``se``,
        ``difference_se`` and ``probability_se``.

    Raises
    ------
    ValueError
        If the models score different data, or different things (x given y, and y given x), or if
        one of them has no evidence.

    Examples
    --------
    >>> from bayesgrass.diagnostics.example import example_result
    >>> one, two = example_result(log_evidence=-12.0), example_result(log_evidence=-10.0)
    >>> compare_evidence({"one": one, "two": two})["probability"].round(2).to_dict()
    {'two': 0.88, 'one': 0.12}
    """
    if not isinstance(models, Mapping) or not models:
        raise ValueError('models must be a dict of results by name, such as {"d=1": one, ...}.')
    groups = {name: _evidence(model, f"Model {name!r}") for name, model in models.items()}
    _check_comparable(groups)
    rows = {name: (float(one["value"]), float(one["se"])) for name, one in groups.items()}
    if null is not None:
        if null in rows:
            raise ValueError(f"The name {null!r} for the null model is taken by another model.")
        rows = {null: _null_evidence(list(groups.values()))} | rows

    value, se = np.array(list(rows.values())).T
    weights = _prior_weights(prior, list(rows))
    with np.errstate(divide="ignore"):
        score = value + np.log(weights)
    order = np.argsort(-score, kind="stable")
    best = order[0]
    # Simulated, because a linear approximation understates the error of a probability near 0 or 1.
    noise = np.random.default_rng(0).standard_normal((4000, len(rows)))
    table = pd.DataFrame(
        {
            "log_evidence": value,
            "se": se,
            "difference": value - value[best],
            "difference_se": np.where(np.arange(len(rows)) == best, 0, np.hypot(se, se[best])),
            "prior": weights,
            "probability": _normalized(score),
            "probability_se": _normalized(score + se * noise).std(axis=0),
        },
        index=pd.Index(list(rows), name="model", tupleize_cols=False),
    )
    return table.iloc[order]


def support(tree: xr.DataTree) -> LogEvidence | None:
    """The log Bayes factor against the model with no direction, where the result offers one."""
    evidence = _of_chains(tree)
    if evidence.attrs.get("refusal") or not np.isfinite(evidence.get("null", np.nan)):
        return None
    null = _null_evidence([evidence])
    difference = float(evidence["value"]) - null.value
    return LogEvidence(difference, math.hypot(float(evidence["se"]), null.se))


def _of_chains(tree: xr.DataTree) -> xr.Dataset:
    """The evidence group, pooled again if the user has selected some of the chains."""
    evidence = group(tree, "evidence")
    if "chains" not in evidence.attrs or evidence["log_evidence"].size == evidence.attrs["chains"]:
        return evidence
    value, se = pooled(evidence["log_evidence"].values, evidence["variance"].values)
    return evidence.assign(value=value, se=math.hypot(se, float(evidence["log_prior_mass_se"])))


def _evidence(result: Result, subject: str) -> xr.Dataset:
    evidence = _of_chains(as_tree(result))
    if "value" not in evidence:
        raise ValueError(
            f"{subject} has no evidence. Sample it with bg.sample_smc, or compare by az.compare."
        )
    if refusal := evidence.attrs.get("refusal"):
        raise ValueError(f"{subject} offers no evidence: {refusal}")
    if not np.isfinite(evidence["value"]):
        raise ValueError(f"{subject} has a log evidence that is not finite.")
    return evidence


def _check_comparable(groups: dict[Any, xr.Dataset]) -> None:
    (first, ours), *rest = ((name, evidence.attrs) for name, evidence in groups.items())
    for name, theirs in rest:
        if theirs.get("family") != ours.get("family"):
            raise ValueError(
                f"Models {first!r} and {name!r} cannot be compared: their likelihoods are of the "
                f"families {ours.get('family')!r} and {theirs.get('family')!r}, which score "
                "different things. Compare their predictions on held-out rows instead."
            )
        if theirs.get("data") != ours.get("data"):
            raise ValueError(
                f"Models {first!r} and {name!r} cannot be compared: they score different data. "
                "Fit both to the same rows and responses, scaled alike."
            )


def _null_evidence(groups: list[xr.Dataset]) -> LogEvidence:
    known = [evidence for evidence in groups if np.isfinite(evidence.get("null", np.nan))]
    if not known:
        raise ValueError("None of these results holds the evidence of the model with no direction.")
    return LogEvidence(float(known[0]["null"]), float(known[0].get("null_se", 0.0)))


def _prior_weights(prior: Any, names: list[Hashable]) -> np.ndarray:
    if prior is None:
        return np.full(len(names), 1 / len(names))
    if isinstance(prior, Mapping | pd.Series):
        if set(prior.keys()) != set(names):
            raise ValueError(f"prior must name the models {names}, not {list(prior.keys())}.")
        prior = [prior[name] for name in names]
    weights = np.asarray(prior, dtype=float)
    if weights.shape != (len(names),):
        raise ValueError(f"prior must hold one weight for each of the {len(names)} models.")
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.max() > 0):
        raise ValueError("prior must be finite, non-negative and not all zero.")
    return weights / weights.sum()


def _normalized(log_weights: np.ndarray) -> np.ndarray:
    weights = np.exp(log_weights - log_weights.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)
