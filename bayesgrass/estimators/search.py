"""Tuning on target rows, where GridSearchCV would score source rows as the target."""

from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.stats import rankdata
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.metrics import check_scoring
from sklearn.model_selection import GroupKFold, ParameterGrid, check_cv
from sklearn.utils import Tags
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import has_fit_parameter

from ..data.responses import read_response
from .inputs import check_response
from .wrapping import LAYOUT, Wrapper, check_lengths, copy_attributes, take_rows, target_arguments


class TargetSearchCV(Wrapper):
    """A grid search that holds out labelled target rows.

    Every fit sees the whole source and all the unlabelled target rows. The best setting is then
    fitted to everything, and its methods are offered here. With no target, source rows are held
    out. A search over few rows is noisy, and ``best_score_`` is optimistic.

    Parameters
    ----------
    estimator : classifier or regressor
        Put preprocessing inside it, with `Preprocessed`, so that held-out rows do not leak.
    param_grid : dict or list of dicts
        As in scikit-learn's ``GridSearchCV``.
    scoring : str or callable, optional
        One scikit-learn scorer. The default is accuracy, or the negative mean squared error, since
        R² means little on a few rows.
    cv : int, splitter or iterable of splits
        A count deals the rows into folds in the order of their responses, so the folds are alike.
        It is lowered to the size of the smallest class, but not below 2. A splitter or a list of
        splits counts the labelled rows only.
    n_jobs : int, optional
        Fits to run at once.

    Attributes
    ----------
    best_estimator_, best_params_, best_score_, best_index_, n_splits_
    cv_results_ : dict
        As in ``GridSearchCV``, without the times. Ties go to the earlier setting.

    Examples
    --------
    >>> from bayesgrass import RLD, AdaptedRegressor
    >>> rng = np.random.default_rng(0)
    >>> X, Z = rng.normal(size=(300, 4)), rng.normal(size=(30, 4))
    >>> search = TargetSearchCV(AdaptedRegressor(RLD(1)), {"reducer__shared": [True, False]})
    >>> search.fit(X, X[:, 0], X_target=Z, y_target=Z[:, 3]).best_params_
    {'reducer__shared': False}
    """

    _fitted_name = "best_estimator_"

    def __init__(
        self,
        estimator: Any,
        param_grid: Any,
        *,
        scoring: Any = None,
        cv: Any = 5,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.param_grid = param_grid
        self.scoring = scoring
        self.cv = cv
        self.n_jobs = n_jobs

    def fit(
        self, X: Any, y: Any, *, X_target: Any = None, y_target: Any = None, groups: Any = None
    ) -> Self:
        """Score every setting on every fold, and fit the best to all the rows.

        ``groups`` labels the rows that may be held out: the target's, or else those of ``X``. No
        fold splits a group. With no target, an estimator that takes ``groups`` is given them too.
        """
        data = {"X": X, "y": check_response(self, y)}
        data |= target_arguments(self.estimator, X_target, y_target)
        suffix = "" if X_target is None else "_target"
        if f"y{suffix}" not in data:
            raise ValueError("Tuning on the target needs some of its responses: pass y_target.")
        values, labelled = read_response(data[f"y{suffix}"], f"y{suffix}")
        check_lengths(data[f"X{suffix}"], labelled, suffix)
        if groups is not None:
            groups = np.asarray(groups, dtype=object)
            if groups.shape != labelled.shape:
                raise ValueError(f"groups needs one label for each row of X{suffix}.")
            if not suffix and has_fit_parameter(self.estimator, "groups"):
                data["groups"] = groups
            groups = pd.factorize(groups[labelled])[0]
        splits = self._splits(take_rows(data[f"X{suffix}"], labelled), values, groups)
        settings, scorer = list(ParameterGrid(self.param_grid)), self._scorer()
        scores = Parallel(n_jobs=self.n_jobs)(
            delayed(_fold_score)(self._with(setting), data, suffix, split, scorer)
            for setting in settings
            for split in splits
        )
        self._record(settings, np.reshape(scores, (len(settings), len(splits))))
        self._keep(self._with(self.best_params_).fit(data.pop("X"), data.pop("y"), **data))
        copy_attributes(self, self._inner(), LAYOUT)
        return self

    def score(self, X: Any, y: Any) -> float:  # type: ignore[override]
        """``scoring``, or the estimator's own score, on rows of the target if there is one."""
        return check_scoring(self._inner(), self.scoring)(self._inner(), X, y)

    def _with(self, setting: dict[str, Any]) -> Any:
        return clone(self.estimator).set_params(**clone(setting, safe=False))

    def _scorer(self) -> Any:
        if isinstance(self.scoring, list | tuple | set | dict):
            raise ValueError(f"scoring must be one scorer; got {self.scoring!r}.")
        if self.scoring is None and is_regressor(self.estimator):
            return check_scoring(self.estimator, "neg_mean_squared_error")
        return check_scoring(self.estimator, self.scoring)

    def _splits(self, rows: Any, y: np.ndarray, groups: Any) -> list[tuple[np.ndarray, np.ndarray]]:
        """Training and test positions among the labelled rows."""
        if len(y) < 2:
            raise ValueError(f"Tuning needs labelled rows to hold out; got {len(y)} sample(s).")
        if not isinstance(self.cv, int | np.integer):
            return list(check_cv(self.cv, y, classifier=is_classifier(self)).split(rows, y, groups))
        if self.cv < 2:
            raise ValueError(f"cv must be at least 2; got {self.cv}.")
        if groups is not None:
            if groups.min() < 0 or groups.max() < 1:
                raise ValueError("groups needs at least two labels, and none missing.")
            return list(GroupKFold(min(self.cv, groups.max() + 1)).split(rows, y, groups))
        fewest = np.unique(y, return_counts=True)[1].min() if is_classifier(self) else len(y)
        count = max(2, min(self.cv, fewest))
        folds = (rankdata(np.unique(y, return_inverse=True)[1], "ordinal") - 1) % count
        return [(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in range(count)]

    def _record(self, settings: list[dict[str, Any]], scores: np.ndarray) -> None:
        if np.isnan(scores).any():
            setting = settings[np.isnan(scores).any(axis=1).argmax()]
            raise ValueError(f"A fold's score is NaN for {setting}: use another scoring or cv.")
        means = scores.mean(axis=1)
        names = sorted({name for setting in settings for name in setting})
        self.cv_results_ = {
            **{f"param_{name}": [setting.get(name) for setting in settings] for name in names},
            "params": settings,
            **{f"split{k}_test_score": column for k, column in enumerate(scores.T)},
            "mean_test_score": means,
            "std_test_score": scores.std(axis=1),
            "rank_test_score": rankdata(-means, "min").astype(int),
        }
        self.best_index_, self.n_splits_ = int(means.argmax()), scores.shape[1]
        self.best_params_, self.best_score_ = settings[self.best_index_], float(means.max())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def _fold_score(
    estimator: Any, data: dict[str, Any], suffix: str, split: tuple[Any, Any], scorer: Any
) -> float:
    """Fit without one fold of the domain whose arguments end in ``suffix``, and score that fold."""
    rows, y = data[f"X{suffix}"], data[f"y{suffix}"]
    values, labelled = read_response(y)
    train, test = ~labelled, np.zeros_like(labelled)
    for mask, positions in zip((train, test), split, strict=True):
        mask[np.flatnonzero(labelled)[positions]] = True
    data = data | {f"X{suffix}": take_rows(rows, train), f"y{suffix}": take_rows(y, train)}
    if "groups" in data:
        data["groups"] = data["groups"][train]
    estimator.fit(data.pop("X"), data.pop("y"), **data)
    return scorer(estimator, take_rows(rows, test), values[test[labelled]])
