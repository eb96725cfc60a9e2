"""Multinomial logistic regression on the coordinates."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from scipy.special import log_softmax

from ..design import Cases, Design
from ..draws import Draws
from ..laws import Classes, Law, Predictor
from ..spec import Likelihood, Spec
from .proportions import Proportions

if TYPE_CHECKING:
    import pymc as pm


@dataclass(frozen=True)
class Logistic(Likelihood):
    """The domains share the coefficients, and each has its own gain and class shares."""

    def add_terms(self, spec: Spec, design: Design, frames: list) -> None:
        from ...likelihoods.logistic import logistic_likelihood

        count = len(design.labelled)
        logistic_likelihood("data", frames[:count], design.domains[:count])

    def inputs(self, spec: Spec, design: Design, model: "pm.Model", draws: Draws) -> Draws:
        from ..describing import term_inputs

        return term_inputs(model, draws)["data"]

    def predictor(
        self, spec: Spec, design: Design, inputs: Draws, observed: bool = True
    ) -> Predictor:
        return Logits(inputs, design.labelled[-1])

    def without_direction(self) -> Likelihood:
        return Proportions()


class Logits(Predictor):
    def __init__(self, inputs: Draws, last_labelled: int) -> None:
        self.inputs, self.last_labelled = inputs, last_labelled

    def law(self, cases: Cases) -> Law:
        # A target with no labels borrows the source's rule.
        index = min(cases.domain, self.last_labelled)
        slopes, intercepts = (self.inputs[f"{key}_{index}"] for key in ("slopes", "intercepts"))
        return Classes(log_softmax(cases.X @ slopes + intercepts[:, None], axis=-1))
