"""A sampled link for several domains, for groups of rows, or beside covariates."""

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import ndtri

from ...likelihoods.blur import gap_moves
from ...likelihoods.families import Law
from ...likelihoods.levels import Population, Rows, find_start, whitened_rows
from ...likelihoods.series import Link, LinkForm
from ...likelihoods.whitening import Whitening
from ..design import Cases, Design, RowData
from ..draws import Draws
from ..spec import Likelihood, Spec
from .smooth import LinkPredictor, Smooth, log_exposure

if TYPE_CHECKING:
    import pymc as pm


@dataclass(frozen=True, eq=False)
class Multilevel(Smooth):
    """See ``likelihoods.departures``. A target with a frame of its own has its own whitening.

    With two labelled domains only their difference can be learnt, so one stands for the
    population: the source, or else the larger.
    """

    target_whitening: Whitening | None = None

    def population(self, spec: Spec, design: Design) -> Population:
        """Of the design's domains and then, if there may be others, of a new one."""
        moving = np.ones(len(design.domains) + design.is_open, dtype=bool)
        if len(design.labelled) <= 2:
            sizes = [domain.n for domain in design.domains]
            moving[np.argmax(sizes) if design.is_open else 0] = False
        return Population(moving, spec.coupling.turns)

    def alone(self, design: Design, index: int) -> Likelihood:
        whitening = self._whitenings(index + 1)[index]
        return replace(self, whitening=whitening, pilots={}, target_whitening=None)

    def _whitenings(self, count: int) -> list[Whitening]:
        return [self.whitening, *[self.target_whitening or self.whitening] * (count - 1)]

    def _rows(self, design: Design) -> Rows:
        indices = range(len(design.domains))
        tables, sizes = [one.X for one in design.domains], [len(one.y) for one in design.domains]
        extras = RowData.joined([design.extras(index) for index in indices])
        y = np.concatenate([design.responses(index) for index in indices])
        offset, covariates = log_exposure(extras), extras.covariates
        return Rows(
            sizes,
            whitened_rows(self._whitenings(len(tables)), tables),
            y,
            np.ones(len(y)) if extras.weights is None else extras.weights,
            np.zeros(len(y)) if offset is None else offset,
            np.zeros((0, len(y))) if covariates is None else covariates.T,
            extras.groups,
        )

    def _gaps(self, design: Design) -> np.ndarray | None:
        """`Rows.gaps`."""
        masks = [design.extras(index).missing for index in range(len(design.domains))]
        if all(mask is None for mask in masks):
            return None
        whitenings, parts = self._whitenings(len(masks)), []
        rank = max(len(one.sds) for one in whitenings)
        for mask, domain, columns, own in zip(
            masks, design.domains, design.maps, whitenings, strict=True
        ):
            whole = np.zeros((len(domain.y), len(columns.centre)), bool)
            inside, beside = np.split(
                columns.spread(whole if mask is None else mask), [domain.p], -1
            )
            whitened = inside @ (own.axes.T / own.sds) @ np.eye(len(own.sds), rank)
            parts.append(np.dstack([whitened, beside]))
        count = max(part.shape[1] for part in parts)
        padded = [np.pad(part, ((0, 0), (0, count - part.shape[1]), (0, 0))) for part in parts]
        return np.concatenate(padded).transpose(1, 2, 0)

    def add_terms(self, spec: Spec, design: Design, frames: list) -> None:
        from ...likelihoods.conditional import response_fingerprint
        from ...likelihoods.multilevel import multilevel_term

        rows, form, population = (
            self._rows(design),
            self.form(spec.d),
            self.population(spec, design),
        )
        under_first = design.domains if self.target_whitening is None else design.domains[:1]
        X = np.vstack([domain.X for domain in under_first])
        pilot = partial(self.pilot, design, X)
        start = find_start(form, pilot, len(X), rows, population.moving, self.pilots)
        rows = rows._replace(gaps=self._gaps(design) if _blurs(form, design) else None)
        frames = list(dict.fromkeys(frames))
        fingerprint = response_fingerprint(design.domains, [rows.y])
        whitenings = self._whitenings(max(len(frames), 1))
        multilevel_term("data", form, frames, whitenings, rows, population, start, fingerprint)

    def inputs(self, spec: Spec, design: Design, model: "pm.Model", draws: Draws) -> Draws:
        from ..describing import term_inputs

        inputs = term_inputs(model, draws)["data"]
        bases = inputs.pop("bases")
        names = list(dict.fromkeys(spec.frame_names(design))) if spec.d else []
        for k, (name, whitening) in enumerate(zip(names, self._whitenings(2), strict=False)):
            basis = inputs.pop(f"basis_{k}")
            projection = whitening.projection(draws[name], basis)[:, None]
            if spec.coupling.turns:
                inputs["projection"] = projection[:, 0]
                projection = projection + whitening.axes.T / whitening.sds @ (
                    bases - basis[:, None]
                )
            inputs[f"projections_{k}"] = projection
        if "remoteness" in inputs and spec.d:
            inputs["related"] = _related(inputs, self.population(spec, design).moving, design)
        if "group_effects" in inputs:
            inputs["group_effects"] = _with_new_group(inputs, len(design.group_labels or []))
        return {key: value for key, value in inputs.items() if value.size}

    def predictor(
        self, spec: Spec, design: Design, inputs: Draws, observed: bool = True
    ) -> LinkPredictor:
        centres = [one.centre for one in self._whitenings(2)]
        return MultilevelPredictor(self.form(spec.d), centres, inputs, design)


def _blurs(form: LinkForm, design: Design) -> bool:
    """A covariate's gaps count with no direction too, or they would pass for evidence of one."""
    return form.blurs or (form.family.has_spread and bool(design.maps[0].covariates))


def _related(inputs: Draws, moving: np.ndarray, design: Design) -> np.ndarray:
    """At each draw, 1 for each domain that belongs with the others."""
    related = np.ones((len(inputs["remoteness"]), len(moving)))
    related[:, moving] = inputs["remoteness"] < 0.5
    for other in design.labelled if not moving.all() else []:
        # A domain that stands for the population is related if the other one is.
        related[:, ~moving] *= related[:, [other]]
    return related


def _with_new_group(inputs: Draws, count: int) -> np.ndarray:
    """The effects of ``count`` groups and then of a new one. Any with no row is new too."""
    effects, spread = inputs["group_effects"], inputs["group_spread"]
    draws, outputs, seen = effects.shape
    # Evenly spaced quantiles leave less Monte Carlo error than random draws.
    ranks = np.random.default_rng(0).permuted(np.tile(np.arange(draws), (outputs, 1)), axis=1)
    new = spread[:, None] * ndtri((ranks.T + 0.5) / draws)
    return np.concatenate([effects, np.repeat(new[..., None], count + 1 - seen, axis=2)], axis=2)


class MultilevelPredictor(LinkPredictor):
    def __init__(
        self, form: LinkForm, centres: list[np.ndarray], inputs: Draws, design: Design
    ) -> None:
        self.form, self.centres, self.inputs = form, centres, inputs
        self.maps, self.takes_gaps = design.maps, _blurs(form, design)
        self.design = design

    def spans(self, domain: int) -> np.ndarray:
        """These are the matrices that take a domain's centred rows to their scores."""
        if "projections_1" in self.inputs:
            return self.inputs[f"projections_{domain}"][:, 0]
        projections = self.inputs["projections_0"]
        return projections[:, domain if projections.shape[1] > 1 else 0]

    def family_law(self, cases: Cases) -> Law:
        inputs, k, extras = self.inputs, cases.domain, cases.extras
        none = np.zeros((len(inputs["signal"]), 0))
        spread = inputs["spread"][:, k] if "spread" in inputs else none
        link = Link(inputs["signal"][:, k], spread, inputs.get("shape", none))
        scores, spans = np.zeros((0, len(cases.X))), np.zeros((len(none), cases.X.shape[1], 0))
        if self.form.d:
            spans, centre = self.spans(k), self.centres[k if "projections_1" in inputs else 0]
            scores = spans.mT @ (cases.X - centre).T
        moves, shifts = gap_moves(self.gaps(cases), spans, inputs.get("covariates"))
        offset = np.zeros(len(cases.X)) if extras.exposure is None else np.log(extras.exposure)
        if "covariates" in inputs and extras.covariates is not None:
            offset = offset + inputs["covariates"] @ extras.covariates.T
        law = self.form.law(link, scores, offset, moves=moves, shifts=shifts)
        return self._with_groups(law, cases) if "group_effects" in inputs else law

    def _with_groups(self, law: Law, cases: Cases) -> Law:
        groups = np.full(len(cases.X), -1) if cases.extras.groups is None else cases.extras.groups
        effects = self.inputs["group_effects"][..., groups]
        if not self.form.family.has_spread:
            return law._replace(signal=law.signal + effects)
        # A new group's effect joins the noise: one value a draw would leave tight repeats ragged.
        seen = RowData.joined([self.design.extras(k) for k in self.design.labelled]).groups
        is_new = ~np.isin(groups, np.asarray(seen))
        blur = self.inputs["group_spread"][:, None] ** 2 * is_new
        blur = blur if law.blur is None else blur + law.blur
        return law._replace(signal=law.signal + effects * ~is_new, blur=blur)
