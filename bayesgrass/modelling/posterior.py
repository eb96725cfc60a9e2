"""A spec, a design and draws, and the one predictive law that they give."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from ..diagnostics.subspace import SubspacePosterior
from .averaging import COPIES, THINNING, Averaged
from .choices import Choice
from .design import Cases, Design, RowData
from .draws import PREDICTIVE_DRAWS, Draws, model_draws, row_blocks
from .laws import Mixture, Predictor, Shifted
from .sampler import Sampler
from .spec import Spec
from .steps.reduction import new_coordinates

if TYPE_CHECKING:
    import pymc as pm

# The input (draws or 1, domains, classes) that is added to the log probabilities.
CLASS_SHIFTS = "class_shifts"


class Transfer(NamedTuple):
    """Whether the source and the target are tied.

    Attributes
    ----------
    probability : float
        The posterior probability, from even odds, that the domains are tied.
    strength : float
        From 0 to 1: how much of the source's structure carries over.
    helped : bool
        Whether the odds of a tie are at least 3 to 1.
    """

    probability: float
    strength: float
    helped: bool

    def __repr__(self) -> str:
        figures = f"probability={self.probability:.3g}, strength={self.strength:.2g}"
        return f"Transfer({figures}, helped={self.helped})"


@dataclass(frozen=True, eq=False)
class Posterior:
    """``tree`` holds draws of the model of ``spec`` and ``design``.

    ``inputs`` is what the predictor needs from them. If ``null``, the model with no direction won:
    it is the one that predicts, and ``tree`` only shows the best single direction.
    ``held_out`` and ``gains`` keep, by domain, the scores that took further runs of ``sampler``. A
    fit of format 1 has no sampler.
    """

    spec: Spec
    design: Design
    tree: xr.DataTree
    inputs: Draws
    null: bool = False
    dimensions: pd.DataFrame | None = None
    transfer: Transfer | None = None
    choices: tuple[Choice, ...] = ()
    held_out: dict[int, pd.DataFrame] = field(default_factory=dict)
    gains: dict[int, tuple[float, float]] = field(default_factory=dict)
    sampler: Sampler | None = None
    _models: list["pm.Model"] = field(default_factory=list, repr=False)

    @property
    def model(self) -> "pm.Model":
        if not self._models:
            self.keep_model(self.spec.model(self.design))
        return self._models[0]

    def keep_model(self, model: "pm.Model") -> None:
        self._models.append(model)

    def noting(self, *choices: Choice) -> "Posterior":
        """The posterior with more choices on record, and their notes in its tree."""
        from ..inference.results import add_messages

        add_messages(self.tree, "notes", [choice.note for choice in choices if choice.note])
        return replace(self, choices=(*self.choices, *choices))

    @cached_property
    def predictor(self) -> Predictor:
        return self._predictor_at(self.inputs)

    def _predictor_at(self, inputs: Draws) -> Predictor:
        spec = self.spec.without_direction() if self.null else self.spec
        predictor = spec.likelihood.predictor(spec, self.design, inputs)
        return Shifted(predictor, inputs[CLASS_SHIFTS]) if CLASS_SHIFTS in inputs else predictor

    def predictor_from(self, most: int) -> Predictor:
        """The predictor of the tree's model, at up to ``most`` of its draws."""
        spec, draws = self.spec, model_draws(self.tree, most)
        inputs = spec.likelihood.inputs(spec, self.design, self.model, draws)
        return spec.likelihood.predictor(spec, self.design, inputs)

    def cases(self, rows: np.ndarray, index: int, extras: RowData | None = None) -> Cases:
        """Rows in the user's columns, as new rows of a domain."""
        columns, domain = self.design.maps[index], self.design.domains[index]
        extras = (extras or RowData())._replace(covariates=columns.covariate_values(rows))
        return Cases(index, new_coordinates(rows, columns, domain), extras)

    def mean(self, cases: Cases) -> np.ndarray:
        """The predictive mean (n,), or the class probabilities (n, C)."""
        return self._by_block(cases, lambda one, some, _: one.mean(some).mean(axis=0))

    def interval(self, cases: Cases, prob: float) -> np.ndarray:
        return self._by_block(cases, lambda one, some, _: Mixture(one.law(some)).interval(prob))

    def log_density(self, cases: Cases, y: np.ndarray) -> np.ndarray:
        return self._by_block(
            cases, lambda one, some, at: Mixture(one.law(some)).log_density(y[at])
        )

    def _by_block(
        self, cases: Cases, work: Callable[[Predictor, Cases, np.ndarray], np.ndarray]
    ) -> np.ndarray:
        """``work`` on blocks of the rows, each with the predictor that it needs."""
        averaged = np.zeros(len(cases.X), bool)
        if cases.extras.missing is not None and not self.predictor.takes_gaps:
            averaged = cases.extras.missing.any(axis=1)
        order, parts = np.argsort(averaged, kind="stable"), []
        for rows, gaps in zip(np.split(order, [np.sum(~averaged)]), (False, True), strict=True):
            for block in row_blocks(len(rows), PREDICTIVE_DRAWS * (COPIES if gaps else 1)):
                predictor = self._averaged if gaps else self.predictor
                parts.append(work(predictor, cases.take(rows[block]), rows[block]))
        return np.concatenate(parts)[np.argsort(order)]

    def thinned(self, step: int) -> Predictor:
        """The predictor at every so many of its draws."""
        return self._predictor_at({name: values[::step] for name, values in self.inputs.items()})

    @cached_property
    def _averaged(self) -> Predictor:
        """The copies of a row make up for fewer draws."""
        frames = [SubspacePosterior(self.tree, k).mean for k in self.spec.frame_names(self.design)]
        return Averaged(self.thinned(THINNING), self.design.maps, frames)

    def __getstate__(self) -> dict[str, Any]:
        """A PyMC model does not pickle. It and the predictor are rebuilt when next needed."""
        kept = {k: v for k, v in vars(self).items() if k not in ("predictor", "_averaged")}
        return kept | {"_models": []}
