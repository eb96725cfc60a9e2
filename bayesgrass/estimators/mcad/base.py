"""What the two Bayesian estimators share: arguments in, a posterior out."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags

from ...data import Domain
from ...data.extending import with_classes
from ...diagnostics.fits import DOMAINS
from ...diagnostics.subspace import SubspacePosterior
from ...modelling.choices import Choice, choices_table
from ...modelling.design import Design, Focus, RowData, raw_design
from ...modelling.gains import domain_frames, transfer_of
from ...modelling.levels import with_levels
from ...modelling.posterior import Posterior
from ...modelling.sampler import Sampler
from ...modelling.spec import Candidate, Penalty
from ...modelling.steps.reduction import reduce_design
from ...modelling.steps.widths import WIDE_PRIORS, choose_prior, wide_design, with_wide_prior
from ..inputs import (
    PREFIXES,
    check_components,
    fit_domains,
)
from .arguments import CENTRED_PRIORS, ArgumentsMixin
from .centres import with_centred_prior
from .fitted import FittedMixin
from .rows import RowArguments, weighted_rows, with_covariates, with_row_arguments
from .tables import Table, is_reordered, read_tables, table_records

if TYPE_CHECKING:
    from ...modelling.selection import Selection


class Search(NamedTuple):
    """How to choose: ``d`` if it was asked for, the ``most`` to try, and the sampler to use."""

    d: int | None
    most: int
    sampler: Sampler

    @property
    def widest(self) -> int:
        return self.d or self.most


class MCAD(
    ArgumentsMixin, FittedMixin, ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator
):
    """Base class of `MCADRegressor` and `MCADClassifier`, which define `_posterior_of`."""

    _kind: ClassVar[str]

    def _posterior_of(self, data: Design, search: Search) -> Posterior:
        """Make the candidates for data in the user's columns, `_select` one, and take any steps."""
        raise NotImplementedError

    def fit(
        self,
        X: Any,
        y: Any,
        *,
        X_target: Any = None,
        y_target: Any = None,
        sample_domain: Any = None,
        groups: Any = None,
        sample_weight: Any = None,
        exposure: Any = None,
    ) -> Self:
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
        sample_domain : labels (n,), optional
            Each row's site, instrument or population, of up to 200. The domains are partly pooled.
        groups : labels (n,), optional
            Rows with one label, of up to 2000, are repeated measurements. They share a random
            effect, and are left out together.
        sample_weight : array (n,), optional
            A weight of 2 is the row twice.
        exposure : array (n,), optional
            For a count, the time or size that its mean is proportional to.

        Returns
        -------
        self
        """
        arguments = RowArguments(sample_domain, groups, sample_weight, exposure).checked(X)
        with self._or_as_it_was():
            self._fit(*weighted_rows(X, y, arguments), X_target, y_target)
        from ...inference.smc import warn_of

        warn_of(self.idata_)
        return self

    def partial_fit(
        self,
        X: Any,
        y: Any,
        classes: Any = None,
        *,
        X_target: Any = None,
        y_target: Any = None,
        sample_domain: Any = None,
        groups: Any = None,
        sample_weight: Any = None,
        exposure: Any = None,
    ) -> Self:
        """Add rows to the fit, starting from its draws. On an unfitted estimator this is `fit`.

        The result is the posterior of all the rows so far. The columns' scales, d, the priors and
        every automatic choice stay those of the first fit, as does ``dimensions_``.

        Parameters
        ----------
        X, y, X_target, y_target, sample_domain, groups, sample_weight, exposure
            As in `fit`. Domains and groups may be new. To add only target rows, pass None for
            ``X`` and ``y``.
        classes : array, optional
            For a classifier's first call: every class, if some are not yet in ``y``.

        Returns
        -------
        self
        """
        if classes is not None and self._kind != "classes":
            raise ValueError("classes is for a classifier.")
        arguments = RowArguments(sample_domain, groups, sample_weight, exposure).checked(X)
        given = *weighted_rows(X, y, arguments), X_target, y_target
        with self._or_as_it_was():
            (self._update if self.__sklearn_is_fitted__() else self._fit)(*given, classes)
        from ...inference.smc import warn_of

        warn_of(self.idata_)
        return self

    @contextmanager
    def _or_as_it_was(self) -> Iterator[None]:
        """A failed or interrupted fit must not leave half of two fits."""
        earlier = dict(vars(self))
        try:
            yield
        except BaseException:
            self.__dict__ = earlier
            raise

    def _update(
        self, X: Any, y: Any, arguments: RowArguments, X_target: Any, y_target: Any, classes: Any
    ) -> None:
        from ...inference.runners import one_blas_thread
        from ...modelling.updating import update
        from .updating import with_new_tables

        earlier = self._posterior
        self._check_settings(has_target=len(earlier.design.domains) > 1)
        design = with_new_tables(self, (X, y), (X_target, y_target), arguments, classes)
        sampler = self._sampler().apart(sum(len(domain.y) for domain in design.domains))
        with one_blas_thread():
            posterior = self._updated(update(earlier, design, sampler), earlier)
            self._estimate(posterior, self.response_name_, self._extras)

    def _updated(self, selection: "Selection", earlier: Posterior) -> Posterior:
        """The posterior of an update, after any steps that are not frozen."""
        return replace(selection.posterior(), transfer=earlier.transfer)

    def _fit(
        self,
        X: Any,
        y: Any,
        arguments: RowArguments,
        X_target: Any,
        y_target: Any,
        classes: Any = None,
    ) -> None:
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
        if classes is not None:
            domains = with_classes(domains, classes)
        search = Search(*self._dimensions(domains), self._sampler())

        from ...inference.results import add_messages
        from ...inference.runners import one_blas_thread

        with one_blas_thread():
            maps = list(map(Table.completed, tables, domains))
            data = raw_design(list(DOMAINS[: len(domains)]), domains, maps)
            if any(table.missing is not None for table in tables):
                gaps = map(Table.labelled_gaps, tables, (y, y_target))
                data = replace(data, row_data=[RowData(missing=one) for one in gaps])
            data = with_covariates(with_row_arguments(data, y, arguments), self.covariates)
            search = self._within_levels(data, search)
            data, records = self._focused(data, search.widest)
            posterior = self._posterior_of(data, search)
            posterior = posterior.noting(*records, *table_records(tables))
            add_messages(posterior.tree, "warnings", checked)
            name = getattr(y, "name", None)
            name = name if isinstance(name, str) and not hasattr(y, "dask") else None
            self._estimate(posterior, name, {})

    def _estimate(self, posterior: Posterior, response_name: str | None, extras: dict) -> None:
        """Adopt a new posterior, with its estimate of each frame."""
        self._posterior, self.idata_ = posterior, posterior.tree
        if self.estimate == "mode":
            frames = self.posterior_mode()
        else:
            frames = {k: SubspacePosterior(self.idata_, k).mean for k in set(self.frame_names_)}
        self._adopt(posterior, domain_frames(posterior, frames), response_name, extras)

    def _adopt(
        self, posterior: Posterior, frames: list, response_name: str | None, extras: dict[str, Any]
    ) -> None:
        """Set the fitted attributes. ``extras`` is plain data that others keep with the fit."""
        self._posterior, self._frames, self._extras = posterior, frames, extras
        self.idata_, self.n_components_ = posterior.tree, posterior.spec.d
        self.dimensions_, self.transfer_ = posterior.dimensions, transfer_of(posterior)
        self.choices_, self.response_name_ = choices_table(posterior.choices), response_name
        # A population's frame comes last, where a new domain finds it.
        own = frames[-1:] if posterior.design.is_open else frames
        for prefix, columns, frame in zip(PREFIXES, posterior.design.maps, own, strict=False):
            setattr(self, f"{prefix}components_", columns.directions(frame).T)
            encoding = columns.reading.encoding
            setattr(self, f"{prefix}n_features_in_", encoding.width)
            if encoding.names is not None:
                setattr(self, f"{prefix}feature_names_in_", np.array(encoding.names, dtype=object))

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

    def _within_levels(self, data: Design, search: Search) -> Search:
        """Refuse what only a sampled link can take, and leave the covariates out of the search."""
        if data.has_levels and (conflict := self._against_sampled_link()):
            raise ValueError(
                f"{conflict} takes no sample_domain, groups, sample_weight, exposure or covariates."
            )
        most = min(len(one.centre) - len(one.covariates) for one in data.maps)
        return search._replace(most=min(search.most, most))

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
        one_frame = self.shared not in ("auto", False)
        candidates = {name: with_levels(one, one_frame) for name, one in candidates.items()}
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

    def transform(
        self, X: Any, *, domain: Any = None, sample_domain: Any = None, groups: Any = None
    ) -> np.ndarray:
        """The rows' coordinates (n, d) on the fitted frame, from the centred, scaled columns.

        The other arguments are those of `predict`. A new domain has the population's frame.
        """

        def scores(rows: np.ndarray, index: int, *_: Any) -> np.ndarray:
            return self._posterior.design.maps[index].coordinates(rows) @ self._frames[index]

        return self._by_domain(scores, X, domain, RowArguments(sample_domain, groups))

    def fit_transform(self, X: Any, y: Any = None, **fit_params: Any) -> Any:
        """Fit, and return the scores of ``X``."""
        domains = fit_params.get("sample_domain")
        where = {"domain": "source"} if domains is None else {"sample_domain": domains}
        return self.fit(X, y, **fit_params).transform(X, **where)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "idata_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.allow_nan = True
        return tags
