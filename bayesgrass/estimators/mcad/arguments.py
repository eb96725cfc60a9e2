"""The constructor's arguments that both Bayesian estimators take: their checks and meaning."""

from typing import Any

from ...data import Domain
from ...modelling.design import same_columns
from ...modelling.sampler import Sampler
from ...modelling.steps.widths import WIDE_PRIORS
from ..inputs import check_components
from ..settings import check_choice, check_count, check_number
from .centres import as_list

MOST_COMPONENTS = 30
CENTRED_PRIORS = ("procrustean", "wrapped_normal")


class ArgumentsMixin:
    n_components: Any
    max_components: int | None
    likelihood: str
    prior: str
    prior_components: Any
    prior_sigma: float | None
    penalty: str | None
    penalty_sigma: float
    shared: Any
    covariates: Any
    standardize: bool
    max_features: Any
    estimate: str
    draws: int
    chains: int
    cores: int | None
    backend: str
    progressbar: bool
    random_state: Any

    def _check_settings(self, has_target: bool) -> None:
        check_choice(self.likelihood, "likelihood", ("auto", "inverse", "conditional", "published"))
        check_choice(self.prior, "prior", ("auto", "uniform", *WIDE_PRIORS, *CENTRED_PRIORS))
        check_choice(self.penalty, "penalty", (None, "mean", "covariance"))
        if self.shared not in ("auto", True, False):
            raise ValueError(f"shared must be 'auto', True or False; got {self.shared!r}.")
        if self.standardize not in (True, False):
            raise ValueError(f"standardize must be True or False; got {self.standardize!r}.")
        check_choice(self.backend, "backend", ("numpy", "jax"))
        check_choice(self.estimate, "estimate", ("mean", "mode"))
        check_count(self.draws, "draws", 1)
        check_count(self.chains, "chains", 1)
        check_number(self.penalty_sigma, "penalty_sigma", positive=True)
        if self.max_features not in ("auto", None):
            check_count(self.max_features, "max_features", 1)
        is_centred = self.prior_components is not None or self.prior_sigma
        if is_centred and self.prior not in CENTRED_PRIORS:
            raise ValueError(
                "prior_components and prior_sigma need a prior other than 'uniform', with a "
                "centre: 'procrustean' or 'wrapped_normal'."
            )
        if self.prior in WIDE_PRIORS and (conflict := self._against_wide_priors(self.prior)):
            raise ValueError(f"prior={self.prior!r} does not go with {conflict}.")
        if self.penalty and not has_target:
            raise ValueError("A penalty compares two domains: pass X_target and y_target.")

    def _against_wide_priors(self, prior: str) -> str:
        """The setting, if any, that rules out the sparse or the dense prior."""
        if self.likelihood in ("inverse", "published"):
            return f"likelihood={self.likelihood!r}, which needs more rows than columns"
        if self.max_features not in ("auto", None):
            return "max_features: it sees all the columns"
        if prior == "sparse" and self.backend == "jax":
            return "backend='jax': its sampler is in NumPy"
        if prior == "sparse" and self.estimate == "mode":
            return "estimate='mode': it has no density to maximise"
        return ""

    def _against_sampled_link(self) -> str:
        """The setting, if any, that models the columns and not the response."""
        return f"likelihood={self.likelihood!r}" * (self.likelihood in ("inverse", "published"))

    def _usual_most_components(self, domains: list[Domain]) -> int:
        raise NotImplementedError

    def _dimensions(self, domains: list[Domain]) -> tuple[int | None, int]:
        """The d that is asked for, if any, and the largest to try."""
        width = min(domain.p for domain in domains)
        why = "the number of features" if width <= MOST_COMPONENTS else "the limit"
        width = min(width, MOST_COMPONENTS)
        if not (isinstance(self.n_components, str) and self.n_components == "auto"):
            return check_components(self.n_components, width, why), width
        if self.prior_components is not None:
            return check_components(len(as_list(self.prior_components)[0]), width, why), width
        if self.max_components is None:
            return None, min(width, self._usual_most_components(domains))
        return None, min(width, check_count(self.max_components, "max_components", 1))

    def _sharing(self, domains: list[Domain]) -> list[bool]:
        """Whether the domains may have one frame, two, or either."""
        if len(domains) == 1 or self.shared != "auto":
            sharing = [len(domains) == 1 or bool(self.shared)]
        elif not same_columns(*domains):
            sharing = [False]
        elif self.prior == "sparse":
            sharing = [True]
        else:
            pair = self.prior_components is not None and len(as_list(self.prior_components))
            sharing = [pair == 1] if pair else [True, False]
        if not domains[-1].n and not sharing[0]:
            raise ValueError(
                "A target with a frame of its own needs labelled rows, and y_target has none. With "
                "the same columns use shared=True, or see CDE and GeodesicFlowKernel."
            )
        return sharing if domains[-1].n else [True]

    def _sampler(self) -> Sampler:
        run = {"draws": self.draws, "chains": self.chains, "cores": self.cores}
        return Sampler.seeded(self.random_state, self.progressbar, **run, backend=self.backend)
