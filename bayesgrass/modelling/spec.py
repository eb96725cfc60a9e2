"""A model as its parts: a dimension, a prior, a likelihood and a coupling of the domains."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import xarray as xr

from ..diagnostics.evidence import SUPPORT
from .choices import Choice
from .design import Design
from .draws import Draws
from .laws import Predictor

if TYPE_CHECKING:
    import pymc as pm
    from pytensor.tensor import TensorVariable

FRAME_NAMES = ("eta", "gamma")
FEATURE_DIMS = ("feature", "target_feature")


class Prior:
    """A law for each free frame. ``refusal`` says why the fit has no evidence, if it has none."""

    refusal: str = ""
    is_uniform = False

    def frame(self, name: str, dims: tuple[str, str], design: Design, index: int) -> Any:
        """Add the frame of the domain at ``index`` to the current model."""
        raise NotImplementedError

    def only(self, index: int) -> "Prior":
        """The prior of one domain's frame, for a model of that domain alone."""
        return self

    def sampling(self, model: "pm.Model", spec: "Spec", design: Design, **options: Any) -> Any:
        """A run of the model that is ready, like `Sampling`. A prior may have moves of its own."""
        from ..inference.smc import Sampling

        return Sampling(model, **options)


class Coupling:
    """How the domains' frames are related. With ``tied`` their responses have a law in common.

    With ``turns`` the likelihood lets each domain's frame depart from the shared one.
    """

    shared: bool
    tied: bool = True
    turns = False

    def frame_names(self, count: int) -> list[str]:
        """The posterior variable that describes each of ``count`` domains."""
        return [FRAME_NAMES[0 if self.shared else index] for index in range(count)]

    def frames(self, prior: Prior, design: Design) -> list["TensorVariable"]:
        """Add the frames to the current model, and give each domain's."""
        import pymc as pm

        names, frames = self.frame_names(len(design.domains)), {}
        for index, name in enumerate(dict.fromkeys(names)):
            domain, reduced = design.domains[index], design.maps[index].basis is not None
            dim = "reduced_" * reduced + FEATURE_DIMS[index]
            pm.modelcontext(None).add_coord(dim, domain.columns or range(domain.p))
            frames[name] = prior.frame(name, (dim, "component"), design, index)
        return [frames[name] for name in names]


class Likelihood:
    """The law of the data, given the frames.

    Each direction after the first must raise the log evidence by ``further_support``.
    """

    further_support = SUPPORT

    def add_terms(self, spec: "Spec", design: Design, frames: list["TensorVariable"]) -> None:
        """Add the data to the current model. At d = 0 there are no frames."""
        raise NotImplementedError

    def finished(
        self, spec: "Spec", design: Design, tree: xr.DataTree, model: "pm.Model"
    ) -> tuple["Likelihood", list[Choice]]:
        """The likelihood after any step that it needs between sampling and predicting."""
        return self, []

    def inputs(self, spec: "Spec", design: Design, model: "pm.Model", draws: Draws) -> Draws:
        """What `predictor` needs, from draws (n, ...) of the model's variables. It is saved."""
        return draws

    def predictor(
        self, spec: "Spec", design: Design, inputs: Draws, observed: bool = True
    ) -> Predictor:
        """In NumPy alone. Unless ``observed``, what is integrated out follows its prior."""
        raise NotImplementedError

    def most_directions(self, design: Design) -> int:
        """The largest d that it can take."""
        return min(domain.p for domain in design.domains)

    def without_direction(self) -> "Likelihood":
        """The likelihood that predicts at d = 0."""
        return self

    def alone(self, design: Design, index: int) -> "Likelihood":
        """The likelihood of the domain at ``index`` with no other."""
        return self

    def prepared(self, design: Design) -> Design:
        """The design after any step that reads its responses, which a refit must do again."""
        return design

    def sampler_options(self, spec: "Spec", design: Design, draws: int) -> dict[str, Any]:
        return {"particles": max(100, draws // 4)}


class Penalty(NamedTuple):
    """`mean_penalty` or `covariance_penalty`, between two domains."""

    kind: str
    sigma: float


@dataclass(frozen=True)
class Spec:
    """Everything that defines a model but its data."""

    d: int
    prior: Prior
    likelihood: Likelihood
    coupling: Coupling
    penalty: Penalty | None = None

    def model(self, design: Design) -> "pm.Model":
        import pymc as pm

        from ..likelihoods.penalties import covariance_penalty, mean_penalty

        with pm.Model(model=None) as model:
            frames = []
            if self.d:
                model.add_coord("component", range(1, self.d + 1))
                frames = self.coupling.frames(self.prior, design)
            self.likelihood.add_terms(self, design, frames)
            if self.penalty and self.d:
                penalty = mean_penalty if self.penalty.kind == "mean" else covariance_penalty
                penalty("penalty", frames, design.domains, self.penalty.sigma)
        return model

    def frame_names(self, design: Design) -> list[str]:
        return self.coupling.frame_names(len(design.domains))

    def without_direction(self) -> "Spec":
        return replace(self, d=0, likelihood=self.likelihood.without_direction())


class Candidate(NamedTuple):
    """A model that might be fitted, and the choices that led to it. `select` sets its d."""

    spec: Spec
    design: Design
    choices: tuple[Choice, ...] = ()

    def with_parts(self, *choices: Choice, **parts: Any) -> "Candidate":
        return Candidate(replace(self.spec, **parts), self.design, (*self.choices, *choices))
