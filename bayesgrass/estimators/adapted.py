"""Any scikit-learn model, fitted to the reduced rows of both domains."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from ..data.responses import as_continuous, join_labels, read_response
from ..errors import BayesgrassWarning
from .ede import EDERegressor
from .inputs import check_aligned, check_labels, check_response
from .wrapping import (
    LAYOUT,
    Wrapper,
    check_lengths,
    copy_attributes,
    domain_argument,
    take_rows,
    target_arguments,
)


class _Adapted(BaseEstimator):
    reducer: Any
    _kind: str

    @property
    def _localised(self) -> bool:
        return hasattr(self.reducer, "neighbourhoods") and self.reducer.bandwidth is not None

    def _model(self) -> Any:
        raise NotImplementedError

    def _score_unit(self, scores: np.ndarray) -> float:
        """The number by which all scores are divided before the model sees them."""
        return 1.0

    def _responses(self, parts: list[np.ndarray]) -> np.ndarray:
        """The labelled responses of both domains, as the model is to see them."""
        raise NotImplementedError

    def _differ(self, a: np.ndarray, b: np.ndarray, responses: np.ndarray) -> bool:
        """Whether two sets of predictions are far enough apart to matter."""
        raise NotImplementedError

    def fit(self, X: Any, y: Any, *, X_target: Any = None, y_target: Any = None) -> Self:
        """Fit the reducer to both domains, then the model to all the labelled rows' scores."""
        y = check_response(self, y)
        check_aligned(X, y=y)
        check_aligned(X_target, y_target=y_target)
        reducer = clone(self.reducer)
        # The reducer need not guess what the response is.
        settings = reducer.get_params().items()
        kinds = [name for name, value in settings if _is_guess(name, value)]
        reducer.set_params(**dict.fromkeys(kinds, self._kind))
        target = target_arguments(reducer, X_target, y_target)
        given = {"source": (X, *read_response(y))}
        if y_target is not None:
            given["target"] = (X_target, *read_response(y_target, "y_target"))
        for name, (rows, _, labelled) in given.items():
            check_lengths(rows, labelled, "" if name == "source" else "_target")
        if not given["source"][2].any():
            raise ValueError("No row has a response: y is missing or all NaN.")
        given = {name: part for name, part in given.items() if part[2].any()}
        self.reducer_ = reducer.fit(X, y, **target)
        copy_attributes(self, reducer, LAYOUT)
        responses = self._responses([values for _, values, _ in given.values()])
        self._local = self._localised
        if self._local:
            if not has_fit_parameter(self._model(), "sample_weight"):
                raise TypeError("A localised reducer needs a model whose fit takes sample_weight.")
            self.estimator_, self._labelled = clone(self._model()), responses
            return self
        scores = [
            self._reduce(take_rows(rows, labelled), name)
            for name, (rows, _, labelled) in given.items()
        ]
        self._unit = self._score_unit(np.vstack(scores))
        scores = [own / self._unit for own in scores]
        self.estimator_ = clone(self._model()).fit(np.vstack(scores), responses)
        self._warn_if_untied(scores, responses)
        return self

    def _warn_if_untied(self, scores: list[np.ndarray], responses: np.ndarray) -> None:
        """Say so if an equally good target frame would give other predictions."""
        reducer = self.reducer_
        while isinstance(reducer, Wrapper):
            reducer = reducer._inner()
        untied = getattr(reducer, "_untied", np.zeros((0, 0)))
        if not untied.size:
            return
        mirror, predict = np.eye(len(untied)) - 2 * untied @ untied.T, self.estimator_.predict
        samples = [own[:: 1 + len(own) // 1000] for own in scores]
        if any(self._differ(predict(own), predict(own @ mirror), responses) for own in samples):
            d, tied = len(untied), len(untied) - untied.shape[1]
            warnings.warn(
                f"The class or slice means tie only {tied} of the {d} directions between the "
                "domains. The model leans on the others, so its predictions for the target are "
                f"partly arbitrary. Use n_components={tied}, more slices, or RLD(shared=True).",
                BayesgrassWarning,
                stacklevel=3,
            )

    def _reduce(self, X: Any, domain: str | None) -> np.ndarray:
        return np.asarray(self.reducer_.transform(X, **domain_argument(self.reducer_, domain)))

    def _call(self, method: str, X: Any, domain: str | None) -> np.ndarray:
        check_is_fitted(self, "estimator_")
        if not self._local:
            return getattr(self.estimator_, method)(self._reduce(X, domain) / self._unit)
        answers = []
        for scores, weights, query in self.reducer_.neighbourhoods(X, domain):
            kept = weights > 0
            if len(np.unique(self._labelled[kept])) < 2:
                kept, weights = np.ones(len(kept), bool), np.ones(len(kept))
            model = clone(self.estimator_)
            model.fit(scores[kept], self._labelled[kept], sample_weight=weights[kept])
            answer = getattr(model, method)(query[None])[0]
            if method == "predict_proba":
                answer = (np.unique(self._labelled)[:, None] == model.classes_) @ answer
            answers.append(answer)
        return np.array(answers)

    def predict(self, X: Any, domain: str | None = None) -> np.ndarray:
        """Predict for rows of the target if there is one, or of ``domain="source"``."""
        return self._call("predict", X, domain)


class _ScoreRegressor(EDERegressor):
    """The data check is the reducer's: it sees the user's own columns, and both domains."""

    def _read(self, X: Any, *, reset: bool) -> np.ndarray:
        return self._flat(X, reset)


def _is_guess(name: str, value: Any) -> bool:
    return name.split("__")[-1] == "kind" and isinstance(value, str) and value == "auto"


class AdaptedClassifier(ClassifierMixin, _Adapted):
    """A classifier on the scores that a reducer gives the labelled rows of both domains.

    Parameters
    ----------
    reducer : transformer
        One that takes ``X_target``, such as `RLD`, `CDE` or `GeodesicFlowKernel`.
    classifier : classifier, optional
        The default is logistic regression. Its scores are all divided by one number, their typical
        spread, so that its penalty does not depend on their units. Your own gets them as they are.

    Attributes
    ----------
    reducer_, estimator_
        The fitted clones. With a localised reducer the classifier is fitted anew for each row.
    classes_ : array

    Examples
    --------
    >>> from bayesgrass import RLD
    >>> rng = np.random.default_rng(0)
    >>> X, Z = rng.normal(size=(300, 4)), rng.normal(size=(30, 2))
    >>> fit = AdaptedClassifier(RLD(1)).fit(X, X[:, 0] > 0, X_target=Z, y_target=Z[:, 1] > 0)
    >>> fit.predict([[0.0, 2.0], [0.0, -2.0]])
    array([ True, False])
    """

    _kind = "classes"

    def __init__(self, reducer: Any, classifier: Any = None) -> None:
        self.reducer = reducer
        self.classifier = classifier

    def _model(self) -> Any:
        return LogisticRegression(max_iter=1000) if self.classifier is None else self.classifier

    def _score_unit(self, scores: np.ndarray) -> float:
        if self.classifier is not None:
            return 1.0
        # By directions and not by columns, since a path repeats each direction many times.
        lengths = np.linalg.svdvals(scores - scores.mean(axis=0))
        lengths = lengths[lengths > 1e-7 * lengths[0]]
        return float(np.sqrt(np.mean(lengths**2) / len(scores))) if len(lengths) else 1.0

    def _responses(self, parts: list[np.ndarray]) -> np.ndarray:
        labels = [np.unique(part).tolist() for part in parts]
        check_labels(labels)
        self.classes_ = np.array(join_labels(labels))
        return np.concatenate(parts).astype(self.classes_.dtype)

    def _differ(self, a: np.ndarray, b: np.ndarray, responses: np.ndarray) -> bool:
        return bool(np.mean(a != b) > 0.2)

    @available_if(lambda self: hasattr(self._model(), "predict_proba"))
    def predict_proba(self, X: Any, domain: str | None = None) -> np.ndarray:
        """The probability of each of ``classes_``, for each row."""
        return self._call("predict_proba", X, domain)

    @available_if(lambda self: hasattr(self._model(), "decision_function") and not self._localised)
    def decision_function(self, X: Any, domain: str | None = None) -> np.ndarray:
        """The classifier's decision function. Local classifiers have none in common."""
        return self._call("decision_function", X, domain)


class AdaptedRegressor(RegressorMixin, _Adapted):
    """A regressor on the scores that a reducer gives the labelled rows of both domains.

    Parameters
    ----------
    reducer : transformer
        One that takes ``X_target``, such as `RLD`, `CDE` or `GeodesicFlowKernel`.
    regressor : regressor, optional
        The default is ridge regression with its penalty chosen by evidence, or least squares with
        a localised reducer.

    Attributes
    ----------
    reducer_, estimator_
        The fitted clones. With a localised reducer the regressor is fitted anew for each row.

    Examples
    --------
    >>> from bayesgrass import RLD
    >>> rng = np.random.default_rng(0)
    >>> X, Z = rng.normal(size=(300, 4)), rng.normal(size=(60, 2))
    >>> fit = AdaptedRegressor(RLD(1)).fit(X, 3 * X[:, 0], X_target=Z, y_target=3 * Z[:, 1])
    >>> fit.predict([[0.0, 1.0]]).round()
    array([3.])
    """

    _kind = "continuous"

    def __init__(self, reducer: Any, regressor: Any = None) -> None:
        self.reducer = reducer
        self.regressor = regressor

    def _model(self) -> Any:
        if self.regressor is not None:
            return self.regressor
        # The source hardly varies along a path's far end, where least squares would extrapolate.
        return LinearRegression() if self._localised else _ScoreRegressor(0, selection="evidence")

    def _responses(self, parts: list[np.ndarray]) -> np.ndarray:
        return np.concatenate([as_continuous(part) for part in parts])

    def _differ(self, a: np.ndarray, b: np.ndarray, responses: np.ndarray) -> bool:
        return bool(np.mean((a - b) ** 2) > 0.2 * responses.var())
