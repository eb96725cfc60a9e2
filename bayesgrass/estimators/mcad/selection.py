"""Sampling the candidate models, and choosing among them by their evidence."""

import math
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import xarray as xr

from ...diagnostics import compare_evidence, log_evidence
from ...diagnostics.evidence import SUPPORT, LogEvidence
from ...inference.runners import cluster_client
from ...inference.smc import Sampling
from .setups import Setup


class Sampler:
    """Runs a fit's models. Each has a seed of its own, whatever else is run and in what order."""

    def __init__(self, random_state: Any, progressbar: bool, **options: Any) -> None:
        self.entropy = int(np.random.default_rng(random_state).integers(2**63))
        self.progressbar, self.options = progressbar, options
        # Side runs that two steps of the fit both need.
        self.kept: dict[Hashable, xr.DataTree] = {}

    def start(self, model: pm.Model, key: tuple[int, ...], **options: Any) -> Sampling:
        seed = np.random.SeedSequence(self.entropy, spawn_key=key)
        return Sampling(model, random_seed=seed, **self.options | options)

    def __call__(
        self, model: pm.Model, key: tuple[int, ...], title: str = "", **options: Any
    ) -> xr.DataTree:
        """Sample now. ``key`` is a few whole numbers that tell this model from the others."""
        return self.start(model, key, **options).result(progressbar=self.progressbar, title=title)


class Candidates:
    """One setup's models, by dimension. Each is sampled once, when it is first needed."""

    def __init__(
        self,
        setup: Setup,
        build: Callable[[Setup, int], pm.Model],
        sampler: Sampler,
        options: dict[str, Any],
    ) -> None:
        self.setup, self.build, self.sampler, self.options = setup, build, sampler, options
        self.models: dict[int, pm.Model] = {}
        self.running: dict[int, Sampling] = {}
        self.results: dict[int, xr.DataTree] = {}

    def model(self, d: int) -> pm.Model:
        if d not in self.models:
            self.models[d] = self.build(self.setup, d)
        return self.models[d]

    def start(self, d: int) -> None:
        if d not in self.running and d not in self.results:
            key = (int(self.setup.shared), d)
            self.running[d] = self.sampler.start(self.model(d), key, **self.options)

    def result(self, d: int) -> xr.DataTree:
        """The posterior. Its ``evidence`` group holds that of d = 0 too, where there is one."""
        if d not in self.results:
            self.start(d)
            run = self.running.pop(d)
            tree = run.result(progressbar=self.sampler.progressbar, title=f"d = {d}, ")
            self.results[d], evidence = tree, tree["evidence"]
            if self.setup.refusal:
                evidence.attrs["refusal"] = (
                    f"{evidence.attrs['refusal']} {self.setup.refusal}".strip()
                )
            if d and np.isnan(evidence["null"]) and not evidence.attrs["refusal"]:
                evidence["null"], evidence["null_se"] = map(xr.DataArray, self.evidence(0))
        return self.results[d]

    def evidence(self, d: int) -> LogEvidence:
        evidence = self.result(d)["evidence"]
        return LogEvidence(float(evidence["value"]), float(evidence["se"]))

    def choose_dimension(self, most: int) -> tuple[int, pd.DataFrame]:
        """The best d, which may be 0, and the table. Each direction must earn `SUPPORT`.

        The search stops at the first d that is no better, but always tries two directions, since
        an interaction may show in no single one.
        """
        ahead = 2 if self.sampler.options["cores"] is None and cluster_client() else 0
        tried = {1: self.result(1)}
        null = float(tried[1]["evidence"]["null"])
        scores = {0: null, 1: self.evidence(1).value - SUPPORT}
        try:
            for d in range(2, most + 1):
                for later in range(d, min(d + ahead, most + 1)):
                    self.start(later)
                # One direction too many is the slowest model to sample, and one chain often tells.
                options = self.options | {"chains": 1, "draws": 1}
                key = (int(self.setup.shared), d, 1)
                tried[d] = self.sampler(self.model(d), key, f"d = {d}, trial ", **options)
                value, se = log_evidence(tried[d])
                if value - SUPPORT * d + 3 * se + 0.5 > max(scores.values()):
                    tried[d] = self.result(d)
                scores[d] = log_evidence(tried[d]).value - SUPPORT * d
                if max(scores, key=scores.__getitem__) < d:
                    break
        finally:
            while self.running:
                self.running.popitem()[1].run.cancel()
        prior = {d: math.exp(-SUPPORT * d) for d in scores}
        table = compare_evidence(tried, prior=prior, null=0)
        return int(table.index[0]), table


def choose(
    options: list[Candidates], d: int | None, most: int
) -> tuple[Candidates, int, pd.DataFrame | None]:
    """The best setup and, if ``d`` is None, its best dimension and the table.

    The first setup is the simplest, and a later one must beat it by `SUPPORT`.
    """
    best, table = options[0], None
    chosen = d
    if chosen is None:
        chosen, table = best.choose_dimension(most)
    for rival in options[1:]:
        width = max(chosen, 1)
        rival.start(width)
        if best.evidence(width).value + SUPPORT < rival.evidence(width).value:
            best = rival
            if d is None:
                chosen, table = best.choose_dimension(most)
    return best, chosen, table
