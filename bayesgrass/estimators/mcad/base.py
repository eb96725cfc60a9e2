"""What the two Bayesian estimators share: the steps of a fit, and the fitted subspace."""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import xarray as xr
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ...data import Domain
from ...diagnostics.subspace import SubspacePosterior
from ..inputs import PREFIXES, TwoDomainTransformerMixin, check_components, fit_domains, new_rows
from ..settings import check_choice, check_count, check_number
from .centres import as_list, with_prior_centres
from .draws import best_draw
from .reporting import ReportingMixin
from .scaling import Scaling, reduce_domains, scale_domains
from .setups import Setup
from .storage import SavingMixin

if TYPE_CHECKING:
    import pymc as pm

    from .selection import Candidates, Sampler

MOST_COMPONENTS = 30
NULL_NOTE = (
    "The model with no direction won, and the predictions come from it. The one direction shown is "
    "only the best that noise offers."
)


class MCAD(
    ReportingMixin,
    SavingMixin,
    ClassNamePrefixFeaturesOutMixin,
    TwoDomainTransformerMixin,
    BaseEstimator,
):
    """Base class of `MCADRegressor` and `MCADClassifier`.

    A subclass defines `_setups`, `_add_likelihood`, `_finish` and `_simulate`, and sets
    ``transfer_`` in `_review` or `_finish`.
    """

    _kind: ClassVar[str]
    n_components: Any
    max_components: int | None
    likelihood: str
    prior: str
    prior_components: Any
    prior_sigma: float | None
    penalty: str | None
    penalty_sigma: float
    shared: Any
    standardize: bool
    max_features: Any
    estimate: str
    draws: int
    chains: int
    cores: int | None
    progressbar: bool
    random_state: Any

    def _setups(self, domains: list[Domain], d: int) -> list[Setup]:
        """The candidates, simplest first, whose evidences must compare. At most d is fitted."""
        raise NotImplementedError

    def _add_likelihood(self, setup: Setup, frames: list) -> None:
        """Add the data to the current model. No frames means the model with no direction."""
        raise NotImplementedError

    def _finish(self, candidates: "Candidates", sampler: "Sampler", null: bool) -> None:
        """Set what prediction needs, from d = 0 if ``null`` is set."""
        raise NotImplementedError

    def _simulate(
        self,
        draws: Mapping[str, np.ndarray],
        rows: list[np.ndarray],
        observed: bool,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """Responses (draws, rows) for some of each domain's rows, from draws of the variables."""
        raise NotImplementedError

    def _review(
        self, chosen: "Candidates", setups: list[Setup], sampler: "Sampler"
    ) -> Setup | None:
        """A setup to fit instead, if the chosen model's posterior speaks against that model."""
        return None

    def _sampler_options(self, setup: Setup) -> dict[str, Any]:
        return {"particles": max(100, self.draws // 4)}

    def _usual_most_components(self, domains: list[Domain]) -> int:
        return 10

    def fit(self, X: Any, y: Any, *, X_target: Any = None, y_target: Any = None) -> Self:
        """Sample the posterior.

        Parameters
        ----------
        X : array or DataFrame (n, p), in memory or on Dask
        y : array (n,)
        X_target, y_target : optional
            A second domain, whose columns may differ. A missing ``y_target`` value marks an
            unlabelled row.

        Returns
        -------
        self
        """
        earlier = dict(vars(self))
        try:
            self._fit(X, y, X_target, y_target)
        except BaseException:
            # A failed or interrupted fit must not leave half of two fits.
            self.__dict__ = earlier
            raise
        from ...inference.smc import warn_of

        warn_of(self.idata_)
        return self

    def _fit(self, X: Any, y: Any, X_target: Any, y_target: Any) -> None:
        self._check_settings(has_target=X_target is not None)
        slices, same = getattr(self, "slices", None), self.shared not in ("auto", False)
        domains = fit_domains(
            self, X, y, X_target, y_target, kind=self._kind, slices=slices, same_columns=same
        )
        asked, most = self._dimensions(domains)
        setups = self._setups(domains, asked or most)
        most = min(most, *(domain.p for setup in setups for domain in setup.domains))
        if asked is not None:
            check_components(asked, min(one.p for one in setups[0].domains), "the columns kept")

        from ...inference.pointwise import add_log_likelihood
        from ...inference.results import add_messages
        from ...inference.runners import one_blas_thread
        from .building import describe
        from .selection import Candidates, Sampler, choose

        run = {"draws": self.draws, "chains": self.chains, "cores": self.cores}
        sampler = Sampler(self.random_state, self.progressbar, **run)

        def candidates(setup: Setup) -> Candidates:
            return Candidates(setup, self._build, sampler, self._sampler_options(setup))

        def best_of(rivals: list[Setup]) -> tuple[Candidates, int]:
            # The choices are made on the plain model, since the options may leave no evidence.
            best, d, self.dimensions_ = choose([candidates(one) for one in rivals], asked, most)
            self.n_components_ = max(d, 1)
            setup = self._with_options(best.setup)
            return best if setup is best.setup else candidates(setup), d

        with one_blas_thread():
            chosen, d = best_of(setups)
            if (instead := self._review(chosen, setups, sampler)) is not None:
                chosen, d = best_of([instead])
            self._setup = setup = chosen.setup
            self.idata_ = chosen.result(self.n_components_)
            self.model_ = chosen.model(self.n_components_)
            name = getattr(y, "name", None)
            self.response_name_ = name if isinstance(name, str) and not hasattr(y, "dask") else None
            add_log_likelihood(self.idata_, self.model_)
            describe(self.idata_, self.model_, setup, [domain.columns for domain in domains])
            self._finish(chosen, sampler, null=d == 0)
            self._set_components()
        notes = [*setup.notes, *([NULL_NOTE] if d == 0 else [])]
        if self.dimensions_ is not None and d == most < min(one.p for one in setup.domains):
            notes.append(f"The search for the dimension stopped at {most}: see max_components.")
        add_messages(self.idata_, "notes", notes)

    def _check_settings(self, has_target: bool) -> None:
        check_choice(self.likelihood, "likelihood", ("auto", "inverse", "conditional", "published"))
        check_choice(self.prior, "prior", ("uniform", "procrustean", "wrapped_normal"))
        check_choice(self.penalty, "penalty", (None, "mean", "covariance"))
        if self.shared not in ("auto", True, False):
            raise ValueError(f"shared must be 'auto', True or False; got {self.shared!r}.")
        if self.standardize not in (True, False):
            raise ValueError(f"standardize must be True or False; got {self.standardize!r}.")
        check_choice(self.estimate, "estimate", ("mean", "mode"))
        check_count(self.draws, "draws", 1)
        check_count(self.chains, "chains", 1)
        check_number(self.penalty_sigma, "penalty_sigma", positive=True)
        if self.max_features not in ("auto", None):
            check_count(self.max_features, "max_features", 1)
        if self.prior == "uniform" and (self.prior_components is not None or self.prior_sigma):
            raise ValueError("prior_components and prior_sigma need a prior other than 'uniform'.")
        if self.penalty and not has_target:
            raise ValueError("A penalty compares two domains: pass X_target and y_target.")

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
        source, target = domains[0], domains[-1]
        named_apart = source.columns and target.columns and source.columns != target.columns
        if len(domains) == 1 or self.shared != "auto":
            return [len(domains) == 1 or bool(self.shared)]
        if source.p != target.p or named_apart:
            return [False]
        pair = self.prior_components is not None and len(as_list(self.prior_components))
        return [pair == 1] if pair else [True, False]

    def _scaled(self, domains: list[Domain], pooled: bool) -> tuple[list[Domain], list[Scaling]]:
        return scale_domains(domains, standardize=self.standardize, pooled=pooled)

    def _reduced(
        self, domains: list[Domain], scalings: list[Scaling], d: int, pooled: bool
    ) -> tuple[list[Domain], list[Scaling], tuple[str, ...]]:
        """The reduced domains, their scalings, and the notes that say so."""
        most = self.max_features if self.max_features in ("auto", None) else int(self.max_features)
        domains, scalings = reduce_domains(domains, scalings, d, pooled=pooled, most=most)
        owners = ["The"] if pooled or len(domains) == 1 else ["The source's", "The target's"]
        pairs = zip(owners, scalings, strict=False)
        notes = tuple(scaling.note(owner) for owner, scaling in pairs if scaling.basis is not None)
        return domains, scalings, notes

    def _with_options(self, setup: Setup) -> Setup:
        """The setup with the prior, penalty and likelihood that were asked for."""
        if self.likelihood == "published":
            setup = setup._replace(likelihood="published")
        if self.penalty:
            setup = setup._replace(penalty=self.penalty, penalty_sigma=self.penalty_sigma)
        if self.prior != "uniform":
            setup = setup._replace(prior=self.prior, prior_sigma=self.prior_sigma)
            setup = with_prior_centres(setup, self.n_components_, self.prior_components)
        return setup

    def _build(self, setup: Setup, d: int) -> "pm.Model":
        from .building import build_model

        return build_model(setup, d, self._add_likelihood)

    def _set_components(self) -> None:
        names = self.frame_names_
        frames = {name: SubspacePosterior(self.idata_, name).mean for name in set(names)}
        if self.estimate == "mode":
            frames = self.posterior_mode()
        for prefix, name, scaling in zip(PREFIXES, names, self._setup.scalings, strict=False):
            setattr(self, f"{prefix}components_", scaling.directions(frames[name]).T)
        self._frames = [frames[name] for name in names]

    @cached_property
    def model_(self) -> "pm.Model":
        """The PyMC model that was sampled."""
        check_is_fitted(self)
        return self._build(self._setup, self.n_components_)

    @property
    def domains_(self) -> list[Domain]:
        """The centred, scaled domains that the model saw."""
        return self._setup.domains

    @property
    def shared_(self) -> bool:
        """Whether one frame serves all the domains."""
        return self._setup.shared

    @property
    def frame_names_(self) -> list[str]:
        """Each domain's variable in ``idata_``."""
        return self._setup.frame_names

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    def transform(self, X: Any, *, domain: str | None = None) -> np.ndarray:
        """The rows' coordinates (n, d) on the fitted frame, from the centred, scaled columns.

        ``domain`` is "source" or "target". By default it is the target, if the fit had one.
        """
        rows, which = new_rows(self, X, domain)
        return self._setup.scalings[which].coordinates(rows) @ self._frames[which]

    def _new_coordinates(self, X: Any, domain: str | None) -> tuple[np.ndarray, int]:
        rows, which = new_rows(self, X, domain)
        return self._setup.scalings[which].new_coordinates(rows, self.domains_[which]), which

    def posterior_mode(self) -> dict[str, np.ndarray]:
        """Each variable of ``model_`` at the posterior mode, sought from the best draw."""
        from ...inference import find_map

        check_is_fitted(self)
        return find_map(start=best_draw(self.idata_), model=self.model_)

    def sample_posterior_predictive(self, *, random_state: Any = None) -> xr.DataTree:
        """A copy of ``idata_`` with responses drawn for the labelled rows, for ArviZ's checks."""
        from .checks import with_posterior_predictive

        check_is_fitted(self)
        return with_posterior_predictive(self, np.random.default_rng(random_state))

    def sample_prior_predictive(self, draws: int = 500, *, random_state: Any = None) -> xr.DataTree:
        """Draws from the prior, with the responses that each gives for the labelled rows."""
        from .checks import prior_predictive

        check_is_fitted(self)
        return prior_predictive(
            self, check_count(draws, "draws", 1), np.random.default_rng(random_state)
        )

    def __getstate__(self) -> dict[str, Any]:
        """A PyMC model does not pickle, and is rebuilt when it is next needed."""
        return {key: value for key, value in super().__getstate__().items() if key != "model_"}

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "idata_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
