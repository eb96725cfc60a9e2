"""Bayesian dimension reduction for classes."""

from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.base import ClassifierMixin

from ...data import Domain
from ...modelling.choices import Choice
from ...modelling.design import Design, same_columns
from ...modelling.parts.couplings import coupling_of
from ...modelling.parts.family_choice import (
    MOST_CONDITIONAL_CELLS,
    MOST_CONDITIONAL_CLASSES,
    class_likelihood,
    class_link,
    smooth_or_polynomial,
)
from ...modelling.parts.logistic import Logistic
from ...modelling.parts.normal_classes import OneCovariance, OwnCovariances
from ...modelling.parts.polynomial import Polynomial
from ...modelling.parts.priors import UniformPrior
from ...modelling.parts.proportions import log_proportions
from ...modelling.posterior import Posterior
from ...modelling.spec import Candidate, Spec
from ...modelling.steps.class_setup import Reduce, affords_covariances, normal_classes
from ...modelling.steps.class_shift import recentred_target, with_shift, with_unlabelled_shifts
from ...modelling.steps.class_steps import class_posterior, noting_unused_rows
from ...modelling.steps.widths import WIDE_PRIORS
from ..settings import check_choice
from .base import MCAD, Search

USUAL_MOST_SMOOTH = 5


class MCADClassifier(ClassifierMixin, MCAD):
    """Monte Carlo acquired directions for classes: a posterior over the subspace.

    The classes are normal in a few projections of x, and alike in the rest; where the columns rule
    that out, their log odds are smooth functions of the projections. A target domain has its own
    offset, scale and noise, and a learnt tie to the source's class means, which may be no tie.
    Rows with a missing label are used too. Predictions average over the posterior.

    Parameters
    ----------
    n_components : int or "auto"
        The number of directions, up to 30. "auto" chooses it by the evidence of the labelled rows.
    max_components : int, optional
        The most that "auto" tries: by default 10, fewer than the classes if only their means
        differ, and 5 for a smooth link.
    likelihood : {"auto", "inverse", "conditional", "published"}
        "inverse" models x given the class, as normal. "conditional" models the class given x, and
        its domains are always tied. "published" is equation 6.5 of Shaw (2014), which has no
        evidence and is not calibrated. "auto" is "conditional" for a smooth link, for ordered
        classes, and where a column is plainly not normal within a class (two values fill 80% of
        it, or its skewness passes 3 or its excess kurtosis 10). With over 6 classes, over 20,000
        rows times classes, or a target, such a column gets a shared covariance and a note instead.
    link : {"auto", "smooth", "polynomial"}
        Of the conditional likelihood. "smooth" is a Gaussian process, which "auto" gives for one
        domain and up to ten directions. "polynomial" is linear: logistic regression.
    ordered : bool
        Use a cumulative logit. The order is that of a pandas Categorical, and otherwise sorted.
    covariance : {"auto", "shared", "separate"}
        Whether each class has its own covariance, in the inverse likelihood. Only "shared" learns
        from unlabelled rows. "auto" is "separate" for up to 6 classes with 10 labelled rows a class
        (30 if most rows are unlabelled) and 5 a column, unless the tails are heavy; and if
        ``n_components`` is at least the number of classes.
    prior : {"auto", "uniform", "sparse", "dense", "procrustean", "wrapped_normal"}
        "sparse" learns which columns matter, and sets ``inclusion_``. "dense" shrinks all of them,
        as ridge regression does. Both see every column, up to 20,000.
        They need the conditional likelihood. "auto" is uniform, unless one wide domain
        of up to six classes looks sparse to a linear fit.
    prior_components : array (d, p), or a pair for two frames, optional
        The centre of a prior that has one, laid out like ``components_``. By default it is SIR's
        estimate, which uses the responses twice, so the fit offers no evidence.
    prior_sigma : float, optional
        By default, what puts a draw about 35° from the centre.
    penalty : {None, "mean", "covariance"}
        Adds `mean_penalty` or `covariance_penalty`, with ``penalty_sigma``. No evidence is offered.
    penalty_sigma : float
    shared : bool or "auto"
        Whether the domains have one frame. "auto" lets the evidence decide, if the columns match.
        With ``sample_domain`` the frames are partly pooled, unless it is True.
    covariates : list of names or positions, optional
        Columns that act on the response linearly, beside the directions and outside them.
    standardize : bool
        Scale each column to unit variance. Turn it off for columns that share a unit, such as
        pixels: then a domain is divided by one overall SD.
    max_features : int, "auto" or None
        Under a prior that is not sparse or dense, wider data is first reduced to this many
        principal components. "auto" keeps 30 to 150, by the number of rows and directions;
        None keeps all.
    estimate : {"mean", "mode"}
        Which subspace ``components_`` and `transform` use.
    draws, chains, cores, backend, progressbar
        As in `sample_smc`.
    random_state : int or Generator, optional

    Attributes
    ----------
    components_, target_components_ : array (d, p)
        Orthonormal rows that span the subspace, in the user's units.
    n_components_ : int
    idata_ : DataTree
        The posterior. Its frames ``eta`` and ``gamma`` act on the centred, scaled columns.
    model_ : pymc.Model
    dimensions_ : DataFrame or None
        The comparison that chose d.
    transfer_ : named tuple or None
        For two domains: the ``probability`` that they are tied, the tie's ``strength`` from 0 to 1,
        and whether the source ``helped``.
    shared_ : bool
    choices_ : DataFrame
        A row for each automatic choice, and for each step outside the model.
    classes_ : array (C,)
    covariance_ : {"shared", "separate"}

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> y = np.arange(212) % 2
    >>> X = rng.normal(size=(212, 5)) + np.outer(y, [0, 4, 0, 0, 0])
    >>> Z = 10 * X[200:] + 50
    >>> fit = MCADClassifier(n_components=1, draws=100, chains=2, random_state=0)
    >>> fit.fit(X[:200], y[:200], X_target=Z, y_target=y[200:]).transfer_.helped
    True
    >>> fit.predict([[50, 50, 50, 50, 50], [50, 90, 50, 50, 50]])
    array([0, 1])
    """

    _kind = "classes"

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        max_components: int | None = None,
        likelihood: str = "auto",
        link: str = "auto",
        ordered: bool = False,
        covariance: str = "auto",
        prior: str = "auto",
        prior_components: Any = None,
        prior_sigma: float | None = None,
        penalty: str | None = None,
        penalty_sigma: float = 1.0,
        shared: bool | str = "auto",
        covariates: Any = None,
        standardize: bool = True,
        max_features: int | str | None = "auto",
        estimate: str = "mean",
        draws: int = 500,
        chains: int = 4,
        cores: int | None = None,
        backend: str = "numpy",
        progressbar: bool = True,
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.max_components = max_components
        self.likelihood = likelihood
        self.link = link
        self.ordered = ordered
        self.covariance = covariance
        self.prior = prior
        self.prior_components = prior_components
        self.prior_sigma = prior_sigma
        self.penalty = penalty
        self.penalty_sigma = penalty_sigma
        self.shared = shared
        self.covariates = covariates
        self.standardize = standardize
        self.max_features = max_features
        self.estimate = estimate
        self.draws = draws
        self.chains = chains
        self.cores = cores
        self.backend = backend
        self.progressbar = progressbar
        self.random_state = random_state

    def _fit(self, X: Any, y: Any, *rest: Any) -> None:
        dtype = getattr(y, "dtype", None)
        self._levels = list(dtype.categories) if isinstance(dtype, pd.CategoricalDtype) else None
        super()._fit(X, y, *rest)
        del self._levels

    def _check_settings(self, has_target: bool) -> None:
        super()._check_settings(has_target)
        check_choice(self.covariance, "covariance", ("auto", "shared", "separate"))
        check_choice(self.link, "link", ("auto", "smooth", "polynomial"))
        if self.ordered not in (True, False):
            raise ValueError(f"ordered must be True or False; got {self.ordered!r}.")
        sampled = self.ordered or self.link == "smooth"
        if self.covariance != "auto" and (sampled or self.likelihood not in ("auto", "inverse")):
            raise ValueError("covariance does not apply to any likelihood but the inverse.")
        if sampled and self.likelihood in ("inverse", "published"):
            raise ValueError(f"likelihood={self.likelihood!r} takes no smooth link and no order.")

    def _against_sampled_link(self) -> str:
        return super()._against_sampled_link() or "covariance" * (self.covariance != "auto")

    def _sampled_link(self, candidate: Candidate, search: Search) -> Posterior:
        """The posterior of classes under a link whose coefficients are sampled."""
        design, ranks = candidate.design, None
        if self.ordered:
            labels = design.domains[0].labels
            places = [self._levels.index(one) for one in labels] if self._levels else labels
            ranks = np.argsort(np.argsort(places))
        if self.max_components is None:
            search = search._replace(most=USUAL_MOST_SMOOTH)
        is_smooth, records = smooth_or_polynomial(self.link, design, search.widest)
        likelihood = class_link(design, ranks, None if is_smooth else Polynomial(1))
        candidate = candidate.with_parts(*records, likelihood=likelihood)
        posterior = noting_unused_rows(
            self._select({"sampled link": candidate}, search).posterior()
        )
        shifts = posterior.design.is_open and not posterior.null
        return with_unlabelled_shifts(posterior) if shifts else posterior

    def _wide_logistic(self, data: Design, search: Search) -> Posterior:
        """Logistic regression under the sparse or the dense prior, with any target tied."""
        shared, d = self._sharing(data.domains)[0], search.widest
        scaled = data.scaled(standardize=self.standardize, pooled=False)
        design, choices = self._reduced(scaled, d, shared)
        spec = Spec(d, UniformPrior(), Logistic(), coupling_of(shared))
        selection = self._select({"logistic": Candidate(spec, design, choices)}, search)
        return noting_unused_rows(selection.posterior())

    def _against_wide_priors(self, prior: str) -> str:
        if self.covariance != "auto":
            return "covariance, which belongs to the inverse likelihood"
        return super()._against_wide_priors(prior)

    def _automatic_priors(self, domain: Domain) -> tuple[str, ...]:
        """Normal classes on principal components do well on a dense signal, and are far quicker."""
        classes = len(domain.labels)
        is_small = (
            classes <= MOST_CONDITIONAL_CLASSES and domain.n * classes <= MOST_CONDITIONAL_CELLS
        )
        return ("sparse",) if is_small and not len(domain.unlabelled) else ()

    def _covariance(self, domains: list[Domain], is_normal: bool = True) -> str:
        if self.likelihood in ("conditional", "published") or self.prior in WIDE_PRIORS:
            return "shared"
        if self.covariance != "auto":
            return self.covariance
        # The means of C classes fill only C - 1 directions.
        beyond = self.n_components != "auto" and self.n_components >= len(domains[0].labels)
        judged = domains[-1] if domains[-1].n else domains[0]
        return "separate" if beyond or (is_normal and affords_covariances(judged)) else "shared"

    def _usual_most_components(self, domains: list[Domain]) -> int:
        separate = self._covariance(domains) == "separate"
        return 10 if separate else min(len(domains[0].labels) - 1, 10)

    def _published(self, candidate: Candidate) -> Candidate:
        likelihood = candidate.spec.likelihood
        assert isinstance(likelihood, OneCovariance)
        coupling = coupling_of(candidate.spec.coupling.shared)
        return candidate.with_parts(
            likelihood=replace(likelihood, published=True), coupling=coupling
        )

    def _posterior_of(self, data: Design, search: Search) -> Posterior:
        sharing, d = self._sharing(data.domains), search.widest
        scaled = data.scaled(standardize=self.standardize, pooled=False)
        reduce, is_alone = cache(partial(self._reduced, scaled, d)), len(data.domains) == 1
        kind, records, is_normal = self.likelihood, [], True
        is_sampled = self.ordered or self.link == "smooth" or data.has_levels
        if is_sampled or data.focus is not None:
            kind = "conditional"
        elif kind == self.covariance == "auto":
            record, is_normal = class_likelihood(reduce(is_alone or same_columns(*data.domains))[0])
            kind, records = record.chosen, [record]
        if is_sampled or (kind == "conditional" and is_alone and self.link != "polynomial"):
            design, choices = reduce(sharing[0])
            spec = Spec(d, UniformPrior(), Logistic(), coupling_of(sharing[0]))
            return self._sampled_link(Candidate(spec, design, (*choices, *records)), search)

        if data.focus is not None:
            return self._wide_logistic(data, search)

        if not is_normal and self.max_components is None:
            search = search._replace(most=min(search.most, len(data.domains[0].labels) - 1))
        return self._tied_classes(scaled, reduce, kind, is_normal, search).noting(*records)

    def _tied_classes(
        self, scaled: Design, reduce: Reduce, kind: str, is_normal: bool, search: Search
    ) -> Posterior:
        """Normal classes or, for the conditional ``kind``, logistic regression on their frames."""
        domains, d, shifts = scaled.domains, search.widest, None
        sharing, covariance = self._sharing(domains), self._covariance(domains, is_normal)
        if not domains[-1].n:
            scaled, shifts = recentred_target(scaled, reduce(True)[0], self.standardize)
            reduce = reduce if shifts is None else partial(self._reduced, scaled, d)
        shared = sharing[0] if len(sharing) == 1 else None
        candidate, transfer = normal_classes(domains, reduce, shared, d, covariance != "shared")
        plain = kind in ("auto", "inverse")
        if plain and self.covariance == "auto":
            by = "the rows in each class, the number of classes, and the tails"
            candidate = candidate.with_parts(
                Choice("covariance", covariance, "shared; separate", by)
            )
        if kind == "conditional":
            coupling = coupling_of(candidate.spec.coupling.shared)
            candidate = candidate.with_parts(likelihood=Logistic(), coupling=coupling)

        posterior = class_posterior(self._select({"classes": candidate}, search), may_learn=plain)
        if transfer is not None and plain:
            helped = transfer.helped and not posterior.null
            posterior = replace(posterior, transfer=transfer._replace(helped=helped))
        if shifts is None or posterior.null:
            return posterior
        shares = softmax(log_proportions(domains[0].counts) + shifts)
        return with_shift(posterior, 1, shifts[None], shares)

    def _adopt(self, posterior: Posterior, *rest: Any) -> None:
        super()._adopt(posterior, *rest)
        self.classes_ = np.array(posterior.design.domains[0].labels)
        separate = isinstance(posterior.spec.likelihood, OwnCovariances)
        self.covariance_ = "separate" if separate else "shared"

    def predict_proba(
        self, X: Any, *, domain: Any = None, sample_domain: Any = None, groups: Any = None
    ) -> np.ndarray:
        """The probability (n, C) of each of ``classes_``, over the posterior: see `predict`."""
        given = X, domain, sample_domain, groups
        return self._predicted(lambda cases, _: self._posterior.mean(cases), *given)

    def predict(
        self, X: Any, *, domain: Any = None, sample_domain: Any = None, groups: Any = None
    ) -> np.ndarray:
        """The most probable class (n,).

        Parameters
        ----------
        X : array or table (n, p)
        domain : optional
            The domain of all the rows. By default it is the target, if the fit had one.
        sample_domain, groups : labels (n,), optional
            Each row's own. One that is absent, or that the fit has not seen, is a new one from the
            same population.
        """
        where = {"domain": domain, "sample_domain": sample_domain, "groups": groups}
        best = self.predict_proba(X, **where).argmax(axis=1)
        return self.classes_[best]
