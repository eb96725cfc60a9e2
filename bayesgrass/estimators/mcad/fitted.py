"""What a fitted Bayesian estimator offers, all of it read from its one posterior."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr
from sklearn.utils.validation import check_is_fitted

from ...data import Domain
from ...data.rows import as_pandas, is_dask
from ...diagnostics.fits import Levels
from ...diagnostics.results import check_prob
from ...diagnostics.subspace import SubspacePosterior
from ...modelling.design import Cases, RowData
from ...modelling.draws import best_draw
from ...modelling.gains import domain_summary
from ...modelling.posterior import Posterior
from ...modelling.readings import average_effects
from ...modelling.saving.fits import write_fit
from ...modelling.saving.record import ESTIMATORS, SavedFit
from ...modelling.validation import leave_one_out
from ..inputs import (
    check_aligned,
)
from ..settings import check_count
from ..wrapping import take_rows
from .reporting import ReportingMixin
from .rows import RowArguments, new_row_data
from .tables import new_table

if TYPE_CHECKING:
    import pymc as pm


class FittedMixin(ReportingMixin):
    """The attributes here are set by `MCAD._adopt`."""

    idata_: xr.DataTree
    n_components_: int
    response_name_: str | None
    random_state: Any
    get_params: Callable[..., dict[str, Any]]
    _posterior: Posterior
    _frames: list[np.ndarray]
    _extras: dict[str, Any]
    _target_reordered: bool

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
        coupling = self._posterior.spec.coupling
        return coupling.shared and not coupling.turns

    @property
    def frame_names_(self) -> list[str]:
        """Each domain's variable in ``idata_``."""
        return self._posterior.spec.frame_names(self._posterior.design)

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    @property
    def inclusion_(self) -> np.ndarray:
        """Under the sparse prior, each column's probability of having a part."""
        check_is_fitted(self)
        chances = SubspacePosterior(self.idata_).inclusion
        if chances is None:
            raise AttributeError("inclusion_ needs the sparse prior: fit with prior='sparse'.")
        whole = np.zeros(self._posterior.design.maps[0].reading.encoding.width)
        whole[list(self._posterior.design.maps[0].reading.encoding.owners)] = chances
        return whole

    def _by_domain(
        self, work: Callable[..., np.ndarray], X: Any, domain: Any, arguments: RowArguments
    ) -> np.ndarray:
        """``work(rows, index, extras, which)`` on each domain's rows, put back in order."""
        check_is_fitted(self)
        design = self._posterior.design
        arguments, maps = arguments.checked(X), [one.reading for one in design.maps]
        # Domains of one population have one table. A source and a target have their own.
        rows, missing = None, None
        if design.is_open or arguments.sample_domain is None:
            rows, missing, _ = new_table(self, maps, X, None if design.is_open else domain)
        count = len(arguments.sample_domain) if rows is None else len(rows)
        positions, extras = new_row_data(design, arguments, domain, count)
        parts = []
        for index in np.unique(positions).tolist():
            which = np.flatnonzero(positions == index)
            if rows is None:
                table = take_rows(as_pandas(X), positions == index)
                own, gaps, _ = new_table(self, maps, table, design.names[index])
            else:
                own, gaps = rows[which], None if missing is None else missing[which]
            parts.append(work(own, index, extras.take(which)._replace(missing=gaps), which))
        return np.concatenate(parts)[np.argsort(np.argsort(positions, kind="stable"))]

    def _predicted(
        self,
        work: Callable[[Cases, np.ndarray], np.ndarray],
        X: Any,
        domain: Any,
        sample_domain: Any,
        groups: Any,
        exposure: Any = None,
    ) -> np.ndarray:
        """``work(cases, which)`` on each domain's rows."""

        def on_cases(
            rows: np.ndarray, index: int, extras: RowData, which: np.ndarray
        ) -> np.ndarray:
            return work(self._posterior.cases(rows, index, extras), which)

        return self._by_domain(
            on_cases, X, domain, RowArguments(sample_domain, groups, None, exposure)
        )

    def predict_log_density(
        self,
        X: Any,
        y: Any,
        *,
        domain: Any = None,
        sample_domain: Any = None,
        groups: Any = None,
        exposure: Any = None,
    ) -> np.ndarray:
        """The log predictive density (n,) of each response, on its own scale.

        For a class or a count it is the log probability. See `predict` for the other arguments.
        """
        check_is_fitted(self)
        posterior = self._posterior
        check_aligned(X, y=y)
        y = posterior.design.read_responses(y, None if is_dask(X) else np.shape(X)[0])
        return self._predicted(
            lambda cases, which: posterior.log_density(cases, y[which]),
            *(X, domain, sample_domain, groups, exposure),
        )

    def effects(self, *, domain: Any = None, prob: float = 0.9) -> pd.DataFrame:
        """Each column's average effect on the prediction, in the response's units.

        For a number it is the slope for one unit of the column, averaged over up to 200 training
        rows. For a category's level it is the change in the average prediction if every row had
        that level. These describe the fit, and need not be causal.

        Parameters
        ----------
        domain : optional
            Whose rows. By default the target's if there is one, and else all.
        prob : float
            The mass of the interval.

        Returns
        -------
        DataFrame
            ``effect``, ``effect_low`` and ``effect_high`` by feature, and for classes by feature
            and class, as changes in probability. ``scale`` is the column's SD, or 1 for a level.
        """
        check_is_fitted(self)
        index = self._posterior.design.position(domain)
        return average_effects(self._posterior, index, check_prob(prob))

    def domain_summary(self) -> pd.DataFrame:
        """How each domain stands to the others. The first call fits each domain alone.

        Returns
        -------
        DataFrame
            By domain: its labelled ``rows``; its largest ``angle`` from the common subspace (the
            source's, with ``X_target``), in degrees; the ``gain`` in its total leave-one-out log
            score that the other domains bring, with the paired error ``gain_se``; ``helped``, a
            gain above twice that error; and the posterior probability that it is ``related`` to
            them. A domain needs five labelled rows or groups, not all alike, to have a gain.
        """
        check_is_fitted(self)
        return domain_summary(self._posterior)

    def _levels_found(self) -> Levels:
        design, table = self._posterior.design, None
        if len(design.domains) > 1:
            # What a source gains from its target is seldom asked, and costs a fit of the source.
            table = domain_summary(self._posterior, first=0 if design.is_open else 1)
        return Levels(table, design.is_open, design.group_labels is not None)

    @property
    def _domain_names(self) -> list[Any]:
        return self._posterior.design.names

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
