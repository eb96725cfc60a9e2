"""A numeric response that is a polynomial of the coordinates, with normal, constant noise."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ...data import Domain
from ...likelihoods.link import UNTIED, link_from
from ..design import Cases, Design
from ..draws import Draws
from ..laws import Law, Predictor, StudentT
from ..spec import Likelihood, Spec

if TYPE_CHECKING:
    import pymc as pm


@dataclass(frozen=True)
class Polynomial(Likelihood):
    """The coefficients and the noise are integrated out. ``degree=None`` lets d set the degree."""

    degree: int | None = None

    def degree_at(self, d: int) -> int:
        if d == 0:
            return 0
        return self.degree or {1: 5, 2: 4, 3: 3}.get(d, 2 if d <= 10 else 1)

    def add_terms(self, spec: Spec, design: Design, frames: list) -> None:
        from ...likelihoods.adaptation import Units, on_one_footing
        from ...likelihoods.conditional import conditional_term, untied_terms

        degree, domains = self.degree_at(spec.d), design.domains
        if not spec.coupling.tied:
            untied_terms("data", frames, domains, degree)
            return
        units = [Units(one.centre, one.scale) for one in design.maps]
        whole = all(one.basis is None for one in design.maps)
        footing = units if whole and on_one_footing(units, domains) else None
        conditional_term("data", frames, domains, degree, adapt=domains[-1].n > 0, footing=footing)

    def inputs(self, spec: Spec, design: Design, model: "pm.Model", draws: Draws) -> Draws:
        return link_inputs(model, draws)

    def predictor(
        self, spec: Spec, design: Design, inputs: Draws, observed: bool = True
    ) -> Predictor:
        return PolynomialPredictor(inputs, design.domains, self.degree_at(spec.d), observed)


class PolynomialPredictor(Predictor):
    def __init__(self, inputs: Draws, domains: list[Domain], degree: int, observed: bool) -> None:
        # Untied domains have a link each, in which they come first.
        if f"{UNTIED}noise" in inputs:
            own = {k.removeprefix(UNTIED): v for k, v in inputs.items() if k.startswith(UNTIED)}
            pairs = zip((inputs, own), domains, strict=True)
            self.links = [(link_from(part, [one], degree, observed), 0) for part, one in pairs]
        else:
            link = link_from(inputs, domains, degree, observed)
            self.links = [(link, index) for index in range(len(domains))]

    def law(self, cases: Cases) -> Law:
        link, index = self.links[cases.domain]
        return StudentT(*link.predictive(index, cases.X))

    def mean(self, cases: Cases) -> np.ndarray:
        link, index = self.links[cases.domain]
        return link.expected(index, cases.X)

    def left_out(self, cases: Cases, y: np.ndarray) -> tuple[Law, np.ndarray]:
        link, index = self.links[cases.domain]
        law = StudentT(*link.left_out(index, cases.X, y))
        return law, law.log_density(y)

    def simulate(self, cases: list[Cases], rng: np.random.Generator) -> list[np.ndarray]:
        drawn = {link: link.draw(rng) for link in dict(self.links)}
        owners = [self.links[one.domain] for one in cases]
        return [
            link.responses(index, one.X, *drawn[link], rng)
            for (link, index), one in zip(owners, cases, strict=True)
        ]


def link_inputs(model: "pm.Model", draws: Draws) -> Draws:
    """The inputs of a model's polynomial terms, at draws of its free variables."""
    from ..describing import term_inputs

    terms = term_inputs(model, draws)
    return {
        start + key: value
        for start in ("", UNTIED)
        for key, value in terms.get(f"{start}data", {}).items()
    }
