"""Sampling the candidate models, and choosing among them by their evidence."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pymc as pm
import xarray as xr

from ..diagnostics import compare_evidence, log_evidence
from ..diagnostics.evidence import SUPPORT, LogEvidence
from ..inference.pointwise import add_log_likelihood
from ..inference.results import add_messages
from ..inference.runners import cluster_client
from .choices import Choice
from .describing import describe
from .design import Design
from .draws import PREDICTIVE_DRAWS, stacked_draws
from .posterior import Posterior
from .sampler import Sampler
from .spec import Candidate, Spec

NULL_NOTE = (
    "The model with no direction won, and the predictions come from it. The one direction shown is "
    "only the best that noise offers."
)
ROUGH_NULL = (
    "The log evidence of the model with no direction is uncertain by more than 1, and so is the "
    "verdict on whether there is one. Raise draws."
)


class Runs:
    """One candidate's models, by dimension. Each is sampled once, when it is first needed."""

    def __init__(self, candidate: Candidate, sampler: Sampler) -> None:
        self.candidate, self.design, self.sampler = candidate, candidate.design, sampler
        self.models: dict[int, pm.Model] = {}
        self.running: dict[int, Any] = {}
        self.results: dict[int, xr.DataTree] = {}

    def spec(self, d: int) -> Spec:
        spec = self.candidate.spec
        return replace(spec, d=d) if d else spec.without_direction()

    def model(self, d: int) -> pm.Model:
        if d not in self.models:
            self.models[d] = self.spec(d).model(self.design)
        return self.models[d]

    def arguments(self, d: int, *key: int) -> tuple[pm.Model, Spec, Design, tuple[int, ...]]:
        spec = self.spec(d)
        return self.model(d), spec, self.design, (int(spec.coupling.shared), d, *key)

    def start(self, d: int) -> None:
        if d not in self.running and d not in self.results:
            self.running[d] = self.sampler.start(*self.arguments(d))

    def result(self, d: int) -> xr.DataTree:
        """The posterior. Its ``evidence`` group holds that of d = 0 too, where there is one."""
        if d not in self.results:
            self.start(d)
            run = self.running.pop(d)
            tree = run.result(progressbar=self.sampler.progressbar, title=f"d = {d}, ")
            self.results[d], evidence = tree, tree["evidence"]
            refusals = evidence.attrs["refusal"], self.candidate.spec.prior.refusal
            evidence.attrs["refusal"] = " ".join(refusals).strip()
            if d and np.isnan(evidence["null"]) and not evidence.attrs["refusal"]:
                evidence["null"], evidence["null_se"] = map(xr.DataArray, self.evidence(0))
                add_messages(tree, "warnings", [ROUGH_NULL] * (self.evidence(0).se > 1))
        return self.results[d]

    def evidence(self, d: int) -> LogEvidence:
        evidence = self.result(d)["evidence"]
        return LogEvidence(float(evidence["value"]), float(evidence["se"]))

    def dimensions(self, most: int) -> pd.DataFrame:
        """The table of d from 0 upwards, the best first. Each direction must earn its prior cost.

        The search stops at the first d that is no better, but always tries two directions, since
        an interaction may show in no single one.
        """
        ahead = 2 if self.sampler.options["cores"] is None and cluster_client() else 0
        tried = {1: self.result(1)}
        try:
            for d in range(2, most + 1):
                for later in range(d, min(d + ahead, most + 1)):
                    self.start(later)
                # One chain is often enough to show that a model wins or loses.
                trial = self.arguments(d, 1)
                tried[d] = self.sampler.run(*trial, f"d = {d}, trial", chains=1, draws=1)
                if self._best(tried) < d:
                    break
            while (best := self._best(tried)) and tried[best] is not self.results.get(best):
                tried[best] = self.result(best)
        finally:
            while self.running:
                self.running.popitem()[1].run.cancel()
        prior = {d: math.exp(-self._cost(d)) for d in (0, *tried)}
        return compare_evidence(tried, prior=prior, null=0)

    def _cost(self, d: int) -> float:
        """The log prior odds of no direction against d."""
        return SUPPORT + (d - 1) * self.candidate.spec.likelihood.further_support if d else 0.0

    def _best(self, tried: dict[int, xr.DataTree]) -> int:
        """The best d so far. Trials that leave it in doubt are replaced by full runs."""
        while True:
            scores, margins = {0: float(tried[1]["evidence"]["null"])}, {0: 0.0}
            for d, tree in tried.items():
                value, se = log_evidence(tree)
                scores[d] = value - self._cost(d)
                margins[d] = 0.0 if tree is self.results.get(d) else 3 * se + 0.5
            best = max(scores, key=scores.__getitem__)
            close = [d for d in scores if scores[d] + margins[d] >= scores[best] - margins[best]]
            if len(close) < 2 or not (trials := [d for d in close if margins[d]]):
                return best
            tried[trials[0]] = self.result(trials[0])


class Selection(NamedTuple):
    """The winner's runs, its d, which may be 0, and the table that chose d, if it was chosen."""

    runs: Runs
    d: int
    dimensions: pd.DataFrame | None
    choices: tuple[Choice, ...]
    shown: int = 1

    @property
    def candidate(self) -> Candidate:
        return self.runs.candidate

    @property
    def width(self) -> int:
        """The number of directions to show, which is never 0."""
        return self.d or self.shown

    def sampling(self, candidate: Candidate) -> "Selection":
        """The same choices, with another model to sample at that d."""
        if candidate is self.candidate:
            return self
        return self._replace(runs=Runs(candidate, self.runs.sampler))

    def posterior(self) -> Posterior:
        runs, null = self.runs, self.d == 0
        spec, design = runs.spec(self.width), runs.design
        tree, model = runs.result(self.width), runs.model(self.width)
        add_log_likelihood(tree, model)
        describe(tree, model, design)
        likelihood, steps = spec.likelihood.finished(spec, design, tree, model)
        spec = replace(spec, likelihood=likelihood)

        predicting, source = (runs.spec(0), runs.model(0)) if null else (spec, model)
        draws = stacked_draws(runs.result(self.d), PREDICTIVE_DRAWS) if source.free_RVs else {}
        inputs = predicting.likelihood.inputs(predicting, design, source, draws)
        posterior = Posterior(
            spec, design, tree, inputs, null, self.dimensions, sampler=runs.sampler
        )
        posterior.keep_model(model)
        return posterior.noting(*self.candidate.choices, *self.choices, *steps)


def select(
    candidates: dict[str, Candidate], sampler: Sampler, d: int | None, most: int
) -> Selection:
    """The best of the named candidates and, if ``d`` is None, its best dimension up to ``most``.

    The first candidate is the simplest, and a later one must beat it by `SUPPORT`.
    """
    runs = {name: Runs(candidate, sampler) for name, candidate in candidates.items()}
    limits = [one.spec.likelihood.most_directions(one.design) for one in candidates.values()]
    most = min(most, *limits)
    (best, *rivals), choices = runs, []

    def dimension(name: str) -> tuple[int, pd.DataFrame | None]:
        table = runs[name].dimensions(most) if d is None else None
        return (d or 0, None) if table is None else (int(table.index[0]), table)

    chosen, table = dimension(best)
    for rival in rivals:
        width, among = max(chosen, 1), f"{best}; {rival}"
        runs[rival].start(width)
        gain = runs[rival].evidence(width).value - runs[best].evidence(width).value
        if gain > SUPPORT:
            best, (chosen, table) = rival, dimension(rival)
        by = f"a log Bayes factor of {gain:.1f} for {rival}, which needs {SUPPORT:.1f}"
        choices.append(Choice("model", best, among, by))
    if table is not None:
        cut_short = chosen == most < min(limits)
        choices.append(_dimension_record(table, cut_short))
    return Selection(runs[best], chosen, table, tuple(choices))


def _dimension_record(table: pd.DataFrame, cut_short: bool) -> Choice:
    d = int(table.index[0])
    note = NULL_NOTE if d == 0 else ""
    if cut_short:
        note = f"The search for the dimension stopped at {d}: see max_components."
    by = f"the evidence: a posterior probability of {table['probability'].iloc[0]:.2f}"
    return Choice("n_components", str(d), f"0 to {table.index.max()}", by, note=note)
