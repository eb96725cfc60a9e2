"""A link whose coefficients are sampled, with any family: see ``likelihoods.series``."""

import math
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from ...likelihoods.blur import gap_moves
from ...likelihoods.families import Family, Law, Normal
from ...likelihoods.families.normal import FINEST
from ...likelihoods.pilot import Guess, pilot
from ...likelihoods.series import Link, LinkForm
from ...likelihoods.whitening import Whitening
from .. import laws
from ..choices import Choice
from ..columns import ColumnMap
from ..design import Cases, Design, RowData
from ..draws import Draws, stacked_draws
from ..spec import Likelihood, Spec
from .family_laws import predictive_law
from .polynomial import Polynomial

if TYPE_CHECKING:
    import pymc as pm

# Enough draws to tell whether the noise is at its floor.
CHECKED_DRAWS = 20
# A pilot interpolates fewer rows, and their posterior is only a few stages from the prior.
FEWEST_PILOT_ROWS = 16
# Past this, the cost of a step is all in the rows, and so in proportion to the particles.
MANY_ROWS = 2500
EXACT = Choice(
    "noise",
    "the least allowed",
    by=f"a floor of {FINEST:g} of the responses' spread",
    note=(
        "The response is an almost exact function of the columns, so the regions reflect a floor "
        "on the noise. Check that it was not left among them, or computed from them."
    ),
)


@dataclass(frozen=True, eq=False)
class Smooth(Likelihood):
    """The link is a Gaussian process, or with ``polynomial`` a polynomial of that part's degree.

    ``pilots`` keeps the guesses for each d, which are made when first needed. They fix the
    coordinates of the model's variables, so they are saved with its draws.
    """

    family: Family
    whitening: Whitening
    varying: bool = False
    polynomial: Polynomial | None = None
    pilots: dict[int, list[Guess]] = field(default_factory=dict)

    # A link that is nearly linear can ignore a direction at no cost, so the evidence is level past
    # the true d. Chance then gives a Bayes factor of 20 at most once in 20 times.
    further_support = math.log(20)

    def form(self, d: int) -> LinkForm:
        degree = None if self.polynomial is None else self.polynomial.degree_at(d)
        return LinkForm(self.family, d, self.varying, degree)

    def guesses(self, design: Design, d: int) -> list[Guess]:
        extras, X, y = design.extras(0), design.domains[0].X, design.responses(0)
        options = {"offset": log_exposure(extras), "weights": extras.weights}
        return self.pilot(design, X, self.form(d), y, known=self.pilots, **options)

    def pilot(
        self, design: Design, X: np.ndarray, form: LinkForm, y: np.ndarray, **options: Any
    ) -> list[Guess]:
        """`pilot`, kept within the design's focus if it has one."""
        if design.focus is None or design.focus.directions is None:
            return pilot(form, self.whitening, X, y, **options)
        narrow, lift = self.whitening.within(design.focus.directions)
        guesses = pilot(form, narrow, X, y, **options)
        return [replace(guess, basis=lift @ guess.basis) for guess in guesses]

    def most_directions(self, design: Design) -> int:
        return len(self.whitening.sds)

    def add_terms(self, spec: Spec, design: Design, frames: list) -> None:
        from ...likelihoods.conditional import response_fingerprint
        from ...likelihoods.smooth import Block, smooth_term

        domain, y, extras = design.domains[0], design.responses(0), design.extras(0)
        frame = frames[0] if frames else None
        block = Block(frame, self.whitening, domain.X, y, log_exposure(extras), extras.weights)
        if extras.missing is not None and self.form(spec.d).blurs:
            block = block._replace(gaps=design.maps[0].spread(extras.missing))
        guesses, fingerprint = self.guesses(design, spec.d), response_fingerprint([domain], [y])
        smooth_term("data", self.form(spec.d), [block], guesses, fingerprint)

    def sampler_options(self, spec: Spec, design: Design, draws: int) -> dict[str, Any]:
        rows = sum(one.n for one in design.domains)
        options = super().sampler_options(spec, design, draws)
        if rows > MANY_ROWS:
            options["particles"] = max(50, draws // 10)
        return options | {"start": "auto" if rows >= FEWEST_PILOT_ROWS else "prior"}

    def finished(
        self, spec: Spec, design: Design, tree: xr.DataTree, model: "pm.Model"
    ) -> tuple[Likelihood, list[Choice]]:
        if not isinstance(self.family, Normal) or self.family.floor > FINEST:
            return self, []
        inputs = self.inputs(spec, design, model, stacked_draws(tree, CHECKED_DRAWS))
        law = self.predictor(spec, design, inputs).family_law(design.cases(design.labelled[0]))
        return self, [EXACT] * bool(np.quantile(self.family.scale(law), 0.75) < 1.2 * FINEST)

    def inputs(self, spec: Spec, design: Design, model: "pm.Model", draws: Draws) -> Draws:
        from ..describing import term_inputs

        inputs = term_inputs(model, draws)["data"]
        basis = inputs.pop("basis_0")
        if spec.d:
            inputs["projection"] = self.whitening.projection(draws["eta"], basis)
        return {key: value for key, value in inputs.items() if value.size}

    def predictor(
        self, spec: Spec, design: Design, inputs: Draws, observed: bool = True
    ) -> "LinkPredictor":
        return LinkPredictor(self.form(spec.d), self.whitening.centre, inputs, design.maps)


class LinkPredictor(laws.Predictor):
    def __init__(
        self, form: LinkForm, centre: np.ndarray, inputs: Draws, maps: list[ColumnMap]
    ) -> None:
        self.form, self.centre, count = form, centre, len(inputs["signal"])
        self.maps, self.takes_gaps = maps, form.blurs
        self.link = Link(*(inputs.get(key, np.zeros((count, 0))) for key in Link._fields))
        self.projection = inputs.get("projection", np.zeros((count, len(centre), 0)))

    def family_law(self, cases: Cases) -> Law:
        scores = self.projection.mT @ (cases.X - self.centre).T
        moves, _ = gap_moves(self.gaps(cases), self.projection)
        return self.form.law(self.link, scores, log_exposure(cases.extras), moves=moves)

    def gaps(self, cases: Cases) -> np.ndarray | None:
        """The spread (vectors, columns, rows) of the missing cells, if the law takes any."""
        missing = cases.extras.missing
        if not self.takes_gaps or missing is None or not missing.any():
            return None
        return self.maps[cases.domain].spread(missing).transpose(1, 2, 0)

    def law(self, cases: Cases) -> laws.Law:
        return predictive_law(self.family_law(cases))

    def mean(self, cases: Cases) -> np.ndarray:
        law = self.law(cases)
        return law.mean() if self.form.family.has_mean else laws.Mixture(law).mean()[None]

    def left_out(self, cases: Cases, y: np.ndarray) -> tuple[laws.Law, np.ndarray]:
        law, weights = self.law(cases), cases.extras.weights
        return law, law.log_density(y) * (1.0 if weights is None else weights)


def log_exposure(extras: RowData) -> np.ndarray | None:
    return None if extras.exposure is None else np.log(extras.exposure)
