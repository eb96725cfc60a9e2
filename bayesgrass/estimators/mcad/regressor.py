"""Bayesian dimension reduction for a numeric response."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_is_fitted

from ...data import Domain
from ...diagnostics.fits import DOMAINS
from ...diagnostics.results import check_prob
from ...likelihoods.link import Link, UntiedLinks, link_from
from ..settings import check_count
from .base import MCAD
from .draws import PREDICTIVE_DRAWS, Mixture, checked_rows, loo_weights, row_blocks, stacked_draws
from .link_verdicts import can_stand_alone, judge_transfer, link_warnings
from .links import fit_link_scales, link_domains, with_link_scales
from .sandwich import widen_frames
from .scaling import scale_domains
from .setups import Setup, Transfer

if TYPE_CHECKING:
    from .selection import Candidates, Sampler

# Past this many rows, passing over them at every step takes minutes.
MOST_CONDITIONAL_ROWS = 20_000
MANY_ROWS_NOTE = (
    "With so many rows the inverse likelihood was used, which needs only the slices' moments. "
    "Predictions use a link that was fitted afterwards to a random subset of the rows."
)
UNTIED_NOTE = (
    "The source did not explain the target's responses, so each domain has a link of its own, "
    "fitted to its own rows."
)


class MCADRegressor(RegressorMixin, MCAD):
    """Monte Carlo acquired directions for a numeric response: a posterior over the subspace.

    By default the response is a polynomial of a few projections of x, with the coefficients and
    the noise integrated out. A target domain has its own offset, gain and noise, and a learnt tie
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
        conditional up to 20,000 rows. "published" is equation 6.5 of Shaw (2014), which has no
        evidence and is not calibrated.
    degree : int or "auto"
        Of the link. "auto" is 5, 4 and 3 for one, two and three directions, and 2 up to ten. It
        is 1 beyond that, and for the published likelihood.
    slices : int or increasing numbers, optional
        For the inverse and published likelihoods and the penalties: see `Domain`.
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
    sandwich : bool
        Widen the draws of the frames, with a note, if a link that misfits or uneven noise has left
        them too close. It applies to the conditional likelihood, and changes no prediction,
        evidence or leave-one-out score. False keeps the posterior of ``model_`` as it is.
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
        degree: int | str = "auto",
        slices: Any = None,
        prior: str = "uniform",
        prior_components: Any = None,
        prior_sigma: float | None = None,
        penalty: str | None = None,
        penalty_sigma: float = 1.0,
        shared: bool | str = "auto",
        standardize: bool = True,
        max_features: int | str | None = "auto",
        estimate: str = "mean",
        sandwich: bool = True,
        draws: int = 500,
        chains: int = 4,
        cores: int | None = None,
        progressbar: bool = True,
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.max_components = max_components
        self.likelihood = likelihood
        self.degree = degree
        self.slices = slices
        self.prior = prior
        self.prior_components = prior_components
        self.prior_sigma = prior_sigma
        self.penalty = penalty
        self.penalty_sigma = penalty_sigma
        self.shared = shared
        self.standardize = standardize
        self.max_features = max_features
        self.estimate = estimate
        self.sandwich = sandwich
        self.draws = draws
        self.chains = chains
        self.cores = cores
        self.progressbar = progressbar
        self.random_state = random_state

    def _check_settings(self, has_target: bool) -> None:
        super()._check_settings(has_target)
        if self.sandwich not in (True, False):
            raise ValueError(f"sandwich must be True or False; got {self.sandwich!r}.")

    def _family(self, domains: list[Domain]) -> str:
        """The likelihood on which d and the sharing are chosen."""
        if self.likelihood in ("inverse", "conditional"):
            return self.likelihood
        few = all(one.complete for one in domains) and domains[0].n <= MOST_CONDITIONAL_ROWS
        return "conditional" if few or self.degree == 1 else "inverse"

    def _usual_most_components(self, domains: list[Domain]) -> int:
        return 5 if self._family(domains) == "conditional" else 10

    def _setups(self, domains: list[Domain], d: int) -> list[Setup]:
        degree = None if self.degree == "auto" else check_count(self.degree, "degree", 1)
        sharing, family = self._sharing(domains), self._family(domains)
        if not domains[-1].n and not sharing[0]:
            raise ValueError(
                "A target with a frame of its own needs labelled rows, and y_target has none. With "
                "the same columns use shared=True, or see CDE and GeodesicFlowKernel."
            )
        # The inverse likelihood scores x, so its evidences compare only on the same scaled rows.
        pooled = {shared: shared or (family == "inverse" and sharing[0]) for shared in sharing}
        setups = []
        for shared in sharing if domains[-1].n else [True]:
            scaled = self._scaled(domains, pooled[shared])
            reduced, scalings, notes = self._reduced(*scaled, d, pooled[shared])
            if family == "inverse" and self.likelihood == "auto":
                notes += (MANY_ROWS_NOTE,)
            setups.append(Setup(reduced, scalings, shared, family, {"degree": degree}, notes))
        return setups

    def _add_likelihood(self, setup: Setup, frames: list) -> None:
        from ...likelihoods.adaptation import Units, on_one_footing
        from ...likelihoods.conditional import conditional_term, untied_terms
        from ...likelihoods.inverse import rld_likelihood
        from ...likelihoods.published import published_likelihood

        degree = _degree(setup, frames[0].type.shape[1] if frames else 0)
        if setup.extras.get("untied"):
            untied_terms("data", frames, setup.domains, degree)
        elif setup.likelihood == "conditional":
            units = [Units(one.centre, one.scale) for one in setup.scalings]
            whole = all(one.basis is None for one in setup.scalings)
            footing = units if whole and on_one_footing(units, setup.domains) else None
            adapt = setup.domains[-1].n > 0
            conditional_term("data", frames, setup.domains, degree, adapt=adapt, footing=footing)
        else:
            add = rld_likelihood if setup.likelihood == "inverse" else published_likelihood
            add("data", frames, setup.domains)

    def _finish(self, candidates: "Candidates", sampler: "Sampler", null: bool) -> None:
        from ...inference.results import add_messages
        from .building import term_inputs

        setup, d = self._setup, self.n_components_
        self._link_degree = 0 if null else _degree(setup, d)
        self._link_scales = None
        if setup.likelihood != "conditional":
            self._link_scales = fit_link_scales(self.idata_, setup, self._link_degree)
        if null and self._link_scales is None:
            model = candidates.model(0)
            draws = stacked_draws(candidates.result(0), PREDICTIVE_DRAWS) if model.free_RVs else {}
            self._link_draws = term_inputs(model, draws)
        else:
            self._link_draws = self._link_inputs(stacked_draws(self.idata_, PREDICTIVE_DRAWS))
        alone = self._target_alone(setup, sampler) if setup.extras.get("untied") else None
        add_messages(self.idata_, "warnings", link_warnings(self.idata_, setup, alone))
        if self.sandwich and setup.likelihood == "conditional" and not null:
            add_messages(self.idata_, "notes", widen_frames(self.idata_, setup))

    def _link_inputs(self, draws: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        from .building import term_inputs

        if self._link_scales is None:
            return term_inputs(self.model_, draws)
        return with_link_scales([draws[name] for name in self.frame_names_], self._link_scales)

    def _review(
        self, chosen: "Candidates", setups: list[Setup], sampler: "Sampler"
    ) -> Setup | None:
        """Untie the domains if a tie is improbable, unless one frame was asked for."""
        self.transfer_ = self._transfer(chosen, sampler)
        apart = setups[-1]
        if self.transfer_ is None or self.transfer_.probability >= 0.5 or apart.shared:
            return None
        extras, notes = apart.extras | {"untied": True}, (*apart.notes, UNTIED_NOTE)
        return apart._replace(extras=extras, notes=notes)

    def _transfer(self, chosen: "Candidates", sampler: "Sampler") -> Transfer | None:
        setup, joint = chosen.setup, chosen.result(self.n_components_)
        if "data_tie" not in joint["posterior"] or joint["evidence"].attrs["refusal"]:
            return None
        if not can_stand_alone(setup.domains[-1]):
            return None
        return judge_transfer(joint, self._target_alone(setup, sampler), setup.domains[0])

    def _target_alone(self, setup: Setup, sampler: "Sampler") -> xr.DataTree:
        """A run for the target's evidence with no source, under the same prior for its frame."""
        key = ("target alone", setup.shared, self.n_components_)
        if key in sampler.kept:
            return sampler.kept[key]
        domains, means = setup.domains[1:], setup.prior_means and setup.prior_means[-1:]
        if setup.shared:
            # The source's scaling would handicap it. A prior's centre must keep its meaning.
            each = self.standardize and not means and setup.scalings[1].basis is None
            domains, _ = scale_domains(domains, standardize=each, pooled=False)
        alone = setup._replace(
            domains=domains,
            scalings=setup.scalings[1:],
            prior_means=means,
            extras={"degree": setup.extras["degree"]},
        )
        options = self._sampler_options(setup) | {"draws": 1}
        model = self._build(alone, self.n_components_)
        sampler.kept[key] = sampler(model, (2,), "target alone, ", **options)
        return sampler.kept[key]

    def _link(
        self, inputs: Mapping[str, np.ndarray] | None = None, observed: bool = True
    ) -> Link | UntiedLinks:
        check_is_fitted(self)
        degree = self._link_degree if inputs is None else _degree(self._setup, self.n_components_)
        if self._link_scales is not None:
            degree = self._link_degree
        domains = link_domains(self._setup)
        return link_from(self._link_draws if inputs is None else inputs, domains, degree, observed)

    def predict(self, X: Any, *, domain: str | None = None) -> np.ndarray:
        """The posterior mean response (n,).

        ``domain`` is "source" or "target". By default it is the target, if the fit had one.
        """
        rows, which = self._new_coordinates(X, domain)
        link = self._link()
        blocks = row_blocks(len(rows), PREDICTIVE_DRAWS)
        return np.concatenate([link.expected(which, rows[block]).mean(axis=0) for block in blocks])

    def predict_interval(
        self, X: Any, prob: float = 0.9, *, domain: str | None = None
    ) -> np.ndarray:
        """The ends (n, 2) of the central predictive interval that holds ``prob``."""
        rows, which = self._new_coordinates(X, domain)
        link, prob = self._link(), check_prob(prob)
        laws = (link.predictive(which, rows[b]) for b in row_blocks(len(rows), PREDICTIVE_DRAWS))
        return np.concatenate([Mixture(law).interval(prob) for law in laws])

    def leave_one_out(self) -> pd.DataFrame:
        """Each labelled row's prediction from the other rows, by importance sampling.

        Returns
        -------
        DataFrame
            ``domain``, ``observed``, ``predicted``, the 90% interval's ``lower`` and ``upper``,
            ``pit`` (the predictive probability of a lower response) and ``pareto_k`` (above 0.7 the
            row's figures are rough). It covers at most 2000 rows of each domain.
        """
        link, tables = self._link(), []
        domains = link_domains(self._setup)
        for index, (domain, rows) in enumerate(zip(domains, checked_rows(domains), strict=True)):
            for block in row_blocks(len(rows), PREDICTIVE_DRAWS):
                y = domain.y[rows[block]]
                law = link.left_out(index, domain.rows(rows[block]), y)
                weights, pareto_k = loo_weights(law.logpdf(y))
                mixture = Mixture(law, weights)
                lower, upper = mixture.interval(0.9).T
                columns = {"domain": DOMAINS[index], "observed": y, "predicted": mixture.mean()}
                columns |= {"lower": lower, "upper": upper, "pit": mixture.cdf(y)}
                tables.append(pd.DataFrame(columns | {"pareto_k": pareto_k}))
        return pd.concat(tables, ignore_index=True)

    def _simulate(
        self,
        draws: Mapping[str, np.ndarray],
        rows: list[np.ndarray],
        observed: bool,
        rng: np.random.Generator,
    ) -> np.ndarray:
        inputs, parts = self._link_inputs(draws), []
        X = [domain.rows(own) for domain, own in zip(self.domains_, rows, strict=True)]
        for block in row_blocks(len(inputs["noise"]), sum(map(len, X))):
            link = self._link({key: value[block] for key, value in inputs.items()}, observed)
            parts.append(np.hstack(link.simulate(X, rng)))
        return np.concatenate(parts)


def _degree(setup: Setup, d: int) -> int:
    if d == 0:
        return 0
    if setup.extras["degree"] is not None:
        return setup.extras["degree"]
    if setup.likelihood == "published":
        return 1
    return {1: 5, 2: 4, 3: 3}.get(d, 2 if d <= 10 else 1)
