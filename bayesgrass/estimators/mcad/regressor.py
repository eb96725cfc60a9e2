"""Bayesian dimension reduction for a numeric response."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import RegressorMixin

from ...data import Domain
from ...diagnostics.results import check_prob
from ...likelihoods.families import FAMILIES, Classes
from ...modelling.choices import Choice
from ...modelling.design import Design
from ...modelling.parts.couplings import coupling_of
from ...modelling.parts.family_choice import numeric_link, smooth_or_polynomial
from ...modelling.parts.polynomial import Polynomial
from ...modelling.parts.priors import UniformPrior
from ...modelling.parts.slices import Slices
from ...modelling.parts.smooth import Smooth
from ...modelling.posterior import Posterior
from ...modelling.spec import Candidate, Likelihood, Spec
from ...modelling.steps.widening import widen_frames
from ...modelling.steps.widths import WIDE_PRIORS
from ..settings import check_choice, check_count
from .base import MCAD, Search

if TYPE_CHECKING:
    from ...modelling.selection import Selection

# Past this many rows, passing over them at every step takes minutes.
MOST_CONDITIONAL_ROWS, MOST_SPARSE_ROWS = 100_000, 20_000
MANY_ROWS = Choice(
    "likelihood",
    "inverse",
    "conditional; inverse",
    f"more than {MOST_CONDITIONAL_ROWS:,} rows, or rows on Dask",
    note="With so many rows the inverse likelihood was used, which needs only the slices' moments.",
)


class MCADRegressor(RegressorMixin, MCAD):
    """Monte Carlo acquired directions for a numeric response: a posterior over the subspace.

    By default the response is a smooth function of a few projections of x, with noise whose tails
    and spread are learnt. A target domain has its own offset, gain and noise, and a learnt tie
    to the source's link. If the source does not explain the target, the two are fitted apart.
    Predictions average over the posterior.

    Parameters
    ----------
    n_components : int or "auto"
        The number of directions, up to 30. "auto" chooses it by the evidence, from 0 upwards.
    max_components : int, optional
        The most that "auto" tries: by default 5, or 10 for the inverse likelihood.
    likelihood : {"auto", "conditional", "inverse", "published"}
        "conditional" models y given x, and "inverse" models x given slices of y. "auto" is
        conditional up to 100,000 rows. "published" is equation 6.5 of Shaw (2014), which has no
        evidence and is not calibrated.
    link : {"auto", "smooth", "polynomial"}
        "smooth" is a Gaussian process, and is what "auto" gives for the conditional likelihood of
        one domain, up to ten directions. "polynomial", or a whole-number ``degree``, implies
        normal, constant noise unless ``family`` or ``spread`` says otherwise.
    family : {"auto", "normal", "student", "positive", "count"}
        "student" learns how heavy the noise's tails are, and "positive" a Box–Cox power as well.
        "count" is negative binomial. "auto" is "student", unless the responses allow one of the
        last two and it fits clearly better: ``choices_`` gives the figures.
    spread : {"auto", "constant", "varying"}
        Whether the noise's scale may change along the directions. "auto" lets it, bar counts.
    degree : int or "auto"
        Of a polynomial link. "auto" is 5, 4 and 3 for one, two and three directions, and 2 up to
        ten. It is 1 beyond that, and for the published likelihood.
    slices : int or increasing numbers, optional
        For the inverse and published likelihoods and the penalties: see `Domain`.
    prior : {"auto", "uniform", "sparse", "dense", "procrustean", "wrapped_normal"}
        "sparse" learns which columns matter, and sets ``inclusion_``. "dense" shrinks all of them,
        as ridge regression does. Both see every column, up to 20,000.
        "auto" is uniform for narrow data. For one wide domain it takes whichever of the
        two a linear fit favours.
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
    sandwich : bool or "auto"
        Widen the draws of the frames, with a note, if a link that misfits or uneven noise has left
        them too close. "auto" does so only for a polynomial link with normal, constant noise, and
        True for any conditional model. It changes no prediction, evidence or leave-one-out score.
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

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(150, 4))
    >>> y = X[:, 2] ** 2 + 0.2 * rng.normal(size=150)
    >>> fit = MCADRegressor(n_components=1, draws=200, chains=2, random_state=0).fit(X, y)
    >>> abs(fit.components_).round(1)
    array([[0., 0., 1., 0.]])
    >>> fit.predict_interval([[0, 0, 2, 0]], prob=0.9).round()
    array([[4., 4.]])
    """

    _kind = "continuous"

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        max_components: int | None = None,
        likelihood: str = "auto",
        link: str = "auto",
        family: str = "auto",
        spread: str = "auto",
        degree: int | str = "auto",
        slices: Any = None,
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
        sandwich: bool | str = "auto",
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
        self.family = family
        self.spread = spread
        self.degree = degree
        self.slices = slices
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
        self.sandwich = sandwich
        self.draws = draws
        self.chains = chains
        self.cores = cores
        self.backend = backend
        self.progressbar = progressbar
        self.random_state = random_state

    def _check_settings(self, has_target: bool) -> None:
        super()._check_settings(has_target)
        if self.sandwich not in ("auto", True, False):
            raise ValueError(f"sandwich must be 'auto', True or False; got {self.sandwich!r}.")
        check_choice(self.link, "link", ("auto", "smooth", "polynomial"))
        numeric = [name for name, kind in FAMILIES.items() if not issubclass(kind, Classes)]
        check_choice(self.family, "family", ("auto", *numeric))
        check_choice(self.spread, "spread", ("auto", "constant", "varying"))
        if self.link == "smooth" and self.degree != "auto":
            raise ValueError("degree belongs to the polynomial link, and link is 'smooth'.")
        if self._asks_for_sampled_link and self.likelihood in ("inverse", "published"):
            raise ValueError(
                f"likelihood={self.likelihood!r} takes no smooth link, family or varying spread."
            )

    @property
    def _asks_for_sampled_link(self) -> bool:
        """Whether the arguments rule out the polynomial with normal, constant noise."""
        plain = self.family in ("auto", "normal") and self.spread != "varying"
        return self.link == "smooth" or not plain

    def _is_inverse(self, domains: list[Domain]) -> bool:
        """Whether d and the sharing are chosen on the inverse likelihood."""
        if self.likelihood in ("inverse", "conditional"):
            return self.likelihood == "inverse"
        few = all(one.complete for one in domains) and domains[0].n <= MOST_CONDITIONAL_ROWS
        passes_over_rows = self._asks_for_sampled_link or self.prior in WIDE_PRIORS
        return not few and self.degree != 1 and not passes_over_rows

    def _against_wide_priors(self, prior: str) -> str:
        if prior == "sparse" and self.sandwich not in ("auto", False):
            return "sandwich=True: widening would fill in its zeros"
        return super()._against_wide_priors(prior)

    def _automatic_priors(self, domain: Domain) -> tuple[str, ...]:
        return WIDE_PRIORS if domain.n <= MOST_SPARSE_ROWS else ()

    def _usual_most_components(self, domains: list[Domain]) -> int:
        return 10 if self._is_inverse(domains) else 5

    def _polynomial(self, usual: int | None = None) -> Polynomial:
        return Polynomial(usual if self.degree == "auto" else check_count(self.degree, "degree", 1))

    def _published(self, candidate: Candidate) -> Candidate:
        return candidate.with_parts(likelihood=Slices(self._polynomial(1), published=True))

    def _conditional(self, design: Design, d: int) -> tuple[Likelihood, list[Choice]]:
        """The conditional likelihood that the arguments and the data call for."""
        is_plain = self.degree != "auto" or self.likelihood == "published"
        is_smooth, choices = smooth_or_polynomial(
            "polynomial" if is_plain else self.link, design, d
        )
        polynomial, family = None if is_smooth else self._polynomial(), self.family
        has_exposure = design.extras(0).exposure is not None
        # One spare column can stand for all the unseen ones only if the scores are whitened.
        is_sampled = self._asks_for_sampled_link or design.has_levels or design.maps[0].spare
        if polynomial and not is_sampled:
            return polynomial, choices
        if polynomial and family == "auto" and not has_exposure:
            family = "normal"
        likelihood, further = numeric_link(design, d, family, self.spread, polynomial)
        return likelihood, choices + further

    def _candidates(self, data: Design, d: int) -> dict[str, Candidate]:
        sharing = self._sharing(data.domains)
        inverse = self._is_inverse(data.domains) and not data.has_levels
        candidates = {}
        for shared in sharing:
            # The inverse likelihood scores x, so its evidences compare only on the same rows.
            pooled = shared or (inverse and sharing[0])
            scaled = data.scaled(standardize=self.standardize, pooled=pooled)
            design, choices = self._reduced(scaled, d, pooled)
            likelihood, further = (
                (Slices(self._polynomial()), [MANY_ROWS] * (self.likelihood == "auto"))
                if inverse
                else self._conditional(design, d)
            )
            choices += tuple(further)
            spec = Spec(d, UniformPrior(), likelihood, coupling_of(shared))
            candidates["one frame" if shared else "two frames"] = Candidate(spec, design, choices)
        return candidates

    def _posterior_of(self, data: Design, search: Search) -> Posterior:
        from ...modelling.steps import untying

        candidates = self._candidates(data, search.widest)
        selection, transfer, alone = self._select(candidates, search), None, None
        if untying.can_judge_tie(selection):
            transfer = untying.judge_transfer(selection, self.standardize)
            if transfer.probability < 0.5 and "two frames" in candidates:
                apart = untying.untied(candidates["two frames"], transfer)
                selection = self._select({"untied": apart}, search)
                alone = untying.target_alone(selection, self.standardize)
        return self._with_steps(replace(selection.posterior(), transfer=transfer), alone)

    def _updated(self, selection: "Selection", earlier: Posterior) -> Posterior:
        from ...modelling.steps import untying

        transfer, alone = earlier.transfer, None
        if untying.can_judge_tie(selection):
            transfer = untying.judge_transfer(selection, self.standardize)
        elif not earlier.spec.coupling.tied:
            alone = untying.target_alone(selection, self.standardize)
        return self._with_steps(replace(selection.posterior(), transfer=transfer), alone)

    def _with_steps(self, posterior: Posterior, alone: Any) -> Posterior:
        """``alone`` is the run of an untied target."""
        from ...inference.results import add_messages
        from ...modelling.steps import untying

        tree, spec, design = posterior.tree, posterior.spec, posterior.design
        if is_plain := isinstance(spec.likelihood, Polynomial):
            add_messages(tree, "warnings", untying.link_warnings(tree, design, alone))
        widens = is_plain and design.focus is None if self.sandwich == "auto" else self.sandwich
        if widens and isinstance(spec.likelihood, Polynomial | Smooth) and not posterior.null:
            return posterior.noting(*widen_frames(tree, spec, design))
        return posterior

    def predict(
        self,
        X: Any,
        *,
        domain: Any = None,
        sample_domain: Any = None,
        groups: Any = None,
        exposure: Any = None,
    ) -> np.ndarray:
        """The predictive mean (n,), or in the "positive" family, which may have none, the median.

        Parameters
        ----------
        X : array or table (n, p)
        domain : optional
            The domain of all the rows. By default it is the target, if the fit had one.
        sample_domain, groups : labels (n,), optional
            Each row's own. One that is absent, or that the fit has not seen, is a new one from the
            same population.
        exposure : array (n,), optional
            Needed if the fit had it.
        """
        given = sample_domain, groups, exposure
        return self._predicted(lambda cases, _: self._posterior.mean(cases), X, domain, *given)

    def predict_interval(
        self,
        X: Any,
        prob: float = 0.9,
        *,
        domain: Any = None,
        sample_domain: Any = None,
        groups: Any = None,
        exposure: Any = None,
    ) -> np.ndarray:
        """The ends (n, 2) of the central predictive interval that holds ``prob``: see `predict`."""
        prob, given = check_prob(prob), (X, domain, sample_domain, groups, exposure)
        return self._predicted(lambda cases, _: self._posterior.interval(cases, prob), *given)
