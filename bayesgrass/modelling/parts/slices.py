"""The columns given slices of a numeric response. It predicts by a link fitted afterwards."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import xarray as xr

from ...data import Domain, match_domains
from ..choices import Choice, step
from ..design import Design
from ..draws import Draws, best_draw, some_rows
from ..laws import Predictor
from ..spec import Likelihood, Spec
from .polynomial import Polynomial, PolynomialPredictor, link_inputs

if TYPE_CHECKING:
    import pymc as pm

MOST_LINK_ROWS = 20_000


@dataclass(frozen=True)
class Slices(Likelihood):
    """`rld_likelihood`, or equation 6.5 of Shaw (2014) if ``published``.

    ``link_scales`` are the hyperparameters of the link, which `finished` fits.
    """

    link: Polynomial
    published: bool = False
    link_scales: dict[str, np.ndarray] | None = None

    def add_terms(self, spec: Spec, design: Design, frames: list) -> None:
        from ...likelihoods.inverse import rld_likelihood
        from ...likelihoods.published import published_likelihood

        (published_likelihood if self.published else rld_likelihood)("data", frames, design.domains)

    def finished(
        self, spec: Spec, design: Design, tree: xr.DataTree, model: "pm.Model"
    ) -> tuple[Likelihood, list[Choice]]:
        """The link's hyperparameters at their mode, for the draw of the frames that fits best."""
        import pymc as pm
        import pytensor.tensor as pt

        from ...inference import find_map
        from ...likelihoods.conditional import conditional_term

        best, domains, degree = best_draw(tree), _link_domains(design), self.link.degree_at(spec.d)
        frames = [pt.constant(best[name]) for name in spec.frame_names(design)]
        adapt = not self.published and domains[-1].n > 0
        with pm.Model(model=None) as link:
            conditional_term("data", frames, domains, degree, adapt=adapt, remap=False)
            mode = find_map(starts=2)
        inputs = link_inputs(link, {name: value[None] for name, value in mode.items()})
        scales = {key: inputs[key] for key in ("scales", "noise", "location")}
        rows = sum(len(domain.y) for domain in domains)
        note = (
            "This likelihood models the columns and not the response, so predictions use a "
            f"polynomial link that was fitted afterwards, to {rows:,} rows."
        )
        record = step("link", f"a polynomial of degree {degree}", note)
        return replace(self, link_scales=scales), [record]

    def inputs(self, spec: Spec, design: Design, model: "pm.Model", draws: Draws) -> Draws:
        assert self.link_scales is not None
        frames = [draws[name] for name in spec.frame_names(design)]
        inputs = {k: np.repeat(v, len(frames[0]), axis=0) for k, v in self.link_scales.items()}
        maps = {f"map_{k}": np.pad(one, ((0, 0), (0, 1), (0, 0))) for k, one in enumerate(frames)}
        return inputs | maps

    def predictor(
        self, spec: Spec, design: Design, inputs: Draws, observed: bool = True
    ) -> Predictor:
        degree = self.link.degree_at(spec.d)
        return PolynomialPredictor(inputs, _link_domains(design), degree, observed)

    def without_direction(self) -> Likelihood:
        return self.link


def _link_domains(design: Design) -> list[Domain]:
    """The rows that the link is fitted to: all, or a fixed random subset of very many.

    The rows that are scored are the first of the same random order, so they are among these.
    """
    subsets = []
    for domain in design.domains:
        if domain.complete and domain.n <= MOST_LINK_ROWS:
            subsets.append(domain)
            continue
        rows = some_rows(len(domain.y), MOST_LINK_ROWS)
        subsets.append(Domain(domain.rows(rows), domain.y[rows], slices=domain.cuts))
    return match_domains(subsets)
