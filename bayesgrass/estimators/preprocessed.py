"""Preprocessing for both domains, where a Pipeline would reach the source alone."""

import warnings
from contextlib import suppress
from inspect import signature
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.stats import rankdata
from sklearn.base import BaseEstimator, clone
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import get_tags

from ..data.responses import read_response
from ..data.rows import as_pandas, column_names
from ..errors import BayesgrassWarning
from .inputs import ORDER_IN_DOUBT, PREFIXES, check_response, domain_index, in_order
from .settings import check_choice
from .wrapping import Wrapper, check_lengths, take_rows, target_arguments

# The rank correlation under which two fits of a preprocessor disagree about a column.
LEAST_AGREEMENT = 0.7


class Preprocessed(Wrapper):
    """An estimator for two domains, with a preprocessor in front of each.

    It has the methods of ``estimator``. They mean the target if there is one, and take
    ``domain="source"``. Column names reach the estimator where the preprocessor can give them.

    Parameters
    ----------
    preprocessor : transformer
        Any from scikit-learn, or a Pipeline. It sees unlabelled rows too, unless it needs ``y``.
    estimator : estimator
    fit_on : {"each", "pooled", "source"}
        "each" fits a copy to each domain, which also removes their differences in origin and
        scale. The others fit one copy, to the rows of both or of the source. Use them where the
        domains share a frame and a learnt basis, as of PCA, must mean the same in both.
    target_preprocessor : transformer or "passthrough", optional
        For a target that needs other steps than the source. ``fit_on`` must be "each".

    Attributes
    ----------
    preprocessor_, target_preprocessor_, estimator_
        The fitted clones.

    Examples
    --------
    >>> from sklearn.preprocessing import StandardScaler
    >>> from bayesgrass import RLD, AdaptedClassifier
    >>> rng = np.random.default_rng(0)
    >>> X, Z = rng.normal(size=(300, 4)), rng.normal(500, 100, size=(30, 2))
    >>> fit = Preprocessed(StandardScaler(), AdaptedClassifier(RLD(1)))
    >>> fit = fit.fit(X, X[:, 0] > 0, X_target=Z, y_target=Z[:, 1] > 500)
    >>> fit.predict([[500, 700], [500, 300]])
    array([ True, False])
    """

    _fitted_name = "estimator_"

    def __init__(
        self,
        preprocessor: Any,
        estimator: Any,
        *,
        fit_on: str = "each",
        target_preprocessor: Any = None,
    ) -> None:
        self.preprocessor = preprocessor
        self.estimator = estimator
        self.fit_on = fit_on
        self.target_preprocessor = target_preprocessor

    def fit(self, X: Any, y: Any = None, *, X_target: Any = None, y_target: Any = None) -> Self:
        """Fit the preprocessors, then the estimator to what they give."""
        check_choice(self.fit_on, "fit_on", ("each", "pooled", "source"))
        if self.target_preprocessor is not None and self.fit_on != "each":
            raise ValueError("A target_preprocessor is fitted to the target: use fit_on='each'.")
        if get_tags(self).target_tags.required:
            y = check_response(self, y)
        target = target_arguments(self.estimator, X_target, y_target)
        X, X_target = as_pandas(X), as_pandas(X_target)
        aligned = in_order(X_target, column_names(X))
        tables = [X] if X_target is None else [X, aligned]
        steps = self._fit_steps(tables, [y, y_target][: len(tables)])
        if target:
            target["X_target"] = _transformed(steps[1], aligned)
        source = _transformed(steps[0], X)
        fitted = clone(self.estimator).fit(source, y, **target)
        copies = steps[0] is not steps[-1] and self.target_preprocessor is None
        if copies and _needs_same_columns(fitted):
            _warn_if_unlike(source, steps[1], X)

        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        self._keep(fitted)
        self._target_reordered = aligned is not X_target
        for prefix, step, table in zip(PREFIXES, steps, tables, strict=False):
            setattr(self, f"{prefix}preprocessor_", step)
            setattr(self, f"{prefix}n_features_in_", getattr(step, "n_features_in_", None))
            if (names := column_names(table)) is not None:
                setattr(self, f"{prefix}feature_names_in_", np.array(names, dtype=object))
        return self

    def _fit_steps(self, tables: list[Any], responses: list[Any]) -> list[Any]:
        """A fitted preprocessor for each domain."""
        if self.fit_on == "each" or len(tables) == 1:
            own = self.target_preprocessor
            steps = [self.preprocessor, self.preprocessor if own is None else own]
            return [
                _fitted(step, [table], [y])
                for step, table, y in zip(steps, tables, responses, strict=False)
            ]
        _check_same_columns(*tables)
        count = 2 if self.fit_on == "pooled" else 1
        return [_fitted(self.preprocessor, tables[:count], responses[:count])] * 2

    def _prepared(self, X: Any, domain: str | None) -> Any:
        which = domain_index(self, domain)
        names = getattr(self, f"{PREFIXES[which]}feature_names_in_", None)
        if which and self._target_reordered and column_names(X) is None:
            raise ValueError(ORDER_IN_DOUBT)
        X = in_order(as_pandas(X), None if names is None else list(names))
        try:
            return _transformed(getattr(self, f"{PREFIXES[which]}preprocessor_"), X)
        except ValueError as error:
            if which:
                error.add_note("The rows were read as the target's; domain='source' changes that.")
            raise


def _step(preprocessor: Any) -> Any:
    """An unfitted copy. As in a Pipeline, "passthrough" changes nothing."""
    return FunctionTransformer() if preprocessor == "passthrough" else clone(preprocessor)


def _fitted(preprocessor: Any, tables: list[Any], responses: list[Any]) -> Any:
    """A copy fitted to these domains' rows: the labelled ones, if any part of it needs y."""
    step = _step(preprocessor)
    if not any(map(_needs_response, [step, *step.get_params().values()])):
        return step.fit(_stacked(tables))
    given = []
    for table, y in zip(tables, responses, strict=True):
        if y is not None:
            values, labelled = read_response(y)
            check_lengths(table, labelled)
            given += [(take_rows(table, labelled), values)] if labelled.any() else []
    if not given:
        raise ValueError(
            "The preprocessor needs responses, and a domain has none. If that is the target, pass "
            "fit_on='source'."
        )
    return step.fit(_stacked([rows for rows, _ in given]), np.concatenate([y for _, y in given]))


def _needs_response(part: Any) -> bool:
    if not isinstance(part, BaseEstimator) or not hasattr(part, "fit"):
        return False
    y = signature(part.fit).parameters.get("y")
    # SelectKBest and its kin leave it to their score_func to ask for y.
    asks = hasattr(part, "score_func") or (y is not None and y.default is y.empty)
    return asks or get_tags(part).target_tags.required


def _stacked(tables: list[Any]) -> Any:
    if len(tables) == 1:
        return tables[0]
    if all(isinstance(table, list) for table in tables):
        return tables[0] + tables[1]
    if all(isinstance(table, pd.DataFrame | pd.Series) for table in tables):
        return pd.concat(tables, ignore_index=True)
    return np.concatenate(tables)


def _check_same_columns(X: Any, X_target: Any) -> None:
    layouts = [column_names(table) for table in (X, X_target)]
    shapes = [table.shape[1:] for table in (X, X_target) if hasattr(table, "shape")]
    for pair in (shapes, [names for names in layouts if names]):
        if len(pair) == 2 and pair[0] != pair[1]:
            raise ValueError(
                f"One preprocessor for both domains needs the same columns, but X has {pair[0]} "
                f"and X_target has {pair[1]}. Pass fit_on='each'."
            )


def _needs_same_columns(fitted: Any) -> bool:
    """Whether the innermost estimator takes a column to mean the same in both domains."""
    if isinstance(fitted, Wrapper):
        return _needs_same_columns(fitted._inner())
    if hasattr(fitted, "reducer_"):
        return _needs_same_columns(fitted.reducer_)
    return getattr(fitted, "shared", getattr(fitted, "_same_columns", False)) is True


def _warn_if_unlike(source: Any, target_step: Any, X: Any) -> None:
    """Compare what the two copies make of the source's rows. Scalers rank them alike."""
    try:
        with warnings.catch_warnings(action="ignore"):
            other = target_step.transform(X)
    except ValueError:  # It takes only the target's columns or categories.
        return
    if np.ndim(source) != 2 or np.shape(source) != np.shape(other):
        return
    every = 1 + len(source) // 2000
    a, b = (rankdata(np.asarray(rows)[::every], axis=0) for rows in (source, other))
    a, b = a - a.mean(axis=0), b - b.mean(axis=0)
    lengths = np.linalg.norm(a, axis=0) * np.linalg.norm(b, axis=0)
    if unlike := np.count_nonzero((a * b).sum(axis=0) < LEAST_AGREEMENT * lengths):
        warnings.warn(
            f"The preprocessor was fitted to each domain apart, and {unlike} of its {len(lengths)} "
            "columns do not mean the same in both, as the estimator assumes. Pass fit_on='pooled'.",
            BayesgrassWarning,
            stacklevel=3,
        )


def _transformed(step: Any, X: Any) -> Any:
    """The preprocessed rows. A table stays a table, if the step can name its columns."""
    rows = step.transform(X)
    if isinstance(X, pd.DataFrame) and isinstance(rows, np.ndarray) and rows.ndim == 2:
        # A Pipeline has the method even if one of its steps cannot answer.
        with suppress(AttributeError):
            names = step.get_feature_names_out() if column_names(X) else None
            return pd.DataFrame(rows, index=X.index, columns=names)
    return rows
