"""A spec, a design and draws, and the one predictive law that they give."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from .choices import Choice
from .design import Cases, Design
from .draws import PREDICTIVE_DRAWS, Draws, model_draws, row_blocks
from .laws import Mixture, Predictor
from .sampler import Sampler
from .spec import Spec
from .steps.reduction import new_coordinates

if TYPE_CHECKING:
    import pymc as pm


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
    ``held_out`` keeps the scores of domains that needed refits, which ``sampler`` runs. A loaded
    posterior has those scores, and no sampler.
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
        spec = self.spec.without_direction() if self.null else self.spec
        return spec.likelihood.predictor(spec, self.design, self.inputs)

    def predictor_from(self, most: int) -> Predictor:
        """The predictor of the tree's model, at up to ``most`` of its draws."""
        spec, draws = self.spec, model_draws(self.tree, most)
        inputs = spec.likelihood.inputs(spec, self.design, self.model, draws)
        return spec.likelihood.predictor(spec, self.design, inputs)

    def cases(self, rows: np.ndarray, index: int) -> Cases:
        """Rows in the user's columns, as new rows of a domain."""
        design = self.design
        return Cases(index, new_coordinates(rows, design.maps[index], design.domains[index]))

    def mean(self, cases: Cases) -> np.ndarray:
        """The predictive mean (n,), or the class probabilities (n, C)."""
        return self._by_block(cases, lambda some, _: self.predictor.mean(some).mean(axis=0))

    def interval(self, cases: Cases, prob: float) -> np.ndarray:
        return self._by_block(cases, lambda some, _: self._mixture(some).interval(prob))

    def log_density(self, cases: Cases, y: np.ndarray) -> np.ndarray:
        return self._by_block(cases, lambda some, rows: self._mixture(some).log_density(y[rows]))

    def _mixture(self, cases: Cases) -> Mixture:
        return Mixture(self.predictor.law(cases))

    def _by_block(self, cases: Cases, work: Callable[[Cases, slice], np.ndarray]) -> np.ndarray:
        blocks = row_blocks(len(cases.X), PREDICTIVE_DRAWS)
        return np.concatenate([work(cases.take(block), block) for block in blocks])

    def __getstate__(self) -> dict[str, Any]:
        """A PyMC model does not pickle. It and the predictor are rebuilt when next needed."""
        return {k: v for k, v in vars(self).items() if k != "predictor"} | {"_models": []}
