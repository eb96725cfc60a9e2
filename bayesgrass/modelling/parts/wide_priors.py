"""The priors that see every column of wide data."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ..columns import all_rows
from ..design import Design
from ..spec import Prior, Spec
from ..steps.screening import POWER_SD, spectrum

if TYPE_CHECKING:
    import pymc as pm


@dataclass(frozen=True)
class SparsePrior(Prior):
    """Each column is on or exactly off, and the frame is uniform on those that are on."""

    def frame(self, name: str, dims: tuple[str, str], design: Design, index: int) -> Any:
        import pymc as pm

        from ...distributions.selected import Selected

        frame = Selected(name, free=np.ptp(_labelled_rows(design), axis=0) > 1e-13, dims=dims)
        pm.Deterministic(f"{name}_on", abs(frame).sum(axis=-1) > 0, dims=dims[:1])
        return frame

    def sampling(self, model: "pm.Model", spec: Spec, design: Design, **options: Any) -> Any:
        from ...inference.sparse import SparseSampling

        if not spec.d:
            return super().sampling(model, spec, design, **options)
        settings = {key: options[key] for key in ("draws", "chains", "random_seed")}
        if design.focus is not None and design.focus.directions is not None:
            settings["guess"] = design.focus.directions.argmax(axis=0)
        return SparseSampling(model, _labelled_rows(design), **settings)


@dataclass(frozen=True)
class DensePrior(Prior):
    """An angular Gaussian whose covariance is a learnt power of the columns' own, plus a floor.

    The design's columns are all the rows' principal components, and ``variances`` holds each
    frame's. A power of 0 is the uniform prior, a positive one favours the leading components as
    their regression does, and a negative one suits spectra. ``{name}_variances`` is relative to
    the dimensions in which no row varies.
    """

    variances: list[np.ndarray]

    @classmethod
    def of(cls, design: Design, shared: bool) -> "DensePrior":
        rows = [all_rows(domain) for domain in design.domains]
        return cls([np.mean(x**2, axis=0) for x in ([np.vstack(rows)] if shared else rows)])

    def frame(self, name: str, dims: tuple[str, str], design: Design, index: int) -> Any:
        import pymc as pm

        from ...distributions.angular import FirmAngularGaussian

        power = pm.Normal(f"{name}_power", 0.0, POWER_SD)
        logs = power * np.log(spectrum(self.variances[index]))
        variances = pm.Deterministic(f"{name}_variances", pm.math.exp(logs), dims=dims[:1])
        return FirmAngularGaussian(name, variances, dims=dims)

    def sampling(self, model: "pm.Model", spec: Spec, design: Design, **options: Any) -> Any:
        from ...likelihoods.terms import add_guesses

        focus = design.focus
        if spec.d and focus is not None:
            # The joint mode either interpolates the rows or ignores them, so none is sought.
            add_guesses(model, {"eta_power": np.array([focus.power])}, held=["eta_power"])
            if focus.directions is not None:
                frame = np.linalg.qr(focus.directions[:, : spec.d]).Q
                add_guesses(model, {"eta": frame[None]}, held=["eta"])
        return super().sampling(model, spec, design, **{"start": "auto"} | options)

    def only(self, index: int) -> "DensePrior":
        return DensePrior([self.variances[min(index, len(self.variances) - 1)]])


def _labelled_rows(design: Design) -> np.ndarray:
    return np.vstack([design.domains[index].X for index in design.labelled])
