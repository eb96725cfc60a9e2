"""What the two Bayesian estimators share: arguments in, a posterior out."""

import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd
import xarray as xr
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ...data import Domain
from ...diagnostics.fits import DOMAINS
from ...diagnostics.subspace import SubspacePosterior
from ...modelling.choices import Choice, choices_table
from ...modelling.design import Cases, Design, Focus, RowData, raw_design, same_columns
from ...modelling.draws import best_draw
from ...modelling.posterior import Posterior
from ...modelling.sampler import Sampler
from ...modelling.saving.fits import write_fit
from ...modelling.saving.record import ESTIMATORS, SavedFit
from ...modelling.spec import Candidate, Penalty
from ...modelling.steps.reduction import reduce_design
from ...modelling.steps.widths import WIDE_PRIORS, choose_prior, wide_design, with_wide_prior
from ...modelling.validation import leave_one_out
from ..inputs import PREFIXES, TwoDomainTransformerMixin, check_components, fit_domains
from ..settings import check_choice, check_count, check_number
from .centres import as_list, with_centred_prior
from .reporting import ReportingMixin
from .tables import Table, is_reordered, new_table, read_tables, table_records

if TYPE_CHECKING:
    import pymc as pm

    from ...modelling.selection import Selection

MOST_COMPONENTS = 30
CENTRED_PRIORS = ("procrustean", "wrapped_normal")


class Search(NamedTuple):
    """How to choose: ``d`` if it was asked for, the ``most`` to try, and the sampler to use."""

    d: int | None
    most: int
    sampler: Sampler

    @property
    def widest(self) -> int:
        return self.d or self.most


class MCAD(
    ReportingMixin, ClassNamePrefixFeaturesOutMixin, TwoDomainTransformerMixin, BaseEstimator
):
    """Base class of `MCADRegressor` and `MCADClassifier`, which define `_posterior_of`."""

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

    def _posterior_of(self, data: Design, search: Search) -> Posterior:
        """Make the candidates for data in the user's columns, `_select` one, and take any steps."""
        raise NotImplementedError

    def _usual_most_components(self, domains: list[Domain]) -> int:
        raise NotImplementedError

    def fit(self, X: Any, y: Any, *, X_target: Any = None, y_target: Any = None) -> Self:
        """Sample the posterior.

        Parameters
        ----------
        X : array or table (n, p)
            A pandas, polars or pyarrow table may hold categories, text, booleans and missing
            cells. A Dask collection must hold finite numbers.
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
        tables = read_tables(X, X_target, same)
        rows = [*(table.rows for table in tables), None]
        domains = fit_domains(
            self,
            rows[0],
            y,
            rows[1],
            y_target,
            kind=self._kind,
            slices=slices,
            same_columns=same,
            checked=True,
        )
        self._target_reordered |= is_reordered(X, X_target)
        checked = [text for table in tables for text in table.warnings]
        run = {"draws": self.draws, "chains": self.chains, "cores": self.cores}
        sampler = Sampler.seeded(self.random_state, self.progressbar, **run)
        search = Search(*self._dimensions(domains), sampler)

        from ...inference.results import add_messages
        from ...inference.runners import one_blas_thread

        with one_blas_thread():
            maps = list(map(Table.completed, tables, domains))
            data = raw_design(list(DOMAINS[: len(domains)]), domains, maps)
            if any(table.missing is not None for table in tables):
                gaps = map(Table.labelled_gaps, tables, (y, y_target))
                data = replace(data, row_data=[RowData(missing=one) for one in gaps])
            data, records = self._focused(data, search.widest)
            posterior = self._posterior_of(data, search)
            self._posterior = posterior.noting(*records, *table_records(tables))
            self.idata_ = self._posterior.tree
            add_messages(self.idata_, "warnings", checked)
            if self.estimate == "mode":
                frames = self.posterior_mode()
            else:
                frames = {k: SubspacePosterior(self.idata_, k).mean for k in set(self.frame_names_)}
        name = getattr(y, "name", None)
        name = name if isinstance(name, str) and not hasattr(y, "dask") else None
        self._adopt(self._posterior, [frames[one] for one in self.frame_names_], name, {})

    def _adopt(
        self, posterior: Posterior, frames: list, response_name: str | None, extras: dict[str, Any]
    ) -> None:
        """Set the fitted attributes. ``extras`` is plain data that others keep with the fit."""
        self._posterior, self._frames, self._extras = posterior, frames, extras
        self.idata_, self.n_components_ = posterior.tree, posterior.spec.d
        self.dimensions_, self.transfer_ = posterior.dimensions, posterior.transfer
        self.choices_, self.response_name_ = choices_table(posterior.choices), response_name
        for prefix, columns, frame in zip(PREFIXES, posterior.design.maps, frames, strict=False):
            setattr(self, f"{prefix}components_", columns.directions(frame).T)
            encoding = columns.reading.encoding
            setattr(self, f"{prefix}n_features_in_", encoding.width)
            if encoding.names is not None:
                setattr(self, f"{prefix}feature_names_in_", np.array(encoding.names, dtype=object))

    @property
    def inclusion_(self) -> np.ndarray:
        """Under the sparse prior, each column's probability (n_features_in_,) of having a part."""
        check_is_fitted(self)
        chances = SubspacePosterior(self.idata_).inclusion
        if chances is None:
            raise AttributeError("inclusion_ needs the sparse prior: fit with prior='sparse'.")
        whole = np.zeros(self._posterior.design.maps[0].reading.encoding.width)
        whole[list(self._posterior.design.maps[0].reading.encoding.owners)] = chances
        return whole

    def _check_settings(self, has_target: bool) -> None:
        check_choice(self.likelihood, "likelihood", ("auto", "inverse", "conditional", "published"))
        check_choice(self.prior, "prior", ("auto", "uniform", *WIDE_PRIORS, *CENTRED_PRIORS))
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
        if prior == "sparse" and self.estimate == "mode":
            return "estimate='mode': it has no density to maximise"
        return ""

    def _automatic_priors(self, domain: Domain) -> tuple[str, ...]:
        """Those that "auto" may take for one wide domain."""
        raise NotImplementedError

    def _focused(self, data: Design, d: int) -> tuple[Design, list[Choice]]:
        """The data, marked for the sparse or the dense prior if one is asked for or chosen."""
        prior, records, first = self.prior, [], data.domains[0]
        if prior == self.max_features == "auto" and len(data.domains) == 1 and first.complete:
            among = [k for k in self._automatic_priors(first) if not self._against_wide_priors(k)]
            scaled = among and data.scaled(standardize=self.standardize, pooled=True)
            if scaled and (record := choose_prior(scaled, d, tuple(among))):
                prior, records = record.chosen, [record]
        if prior in WIDE_PRIORS and not all(domain.complete for domain in data.domains):
            raise ValueError(f"prior={prior!r} passes over the rows, so they must be in memory.")
        return replace(data, focus=Focus(prior) if prior in WIDE_PRIORS else None), records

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

    def _reduced(self, design: Design, d: int, pooled: bool) -> tuple[Design, tuple[Choice, ...]]:
        if design.focus is not None:
            return wide_design(design, d, pooled=pooled)
        most = self.max_features if self.max_features in ("auto", None) else int(self.max_features)
        return reduce_design(design, d, pooled=pooled, most=most)

    def _select(self, candidates: dict[str, Candidate], search: Search) -> "Selection":
        """Choose on the plain models, since a penalty or a prior may leave no evidence."""
        from ...modelling.selection import select

        if search.d is not None:
            kept = min(domain.p for domain in next(iter(candidates.values())).design.domains)
            check_components(search.d, kept, "the columns kept")
        candidates = {name: with_wide_prior(one) for name, one in candidates.items()}
        selection = select(candidates, search.sampler, search.d, search.most)
        chosen = selection.candidate
        if self.likelihood == "published":
            chosen = self._published(chosen)
        if self.penalty:
            chosen = chosen.with_parts(penalty=Penalty(self.penalty, self.penalty_sigma))
        if self.prior in CENTRED_PRIORS:
            centre = self.prior_components, self.prior_sigma
            chosen = with_centred_prior(chosen, selection.width, self.prior, *centre)
        return selection.sampling(chosen)

    def _published(self, candidate: Candidate) -> Candidate:
        """The candidate with equation 6.5 of Shaw (2014) for its likelihood."""
        raise NotImplementedError

    @property
    def model_(self) -> "pm.Model":
        """The PyMC model that was sampled."""
        check_is_fitted(self)
        return self._posterior.model

    @property
    def domains_(self) -> list[Domain]:
        """The centred, scaled domains that the model saw."""
        return self._posterior.design.domains

    @property
    def shared_(self) -> bool:
        """Whether one frame serves all the domains."""
        return self._posterior.spec.coupling.shared

    @property
    def frame_names_(self) -> list[str]:
        """Each domain's variable in ``idata_``."""
        return self._posterior.spec.frame_names(self._posterior.design)

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    def transform(self, X: Any, *, domain: str | None = None) -> np.ndarray:
        """The rows' coordinates (n, d) on the fitted frame, from the centred, scaled columns.

        ``domain`` is "source" or "target". By default it is the target, if the fit had one.
        """
        rows, _, which = self._new_table(X, domain)
        return self._posterior.design.maps[which].coordinates(rows) @ self._frames[which]

    def _new_table(self, X: Any, domain: str | None) -> tuple[np.ndarray, np.ndarray | None, int]:
        check_is_fitted(self)
        return new_table(self, [one.reading for one in self._posterior.design.maps], X, domain)

    def _cases(self, X: Any, domain: str | None) -> Cases:
        rows, missing, which = self._new_table(X, domain)
        return self._posterior.cases(rows, which, RowData(missing=missing))

    def predict_log_density(self, X: Any, y: Any, *, domain: str | None = None) -> np.ndarray:
        """The log predictive density (n,) of each response, on its own scale.

        For a class it is the log probability. ``domain`` is as in `transform`.
        """
        cases = self._cases(X, domain)
        y = self._posterior.design.read_responses(y, len(cases.X))
        return self._posterior.log_density(cases, y)

    def leave_one_out(self) -> pd.DataFrame:
        """Each labelled row's prediction from the other rows, by the law that `predict` uses.

        The draws are reweighted to take each row out. Where that fails, as it does with soft
        labels or very few rows, the model is fitted again to five folds, once, and ``pareto_k`` is
        NaN. At most 2000 rows of each domain are scored.

        Returns
        -------
        DataFrame
            ``domain``, ``observed``, ``predicted``, ``log_density`` and ``pareto_k`` (above 0.7 the
            row's figures are rough). A number also has the 90% interval's ``lower`` and ``upper``,
            and ``pit``, the predictive probability of a lower response. Classes have
            ``probability_0`` onwards, in the order of ``classes_``.
        """
        check_is_fitted(self)
        return leave_one_out(self._posterior)

    def posterior_mode(self) -> dict[str, np.ndarray]:
        """Each variable of ``model_`` at the posterior mode, sought from the best draw."""
        from ...inference import find_map

        check_is_fitted(self)
        return find_map(start=best_draw(self.idata_), model=self.model_)

    def sample_posterior_predictive(self, *, random_state: Any = None) -> xr.DataTree:
        """A copy of ``idata_`` with responses drawn for the labelled rows, for ArviZ's checks."""
        from ...modelling.simulation import posterior_predictive

        check_is_fitted(self)
        return posterior_predictive(self._posterior, np.random.default_rng(random_state))

    def sample_prior_predictive(self, draws: int = 500, *, random_state: Any = None) -> xr.DataTree:
        """Draws from the prior, with the responses that each gives for the labelled rows."""
        from ...modelling.simulation import prior_predictive

        check_is_fitted(self)
        draws, rng = check_count(draws, "draws", 1), np.random.default_rng(random_state)
        return prior_predictive(self._posterior, draws, rng)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the fit as one netCDF file, which `bayesgrass.load` and ArviZ open.

        The file holds the posterior and the training rows, and no pickle.

        Parameters
        ----------
        path : str or path
            An existing file is replaced only once the new one is complete.

        Returns
        -------
        Path
        """
        check_is_fitted(self)
        name, arguments = type(self).__name__, self.get_params(deep=False)
        if name not in ESTIMATORS:
            raise TypeError(f"{name} is a subclass, which bg.load could not rebuild. Pickle it.")
        # A generator has moved on since the fit, so it would not repeat it anyway.
        if not isinstance(self.random_state, int | np.integer):
            arguments["random_state"] = None
        rest = self._frames, self.response_name_, self._target_reordered, self._extras
        return write_fit(SavedFit(name, arguments, self._posterior, *rest), path)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "idata_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.allow_nan = True
        return tags
