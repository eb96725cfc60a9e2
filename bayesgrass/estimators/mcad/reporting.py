"""How a Bayesian fit presents itself: its summary, findings, report and notebook display."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, cast

import pandas as pd
from sklearn import get_config
from sklearn.exceptions import NotFittedError
from sklearn.utils import estimator_html_repr

from ...diagnostics import summary
from ...diagnostics.findings import Findings
from ...diagnostics.fits import DOMAINS, Fit, Levels
from ...modelling.saving.files import writable_path, write_whole


class ReportingMixin:
    """Readings of a fit, made from its stored draws. List it before ``BaseEstimator``."""

    def summary(self, *, domain: str = "source", prob: float = 0.9) -> pd.DataFrame:
        """Each feature's importance and loadings, with intervals: see `bayesgrass.summary`.

        Parameters
        ----------
        domain : {"source", "target"}
            Whose features. The source's by default, like ``components_``.
        prob : float
            The mass of the intervals.

        Returns
        -------
        DataFrame
            Printed, it first says whether a direction was found, and gives any warnings.
        """
        fit = self._as_fit()
        frames = dict(zip(DOMAINS, fit.frame_names_, strict=False))
        frames |= dict(zip(getattr(fit, "_domain_names", ()), fit.frame_names_, strict=False))
        if domain not in frames:
            raise ValueError(f"This fit's domains are {list(frames)}, not {domain!r}.")
        return summary(fit, frames[domain], prob)

    def findings(self) -> dict[str, Any]:
        """What was found and why it might be doubted, as data that `json.dumps` takes.

        Returns
        -------
        dict
            - ``found``: whether the data support any direction.
            - ``headline``, ``sentences``: the findings in words.
            - ``distrust``: the reasons for caution, often none.
            - ``notes``: what the uncertainty is conditional on.
            - ``n_components``, ``prob``, ``evidence``, ``dimensions``, ``transfer``, ``domains``,
              ``frames`` and ``leave_one_out``: the figures behind the words, None where there
              are none. Here ``helped`` is a measured gain, as in `domain_summary`.
        """
        return self._findings().data()

    def report(
        self,
        path: str | os.PathLike[str],
        *,
        title: str | None = None,
        tables: Mapping[str, pd.DataFrame] | None = None,
    ) -> Path:
        """Write the findings, figures, tables, model and settings as one self-contained page.

        Parameters
        ----------
        path : str or path
            The HTML file. An existing one is replaced only once the new page is complete.
        title : str, optional
        tables : dict of DataFrames by heading, optional
            Further tables to show under the findings, such as errors on held-out rows.

        Returns
        -------
        Path
        """
        from ...plots.report import report_html  # fitting need not wait for matplotlib

        path, tables = writable_path(path, "report.html"), {} if tables is None else tables
        if not isinstance(tables, Mapping) or not all(
            isinstance(table, pd.DataFrame) for table in tables.values()
        ):
            raise TypeError('tables must be a dict of DataFrames, such as {"Errors": table}.')
        page = report_html(self._findings(), title, tables)
        write_whole(path, page.encode("utf-8", "backslashreplace"))
        return path

    def _repr_mimebundle_(self, **kwargs: Any) -> dict[str, str]:
        page = self._repr_html_()
        return {"text/plain": repr(self)} | ({} if page is None else {"text/html": page})

    def _repr_html_(self) -> str | None:
        if get_config()["display"] != "diagram":
            return None
        if not hasattr(self, "idata_"):
            return estimator_html_repr(self)
        from ...plots.pages import notebook_html

        return notebook_html(self._findings())

    def _findings(self) -> Findings:
        fit = self._as_fit()
        return Findings(fit, fit.leave_one_out(), self._levels_found())

    def _levels_found(self) -> Levels:
        return Levels()

    def _as_fit(self) -> Fit:
        if not hasattr(self, "idata_"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet: call `fit` first.")
        return cast(Fit, self)
