"""What the estimators that wrap a two-domain estimator share."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, MetaEstimatorMixin
from sklearn.utils import Tags, _safe_indexing, get_tags, indexable
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import _check_feature_names_in, check_is_fitted, has_fit_parameter

from .inputs import PREFIXES

LAYOUT = [prefix + name for prefix in PREFIXES for name in ("n_features_in_", "feature_names_in_")]


def target_arguments(estimator: Any, X_target: Any, y_target: Any) -> dict[str, Any]:
    """The keywords that give ``estimator.fit`` the target; none if there is no target."""
    if X_target is None:
        if y_target is not None:
            raise ValueError("y_target was given without X_target.")
        return {}
    if not has_fit_parameter(estimator, "X_target"):
        raise TypeError(
            f"{type(estimator).__name__} is for one domain: its fit takes no X_target. Use an "
            "estimator for two, and wrap it in Preprocessed where you would use a Pipeline."
        )
    return {"X_target": X_target} | ({} if y_target is None else {"y_target": y_target})


def domain_argument(estimator: Any, domain: str | None) -> dict[str, str]:
    """The keyword that names the domain, if the estimator has two."""
    if has_fit_parameter(estimator, "X_target"):
        return {} if domain is None else {"domain": domain}
    if domain not in (None, "source"):
        raise ValueError(f"This fit has only domain='source'; got {domain!r}.")
    return {}


def copy_attributes(wrapper: Any, inner: Any, names: list[str]) -> None:
    """Give the wrapper those of ``names`` that ``inner`` has, and drop the others."""
    for name in names:
        vars(wrapper).pop(name, None)
        if hasattr(inner, name):
            setattr(wrapper, name, getattr(inner, name))


def check_lengths(rows: Any, labelled: np.ndarray, suffix: str = "") -> None:
    """Refuse rows and responses of different lengths. Other faults are left to the estimator."""
    if hasattr(rows, "__len__") and not hasattr(rows, "toarray") and len(rows) != len(labelled):
        raise ValueError(
            f"X{suffix} has {len(rows)} rows but y{suffix} has {len(labelled)}: lengths differ."
        )


def take_rows(rows: Any, mask: np.ndarray) -> Any:
    """The rows of an array, a table or a list that the mask picks."""
    return rows if mask.all() else _safe_indexing(indexable(rows)[0], np.flatnonzero(mask))


def _inner_has(method: str) -> Callable[[Any], bool]:
    return lambda self: hasattr(getattr(self, self._fitted_name, self.estimator), method)


class Wrapper(MetaEstimatorMixin, BaseEstimator):
    """An estimator that offers the methods of the two-domain ``estimator`` inside it."""

    estimator: Any
    _fitted_name: str
    _sklearn_output_config: dict[str, str]

    def _prepared(self, X: Any, domain: str | None) -> Any:
        """New rows as the inner estimator is to see them."""
        return X

    def _inner(self) -> Any:
        check_is_fitted(self, self._fitted_name)
        return getattr(self, self._fitted_name)

    def _keep(self, fitted: Any) -> None:
        setattr(self, self._fitted_name, fitted)
        if hasattr(self, "_sklearn_output_config"):
            fitted.set_output(**self._sklearn_output_config)

    def _call(self, name: str, X: Any, domain: str | None, *args: Any, **kwargs: Any) -> Any:
        inner = self._inner()
        rows = self._prepared(X, domain)
        return getattr(inner, name)(rows, *args, **kwargs, **domain_argument(inner, domain))

    @property
    def classes_(self) -> np.ndarray:
        """The labels, if the estimator is a classifier."""
        return self._inner().classes_

    @available_if(_inner_has("predict"))
    def predict(self, X: Any, domain: str | None = None, **options: Any) -> Any:
        """Predict for rows of the target if there is one, or of ``domain="source"``."""
        return self._call("predict", X, domain, **options)

    @available_if(_inner_has("predict_proba"))
    def predict_proba(self, X: Any, domain: str | None = None) -> Any:
        """The probability of each of ``classes_``, for each row."""
        return self._call("predict_proba", X, domain)

    @available_if(_inner_has("predict_interval"))
    def predict_interval(self, X: Any, *args: Any, domain: str | None = None, **kwargs: Any) -> Any:
        """The estimator's predictive intervals. Its ``prob`` is passed on."""
        return self._call("predict_interval", X, domain, *args, **kwargs)

    @available_if(_inner_has("decision_function"))
    def decision_function(self, X: Any, domain: str | None = None) -> Any:
        """The estimator's decision function."""
        return self._call("decision_function", X, domain)

    @available_if(_inner_has("transform"))
    def transform(self, X: Any, domain: str | None = None) -> Any:
        """Scores of rows of the target if there is one, or of ``domain="source"``."""
        return self._call("transform", X, domain)

    @available_if(_inner_has("transform"))
    def fit_transform(self, X: Any, y: Any = None, **fit_params: Any) -> Any:
        """Fit, and return the source's scores."""
        return self.fit(X, y, **fit_params).transform(X, domain="source")

    @available_if(_inner_has("score"))
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The estimator's own score, on rows of the target if there is one."""
        options = {} if sample_weight is None else {"sample_weight": sample_weight}
        return self._call("score", X, None, y, **options)

    @available_if(_inner_has("get_feature_names_out"))
    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of the scores."""
        _check_feature_names_in(self, input_features, generate_names=False)
        return self._inner().get_feature_names_out()

    @available_if(_inner_has("set_output"))
    def set_output(self, *, transform: str | None = None) -> Self:
        """Choose the container that `transform` returns, as for any transformer."""
        if transform is not None:
            # scikit-learn's clone copies the attribute of this name.
            self._sklearn_output_config = {"transform": transform}
            if hasattr(self, self._fitted_name):
                self._inner().set_output(transform=transform)
        return self

    def __sklearn_tags__(self) -> Tags:
        return deepcopy(get_tags(self.estimator))
