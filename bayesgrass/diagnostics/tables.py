"""Tables of a posterior over subspaces: by feature, by loading and by direction."""

import textwrap
from html import escape

import numpy as np
import pandas as pd

from .convergence import Convergence, convergence_warnings
from .results import Result, interval, messages
from .subspace import SubspacePosterior, check_units
from .verdicts import BY_PRIOR, UNDETERMINED, caveats, direction_table, no_direction

_DECIMALS = ("display.float_format", "{:z.3f}".format)


class Summary(pd.DataFrame):
    """A DataFrame that shows, above its rows, what a reader must know before using them."""

    @property
    def _constructor(self) -> type["Summary"]:
        return Summary

    def __repr__(self) -> str:
        lines = [textwrap.fill(line, 100, subsequent_indent="  ") for line in self._remarks()]
        # A terminal would otherwise hide the middle columns, which hold the loadings.
        with pd.option_context(*_DECIMALS, "display.max_columns", 40):
            return "\n".join([*lines, super().__repr__()])

    def _repr_html_(self) -> str | None:
        with pd.option_context(*_DECIMALS, "display.html.use_mathjax", False):
            table = super()._repr_html_()
        remarks = "".join(f"<p>{escape(line)}</p>" for line in self._remarks())
        return table and f'<div class="tex2jax_ignore mathjax_ignore">{remarks}{table}</div>'

    def _remarks(self) -> list[str]:
        return [
            *filter(None, [self.attrs.get("verdict")]),
            *(f"Warning: {text}" for text in self.attrs.get("warnings", ())),
            *(f"Note: {text}" for text in self.attrs.get("notes", ())),
        ]


def summary(idata: Result, var_name: str | None = None, prob: float = 0.9) -> pd.DataFrame:
    """Each feature's part in the subspace, with intervals and convergence diagnostics.

    Printed, or shown in a notebook, the table also says whether any direction was found, which
    directions are undetermined, what went wrong in sampling, and what the intervals are
    conditional on.

    Parameters
    ----------
    idata : DataTree or fitted estimator
    var_name : str, optional
        The frame. It may be left out when there is only one, or one called ``eta``.
    prob : float
        The mass of the equal-tailed intervals.

    Returns
    -------
    DataFrame
        A row a feature, with the columns:

        - ``importance``, ``importance_low``, ``importance_high``: the feature's diagonal entry of
          QQᵀ, between 0 and 1. The importances sum to d.
        - ``prior_importance``: its prior mean, from the ``prior`` group, else the uniform prior's.
        - ``inclusion``, under a sparse prior: the probability that the feature has any part.
        - ``loading_1``, ``loading_1_low``, ``loading_1_high``, ...: see `aligned_loadings`.
        - ``r_hat``: the largest split R-hat of the importance and the loadings.
        - ``ess``: the effective sample size of the importance.
        - ``column``, if there are categories. Each level has a row, "column=level", with its own
          loadings. The importance and inclusion there are the whole column's.

        Its ``attrs`` hold ``found`` (bool), ``verdict``, ``warnings``, ``notes``, and the worst
        ``r_hat`` and ``ess`` of the subspace.

    Examples
    --------
    >>> from bayesgrass.diagnostics.example import example_result
    >>> table = summary(example_result())
    >>> table["importance"].round(1).to_dict()
    {'age': 0.6, 'dose': 0.4, 'noise': 0.0}
    >>> table.attrs["found"]
    True
    """
    posterior = SubspacePosterior(idata, var_name)
    return summary_table(posterior, prob, posterior.name)


def summary_table(posterior: SubspacePosterior, prob: float, subject: str) -> pd.DataFrame:
    """The table that `summary` documents. Its warnings call the frame `subject`."""
    directions = direction_table(posterior, prob)
    convergence = Convergence(posterior)
    blocks = [_summarize(posterior, rows, prob, convergence) for rows in posterior.blocks()]
    columns = {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}
    table, levels = Summary(columns, index=posterior.features), []
    if posterior.columns is not posterior.features:
        table["column"] = posterior.columns
        levels = [
            "Each level of a category has its own loadings, and its whole column's importance."
        ]

    r_hat, ess = convergence.overall()
    r_hat, ess = max(r_hat, table["r_hat"].max()), min(ess, table["ess"].min())
    nothing = no_direction(posterior, directions)
    statuses = "; ".join(f"direction {k} is {status}" for k, status in directions["status"].items())
    table.attrs = {
        "found": not nothing,
        "r_hat": float(r_hat),
        "ess": float(ess),
        "verdict": nothing or f"{statuses.capitalize()}. Intervals hold {100 * prob:g}%.",
        "warnings": [
            *messages(posterior.tree, "warnings"),
            *convergence_warnings(subject, r_hat, ess, posterior.shape[0]),
            *([] if nothing else direction_warnings(subject, directions)),
        ],
        "notes": [*messages(posterior.tree, "notes"), *caveats(posterior, directions), *levels],
    }
    return table


def aligned_loadings(
    idata: Result, var_name: str | None = None, prob: float = 0.9, *, units: str = "scaled"
) -> pd.DataFrame:
    """The features' weights in each direction, with intervals.

    Each draw is first turned to the basis nearest to `mean_subspace`. Where the draws show that
    the model ties a frame's basis to the first frame's, it is turned by that frame's rotation
    instead, so that direction k means the same in both.

    Parameters
    ----------
    idata : DataTree or fitted estimator
    var_name : str, optional
    prob : float
        The mass of the equal-tailed intervals.
    units : {"scaled", "original"}
        "original" divides by each column's scale, which gives weights per unit of the raw column.

    Returns
    -------
    DataFrame
        Indexed by direction and feature, with the posterior mean ``loading``, ``low``, ``high``
        and the direction's ``status``. An undetermined direction's loadings mean nothing.

    Examples
    --------
    >>> from bayesgrass.diagnostics.example import example_result
    >>> aligned_loadings(example_result()).loc[1, "loading"].round(1).abs().to_dict()
    {'age': 0.8, 'dose': 0.6, 'noise': 0.0}
    """
    posterior = SubspacePosterior(idata, var_name)
    scale = posterior.scale[:, None] if check_units(units) else 1.0
    status = direction_table(posterior, prob)["status"]
    blocks = [estimate(posterior.loadings(rows), prob) for rows in posterior.blocks()]
    values = np.concatenate(blocks, axis=1) / scale
    index = pd.MultiIndex.from_product([status.index, posterior.features])
    table = pd.DataFrame(values.T.reshape(-1, 3), index, ["loading", "low", "high"])
    return table.assign(status=np.repeat(status.to_numpy(), len(posterior.features)))


def direction_summary(
    idata: Result, var_name: str | None = None, prob: float = 0.9
) -> pd.DataFrame:
    """How well the data determine each direction of the mean subspace.

    Parameters
    ----------
    idata : DataTree or fitted estimator
    var_name : str, optional
    prob : float

    Returns
    -------
    DataFrame
        A row a direction, with the columns:

        - ``concentration``: the mean squared cosine of its angle to the draws' subspaces.
        - ``baseline``: what a direction left free by the data would have.
        - ``degrees``: the `prob` quantile of that angle.
        - ``status``: "well determined" from 90% of the way from the baseline to 1, "roughly
          determined" from 50%, else "undetermined". All are undetermined if the evidence does not
          favour having a direction. "set by the prior" marks one that is determined, but whose
          spread is more than half of what it is in the ``prior`` group.

    Examples
    --------
    >>> from bayesgrass.diagnostics.example import example_result
    >>> direction_summary(example_result()).loc[1, "status"]
    'well determined'
    """
    return direction_table(SubspacePosterior(idata, var_name), prob)


def direction_warnings(name: str, directions: pd.DataFrame) -> list[str]:
    """Sentences on the directions whose loadings must not be read as findings."""
    found = []
    for status, advice in [
        (UNDETERMINED, "undetermined: the data do not fix the loadings, so do not interpret them"),
        (BY_PRIOR, "set by the prior more than by the data"),
    ]:
        numbers = [str(k) for k in directions.index[directions["status"] == status]]
        if len(numbers) == 1:
            found.append(f"Direction {numbers[0]} of {name} is {advice}.")
        elif numbers:
            found.append(f"Directions {listed(numbers)} of {name} are {advice}.")
    return found


def listed(words: list[str]) -> str:
    """Words joined as in a sentence: "a, b and c"."""
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def estimate(draws: np.ndarray, prob: float) -> np.ndarray:
    """The mean and the interval's two ends, over the last axis and on a new first one."""
    return np.stack([draws.mean(axis=-1), *interval(draws, prob)])


def _summarize(
    posterior: SubspacePosterior, rows: np.ndarray, prob: float, convergence: Convergence
) -> dict[str, np.ndarray]:
    def described(name: str, draws: np.ndarray) -> dict[str, np.ndarray]:
        return dict(zip([name, f"{name}_low", f"{name}_high"], estimate(draws, prob), strict=True))

    loadings = posterior.loadings(rows)
    importance = np.sum(loadings**2, axis=1)
    plain = posterior.columns is posterior.features
    columns = described("importance", importance if plain else posterior.column_importances(rows))
    columns["prior_importance"] = posterior.by_column(posterior.prior_importance)[rows]
    if posterior.inclusion is not None:
        columns["inclusion"] = posterior.inclusion[rows]
    for k in range(posterior.d):
        columns |= described(f"loading_{k + 1}", loadings[:, k])
    if posterior.unseen:
        loadings = posterior.within.loadings(rows)
        importance = np.sum(loadings**2, axis=1)
    # Importance alone would miss chains that differ only in a loading's sign.
    worst = np.maximum(convergence.r_hat(importance), convergence.r_hat(loadings).max(axis=1))
    return columns | {"r_hat": worst, "ess": convergence.ess(importance)}
