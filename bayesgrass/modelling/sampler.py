"""Runs the models of one fit."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import xarray as xr

from .design import Design
from .spec import Spec

if TYPE_CHECKING:
    import pymc as pm


class Sampler(NamedTuple):
    """Each model has a seed of its own, whatever else is run and in what order.

    ``options`` are those of `sample_smc` that the user set. ``kept`` holds side runs that two
    steps of the fit both need.
    """

    entropy: int
    progressbar: bool
    options: dict[str, Any]
    kept: dict[tuple, xr.DataTree]

    @classmethod
    def seeded(cls, random_state: Any, progressbar: bool, **options: Any) -> "Sampler":
        entropy = int(np.random.default_rng(random_state).integers(2**63))
        return cls(entropy, progressbar, options, {})

    def apart(self, index: int, **options: Any) -> "Sampler":
        """A sampler with other seeds, for a side fit that runs the same keys."""
        entropy = int(np.random.default_rng([self.entropy, index]).integers(2**63))
        return Sampler(entropy, self.progressbar, self.options | options, {})

    def start(
        self, model: "pm.Model", spec: Spec, design: Design, key: tuple[int, ...], **options: Any
    ) -> Any:
        """A run that is ready. ``key`` is a few whole numbers that tell it from the others."""
        own = spec.likelihood.sampler_options(spec, design, self.options["draws"])
        seed = np.random.SeedSequence(self.entropy, spawn_key=key)
        settings = self.options | own | options
        return spec.prior.sampling(model, spec, design, random_seed=seed, **settings)

    def run(
        self,
        model: "pm.Model",
        spec: Spec,
        design: Design,
        key: tuple[int, ...],
        title: str,
        **options: Any,
    ) -> xr.DataTree:
        """Sample now."""
        run = self.start(model, spec, design, key, **options)
        return run.result(progressbar=self.progressbar, title=f"{title}, ")
