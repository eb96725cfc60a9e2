"""What every two-domain estimator does with its arguments.

Fitting records ``n_features_in_`` and ``feature_names_in_`` for the source, and
``target_n_features_in_`` and ``target_feature_names_in_`` for a target.
"""

import re
import traceback
import warnings
from typing import Any

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.exceptions import DataConversionWarning
from sklearn.utils.validation import check_is_fitted

from ..data import Domain, checks, match_domains
from ..data.rows import as_matrix, as_pandas, check_finite, column_names, is_dask
from ..errors import BayesgrassWarning

PREFIXES, SUFFIXES = ("", "target_"), ("", "_target")
ORDER_IN_DOUBT = (
    "X has no column names, and X_target's columns were put in the source's order during fit, so "
    "their order is in doubt. Pass a DataFrame."
)


class TwoDomainTransformerMixin(TransformerMixin):
    """For transformers whose ``transform`` means the target when there is one."""

    def fit_transform(self, X: Any, y: Any = None, **fit_params: Any) -> Any:
        """Fit, and return the source's scores."""
        return self.fit(X, y, **fit_params).transform(X, domain="source")


def fit_domains(
    estimator: Any,
    X: Any,
    y: Any,
    X_target: Any = None,
    y_target: Any = None,
    *,
    kind: str,
    slices: Any = None,
    same_columns: bool = False,
    checked: bool = False,
) -> list[Domain]:
    """Check the arguments of a supervised fit, and return ``[source]`` or ``[source, target]``.

    The domains are matched. With ``same_columns`` they must have the same features. With
    ``checked``, the caller runs the data check on the cells.
    """
    y = check_response(estimator, y)
    if X_target is None and y_target is not None:
        raise ValueError("y_target was given without X_target.")
    source = match_domains([Domain(X, y, kind=kind, slices=slices)])[0]
    domains = [source]
    aligned = in_order(X_target, source.columns)
    if X_target is not None:
        try:
            domains.append(Domain(aligned, y_target, kind=source.kind, slices=source.cuts))
        except (TypeError, ValueError) as error:
            raise type(error)(re.sub(r"\b([Xy])\b(?!')", r"\1_target", str(error))) from None
    check_labels([domain.labels for domain in domains])
    layouts = [(domain.p, domain.columns) for domain in domains]
    _record(estimator, layouts, same_columns, aligned is not X_target)
    for suffix, table, given, domain in zip(
        SUFFIXES, (X, X_target), (y, y_target), domains, strict=False
    ):
        check_aligned(table, **{f"y{suffix}": given})
        # Of a Dask collection only some rows are at hand, and not under their own numbers.
        rows = None if checked or is_dask(table) else domain._rows.values
        _check(estimator, rows, domain.columns, suffix)
    if source.kind == "continuous" and slices is not None:
        checks.warn(checks.thin_slices(source.counts))
    return match_domains(domains)


def check_aligned(X: Any, **others: Any) -> None:
    """Warn of pandas arguments that have the row labels of ``X`` in another order."""
    checks.warn(checks.misaligned(X, **others))


def _check(estimator: Any, rows: np.ndarray | None, columns: Any, suffix: str) -> None:
    """The data check of one domain, and its record for the check at prediction."""
    if rows is not None:
        checks.warn(checks.check_training(rows, columns, f"X{suffix}"), stacklevel=4)
        extents = vars(estimator).setdefault("_extents", {})
        extents[SUFFIXES.index(suffix)] = checks.Extent.learn(rows)
    if suffix:
        warn_if_cross_validated()


def warn_if_cross_validated() -> None:
    """Call when given a target. Nothing in the data need show that scikit-learn is splitting X."""
    callers = (frame.f_globals.get("__name__") for frame, _ in traceback.walk_stack(None))
    if "sklearn.model_selection._validation" in callers:
        message = (
            "GridSearchCV and cross_validate hold out rows of the source, and a fit with X_target "
            "scores them as the target's. Use TargetSearchCV, which holds out target rows."
        )
        checks.warn([message], stacklevel=5)


def fit_rows(
    estimator: Any, X: Any, X_target: Any = None, *, same_columns: bool = False
) -> list[np.ndarray]:
    """Check the features of a fit, and return ``[X]`` or ``[X, X_target]`` as arrays of floats."""
    aligned = in_order(X_target, column_names(X))
    tables = {"X": X} if X_target is None else {"X": X, "X_target": aligned}
    arrays = [_checked(table, name) for name, table in tables.items()]
    names = [column_names(table, name) for name, table in tables.items()]
    layouts = [(array.shape[1], columns) for array, columns in zip(arrays, names, strict=True)]
    _record(estimator, layouts, same_columns, aligned is not X_target)
    for rows, columns, suffix in zip(arrays, names, SUFFIXES, strict=False):
        _check(estimator, rows, columns, suffix)
    return arrays


def new_rows(
    estimator: Any, X: Any, domain: str | None = None, *, either: bool = False
) -> tuple[np.ndarray, int]:
    """Check rows to transform or predict. Return them, and 0 for the source or 1 for the target.

    ``domain=None`` means the target if the fit had one. Named columns may come in any order.
    With ``either`` both domains go through one map, so the rows may be those of either.
    """
    which = domain_index(estimator, domain)
    owner = type(estimator).__name__
    width = getattr(estimator, f"{PREFIXES[which]}n_features_in_")
    fitted = getattr(estimator, f"{PREFIXES[which]}feature_names_in_", None)
    hint = " It means the target: pass domain='source' for source rows." if which else ""
    names = column_names(X)
    if fitted is not None and names is not None:
        if set(names) != set(fitted):
            raise ValueError(
                "The feature names should match those that were passed during fit. "
                f"{_difference(list(fitted), names)}{hint}"
            )
        X = in_order(X, list(fitted))
    rows = _checked(X, "X")
    if rows.shape[1] != width:
        raise ValueError(
            f"X has {rows.shape[1]} features, but {owner} is expecting {width} features as input."
            + hint
        )
    if fitted is not None and names is None:
        if which and estimator._target_reordered:
            raise ValueError(ORDER_IN_DOUBT)
        warnings.warn(
            f"X does not have valid feature names, but {owner} was fitted with feature names.",
            BayesgrassWarning,
            stacklevel=3,
        )
    extents = getattr(estimator, "_extents", {})
    if domain is None and len(extents) == 2 and not either:
        checks.warn(checks.mistaken_domain(rows, extents[0], extents[1]))
    names = None if fitted is None else list(fitted)
    far = [one.far_rows(rows, names) for k, one in extents.items() if either or k == which]
    if far and all(far):
        checks.warn(far[-1])
    return rows, which


def domain_index(estimator: Any, domain: str | None) -> int:
    """0 for the source and 1 for the target of a fitted estimator."""
    check_is_fitted(estimator)
    has_target = hasattr(estimator, "target_n_features_in_")
    if domain not in (None, "source", "target"):
        raise ValueError(f"domain must be 'source' or 'target'; got {domain!r}.")
    if domain == "target" and not has_target:
        raise ValueError("domain='target' needs a fit that was given X_target.")
    return int(has_target and domain != "source")


def check_components(n_components: Any, most: int, why: str = "the number of features") -> int:
    """``n_components`` as an integer from 1 to ``most``; ``why`` says what sets that limit."""
    whole = isinstance(n_components, int | np.integer) and not isinstance(n_components, bool)
    if not whole or not 1 <= n_components <= most:
        raise ValueError(
            f"n_components must be an integer from 1 to {most} ({why}); got "
            f"n_components={n_components!r}."
            + (" The data have 1 feature(s)." if most <= 1 else "")
        )
    return int(n_components)


def check_response(estimator: Any, y: Any) -> Any:
    """``y``, which must be given. A single column is flattened, with scikit-learn's warning."""
    if y is None:
        name = type(estimator).__name__
        raise ValueError(f"{name} requires y to be passed, but the target y is None.")
    y = as_pandas(y)
    shape = y.shape if hasattr(y, "shape") else np.asarray(y).shape
    if shape[1:] != (1,):
        return y
    message = "A column-vector y was passed when a 1d array was expected."
    warnings.warn(message, DataConversionWarning, stacklevel=3)
    return y.iloc[:, 0] if hasattr(y, "iloc") else (y if is_dask(y) else np.asanyarray(y))[:, 0]


def check_labels(labels: list[list[Any]]) -> None:
    """Refuse fractions as class labels, and a labelled target with none of the source's classes."""
    for name, own in zip(("y", "y_target"), labels, strict=False):
        if any(isinstance(label, float) and not label.is_integer() for label in own):
            raise ValueError(
                f"Unknown label type: {name} is continuous, and classes are needed. "
                "Use a regressor."
            )
    if labels[-1] and not set(labels[0]) & set(labels[-1]):
        raise ValueError(
            f"y and y_target share no class: y has {labels[0][:5]} and y_target has "
            f"{labels[-1][:5]}."
        )
    if -1 in labels[-1] and -1 not in labels[0]:
        warnings.warn(
            "y_target has the label -1 and y does not, so -1 becomes a class of its own. If it "
            "marks unlabelled rows, use NaN or None for them.",
            BayesgrassWarning,
            stacklevel=2,
        )


def in_order(table: Any, names: list[str] | None) -> Any:
    """A table with exactly these columns, put in this order. Anything else is returned as it is."""
    own = column_names(table, "X_target")
    if own is None or names is None or own == names or set(own) != set(names):
        return table
    return as_pandas(table)[names]


def _checked(table: Any, name: str) -> np.ndarray:
    values = as_matrix(table.compute() if is_dask(table) else table, name)
    if len(values) == 0:
        raise ValueError(f"{name} has no rows.")
    check_finite(values, name, column_names(table, name))
    return values.astype(float, copy=False)


def _difference(expected: list[str], given: list[str]) -> str:
    missing, unexpected = sorted(set(expected) - set(given)), sorted(set(given) - set(expected))
    return f"Missing: {missing[:8]}. Unexpected: {unexpected[:8]}."


def _record(
    estimator: Any, layouts: list[tuple[int, list[str] | None]], same: bool, reordered: bool
) -> None:
    """Check the domains' widths and names against each other, and store them."""
    (p, names), (q, target_names) = layouts[0], layouts[-1]
    remedy = "RLD, MCADRegressor and MCADClassifier take different columns, with shared=False."
    if same and p != q:
        raise ValueError(
            f"{type(estimator).__name__} needs the same columns in both domains here, but X has "
            f"{p} and X_target has {q}. {remedy}"
        )
    if same and names and target_names and names != target_names:
        raise ValueError(
            f"X_target must have the columns of X. {_difference(names, target_names)} {remedy}"
        )
    # A second fit must not inherit the first one's target.
    for name in list(vars(estimator)):
        if name in ("feature_names_in_", "_extents") or (
            name.startswith("target_") and name.endswith("_")
        ):
            delattr(estimator, name)
    estimator._target_reordered = reordered
    for prefix, (width, columns) in zip(PREFIXES, layouts, strict=False):
        setattr(estimator, f"{prefix}n_features_in_", width)
        if columns is not None:
            setattr(estimator, f"{prefix}feature_names_in_", np.array(columns, dtype=object))
