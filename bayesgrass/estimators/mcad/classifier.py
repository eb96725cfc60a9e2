"""Bayesian dimension reduction for classes."""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from ...data import Domain
from ...diagnostics.fits import DOMAINS
from ..settings import check_choice
from . import class_setup
from .base import MCAD
from .class_rules import Logits, Rule, SeparateCovariances, SharedCovariance
from .draws import PREDICTIVE_DRAWS, checked_rows, loo_weights, row_blocks, stacked_draws
from .setups import Setup
from .soft_labels import average_probabilities, log_proportions, match_sharpness, subsample

if TYPE_CHECKING:
    from .selection import Candidates, Sampler

# Enough draws and rows to fix one number, the sharpness.
MATCHED_DRAWS, MATCHED_ROWS = 40, 1000
ROUGH_PARETO_K = 0.7


class MCADClassifier(ClassifierMixin, MCAD):
    """Monte Carlo acquired directions for classes: a posterior over the subspace.

    The classes are normal in a few projections of x, and alike in the rest. A target domain has its
    own offset, scale and noise, and a learnt tie to the source's class means, which may be no tie.
    Rows with a missing label are used too. Predictions average over the posterior.

    Parameters
    ----------
    n_components : int or "auto"
        The number of directions, up to 30. "auto" chooses it by the evidence of the labelled rows.
    max_components : int, optional
        The most that "auto" tries: by default 10, and fewer than the classes if only their means
        differ.
    likelihood : {"auto", "inverse", "conditional", "published"}
        "auto" is "inverse", which models x given the class. "conditional" is multinomial logistic
        regression on the projections, and its domains are always tied. "published" is equation 6.5
        of Shaw (2014), which has no evidence and is not calibrated.
    covariance : {"auto", "shared", "separate"}
        Whether each class has its own covariance, in the inverse likelihood. Only "shared" learns
        from unlabelled rows. "auto" is "separate" for up to 6 classes with 10 labelled rows a class
        (30 if most rows are unlabelled) and 5 a column, unless the tails are heavy; and if
        ``n_components`` is at least the number of classes.
    prior : {"uniform", "procrustean", "wrapped_normal"}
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
    standardize : bool
        Scale each column to unit variance. Turn it off for columns that share a unit, such as
        pixels: then a domain is divided by one overall SD.
    max_features : int, "auto" or None
        Wider data is first reduced to this many principal components. "auto" keeps 30 to 150,
        by the number of rows and directions; None keeps every column.
    estimate : {"mean", "mode"}
        Which subspace ``components_`` and `transform` use.
    draws, chains, cores, progressbar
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
        covariance: str = "auto",
        prior: str = "uniform",
        prior_components: Any = None,
        prior_sigma: float | None = None,
        penalty: str | None = None,
        penalty_sigma: float = 1.0,
        shared: bool | str = "auto",
        standardize: bool = True,
        max_features: int | str | None = "auto",
        estimate: str = "mean",
        draws: int = 500,
        chains: int = 4,
        cores: int | None = None,
        progressbar: bool = True,
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.max_components = max_components
        self.likelihood = likelihood
        self.covariance = covariance
        self.prior = prior
        self.prior_components = prior_components
        self.prior_sigma = prior_sigma
        self.penalty = penalty
        self.penalty_sigma = penalty_sigma
        self.shared = shared
        self.standardize = standardize
        self.max_features = max_features
        self.estimate = estimate
        self.draws = draws
        self.chains = chains
        self.cores = cores
        self.progressbar = progressbar
        self.random_state = random_state

    def _covariance(self, domains: list[Domain]) -> str:
        check_choice(self.covariance, "covariance", ("auto", "shared", "separate"))
        if self.likelihood in ("conditional", "published"):
            if self.covariance != "auto":
                raise ValueError(f"covariance does not apply to likelihood={self.likelihood!r}.")
            return "shared"
        if self.covariance != "auto":
            return self.covariance
        # The means of C classes fill only C - 1 directions.
        beyond = self.n_components != "auto" and self.n_components >= len(domains[0].labels)
        judged = domains[class_setup.last_labelled(domains)]
        return "separate" if beyond or class_setup.affords_covariances(judged) else "shared"

    def _usual_most_components(self, domains: list[Domain]) -> int:
        return (
            10 if self._covariance(domains) == "separate" else min(len(domains[0].labels) - 1, 10)
        )

    def _setups(self, domains: list[Domain], d: int) -> list[Setup]:
        sharing, covariance = self._sharing(domains), self._covariance(domains)
        if not domains[-1].n and not sharing[0]:
            raise ValueError(
                "A target with a frame of its own needs labelled rows, and y_target has none. With "
                "the same columns use shared=True, or see CDE and GeodesicFlowKernel."
            )
        reduce = partial(self._reduced, *self._scaled(domains, pooled=False), d)
        shared = sharing[0] if len(sharing) == 1 else None
        setup = class_setup.class_setup(domains, reduce, shared, d, covariance)
        plain = self.likelihood in ("auto", "inverse")
        learn = plain and covariance == "shared" and domains[-1].n > 0
        # Soft labels would turn noise into a finding. Asking for more than even odds would often
        # forgo them where they help most, with two or three labels a class.
        learn = learn and class_setup.label_support(setup) > 0
        extras = setup.extras | {"soft": learn and len(domains[-1].unlabelled) > 0}
        if not plain:
            extras["transfer"] = None
        if self.likelihood == "conditional":
            setup = setup._replace(likelihood="conditional")
        elif covariance == "shared":
            extras["committees"] = class_setup.fit_committees(setup, learn)
        unused = domains[-1].n and len(domains[-1].unlabelled) and not learn
        notes = setup.notes + ((class_setup.UNUSED_NOTE,) if unused else ())
        return [setup._replace(extras=extras, notes=notes)]

    def _with_options(self, setup: Setup) -> Setup:
        null = self.dimensions_ is not None and self.dimensions_.index[0] == 0
        setup = super()._with_options(setup)
        return class_setup.with_soft_labels(setup) if setup.extras["soft"] and not null else setup

    def _sampler_options(self, setup: Setup) -> dict[str, Any]:
        from .class_terms import rough_start

        options = super()._sampler_options(setup)
        soft = setup.domains[-1].has_soft_labels
        # With no evidence to offer, tempering from the prior would buy nothing.
        if soft and setup.prior == "uniform" and not setup.penalty:
            options["start"] = rough_start(setup, self.n_components_, 4 * options["particles"])
        return options

    def _add_likelihood(self, setup: Setup, frames: list) -> None:
        from .class_terms import add_classes

        add_classes(setup, frames)

    def _finish(self, candidates: "Candidates", sampler: "Sampler", null: bool) -> None:
        from .class_terms import rule_draws

        setup = self._setup
        self.classes_ = np.array(setup.domains[0].labels)
        self.covariance_, self.transfer_ = setup.extras["covariance"], setup.extras["transfer"]
        if null and self.transfer_ is not None:
            self.transfer_ = self.transfer_._replace(helped=False)
        self._null = null
        self._draws = rule_draws(self.model_, setup, stacked_draws(self.idata_, PREDICTIVE_DRAWS))
        self._sharpness = [0.0 if null else 1.0] * len(self._draws)
        # Real classes are seldom normal, so the draws are made as sure as held-out labels allow.
        few = rule_draws(self.model_, setup, stacked_draws(self.idata_, MATCHED_DRAWS))
        for index, committee in enumerate([] if null else setup.extras.get("committees", [])):
            rows = subsample(setup.domains[index].unlabelled, MATCHED_ROWS)
            if len(rows) < MATCHED_ROWS // 10:
                rows = committee.simulate(np.random.default_rng(0), MATCHED_ROWS)
            scores, wanted = self._rule(index, few).scores(rows), committee.probabilities(rows)
            self._sharpness[index] = match_sharpness(scores, self._offsets(index), wanted)

    def _rule(self, index: int, draws: list[dict[str, np.ndarray]]) -> Rule:
        setup, domain = self._setup, self.domains_[index]
        if setup.likelihood == "conditional":
            return Logits(draws[index])
        if self.covariance_ == "shared":
            return SharedCovariance(draws[index], domain, setup.extras["priors"][index])
        if setup.extras["pooled"]:
            return SeparateCovariances(draws[index], setup.domains, index)
        return SeparateCovariances(draws[index], [domain], 0)

    def _offsets(self, index: int) -> np.ndarray:
        """The log class proportions of the labelled rows, unless the rule holds its own."""
        domain = self.domains_[index]
        if self._setup.likelihood == "conditional" and not self._null:
            return np.zeros(len(domain.labels))
        if domain.has_soft_labels:
            return self._setup.extras["committees"][index].log_proportions
        return log_proportions(domain.counts)

    def predict_proba(self, X: Any, *, domain: str | None = None) -> np.ndarray:
        """The probability (n, C) of each of ``classes_``, averaged over the posterior.

        ``domain`` is "source" or "target". By default it is the target, if the fit had one.
        """
        rows, which = self._new_coordinates(X, domain)
        # A target with no labels borrows the source's rule.
        which = min(which, len(self._draws) - 1)
        rule, how = self._rule(which, self._draws), (self._sharpness[which], self._offsets(which))
        blocks = row_blocks(len(rows), PREDICTIVE_DRAWS)
        return np.concatenate([average_probabilities(rule.scores(rows[b]), *how) for b in blocks])

    def predict(self, X: Any, *, domain: str | None = None) -> np.ndarray:
        """The most probable class (n,). ``domain`` is as in `predict_proba`."""
        best = self.predict_proba(X, domain=domain).argmax(axis=1)
        return self.classes_[best]

    def leave_one_out(self) -> pd.DataFrame:
        """Each labelled row's prediction from the other rows, by importance sampling.

        Returns
        -------
        DataFrame
            ``domain``, ``observed``, ``predicted``, ``probability_0`` onwards in the order of
            ``classes_``, and ``pareto_k`` (above 0.7 the row's figures are rough). Importance
            sampling cannot take a label out of soft labels, or out of frames that rest on very few
            rows. There the figures are from six-fold cross-validation in all the model's columns,
            and ``pareto_k`` is NaN. It covers at most 2000 rows of each domain.
        """
        check_is_fitted(self)
        tables = []
        for index, rows in enumerate(checked_rows(self.domains_[: len(self._draws)])):
            probabilities, pareto_k = self._left_out(index, rows)
            columns = {
                "domain": DOMAINS[index],
                "observed": self.classes_[self.domains_[index].codes[rows]],
                "predicted": self.classes_[probabilities.argmax(axis=1)],
                **{f"probability_{k}": column for k, column in enumerate(probabilities.T)},
            }
            tables.append(pd.DataFrame(columns | {"pareto_k": pareto_k}))
        return pd.concat(tables, ignore_index=True)

    def _left_out(self, index: int, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        domain, rule, parts = self.domains_[index], self._rule(index, self._draws), []
        for block in row_blocks(len(rows), PREDICTIVE_DRAWS * len(self.classes_)):
            scores, logp = rule.left_out(domain.rows(rows[block]), domain.codes[rows[block]])
            weights, pareto_k = loo_weights(logp)
            each = softmax(self._sharpness[index] * scores + self._offsets(index), axis=-1)
            parts.append((np.einsum("sn,snc->nc", weights, each), pareto_k))
        probabilities, pareto_k = map(np.concatenate, zip(*parts, strict=True))
        # The committee's rules have every discriminant, so they stand in only for such a model.
        complete = self.n_components_ >= min(len(self.classes_) - 1, domain.p) and not self._null
        rough = domain.has_soft_labels or np.mean(pareto_k > ROUGH_PARETO_K) > 0.1
        if "committees" in self._setup.extras and complete and rough:
            held_out = self._setup.extras["committees"][index].held_out
            tested = ~np.isnan(held_out[:, 0])
            probabilities[tested], pareto_k[tested] = held_out[tested], np.nan
        return probabilities, pareto_k

    def _simulate(
        self,
        draws: Mapping[str, np.ndarray],
        rows: list[np.ndarray],
        observed: bool,
        rng: np.random.Generator,
    ) -> np.ndarray:
        from .class_terms import rule_draws

        inputs, parts = rule_draws(self.model_, self._setup, draws), []
        size = len(draws[self.frame_names_[0]])
        # Before any data, an inverse model gives every class the same density.
        informed = observed or self._setup.likelihood == "conditional"
        for index, own in enumerate(rows[: len(inputs)]):
            rule, offsets = self._rule(index, inputs), self._offsets(index)
            for block in row_blocks(len(own), size):
                scores = self._sharpness[index] * rule.scores(self.domains_[index].rows(own[block]))
                logits = scores + offsets if informed else np.zeros(scores.shape)
                parts.append(np.argmax(logits + rng.gumbel(size=logits.shape), axis=-1))
        return np.concatenate(parts, axis=1)
