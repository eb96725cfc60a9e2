"""What the EDE and EDEwP estimators share: choosing λ, predicting, and intervals."""

from numbers import Integral
from typing import Any

import numpy as np
from scipy.special import log_expit, softmax, stdtrit
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.model_selection import GroupKFold, KFold, check_cv
from sklearn.utils import Tags, check_consistent_length
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from ...data import checks
from ...data.responses import as_continuous, read_response
from ..inputs import check_aligned, check_response
from ..settings import check_choice, check_count
from .local import Folds, Smoother
from .logistic import LogisticPath, deviance
from .path import Path
from .penalty import Penalty

BLOCK = 2000


def positive_grid(values: Any, name: str) -> np.ndarray:
    """A number or a sequence of numbers, as a vector."""
    grid = np.atleast_1d(values)
    numeric = grid.dtype.kind in "iuf" and grid.ndim == 1 and len(grid)
    if not (numeric and np.isfinite(grid).all() and grid.min() > 0):
        raise ValueError(f"{name} must be a positive number or a list of them, not {values!r}.")
    return grid.astype(float)


class PenalizedModel(BaseEstimator):
    """Fits the columns of a response matrix. A subclass supplies the geometry of the rows."""

    alpha: Any
    selection: str
    cv: Any
    bandwidth: Any
    n_probes: int

    def _read(self, X: Any, *, reset: bool) -> np.ndarray:
        """Checked rows (n, p)."""
        raise NotImplementedError

    def _learn_space(self, rows: np.ndarray) -> tuple[Any, Penalty]:
        """The `local.Space` of the training rows, and the penalty of a global fit."""
        raise NotImplementedError

    def _variant(self) -> str:
        """Either "plain" least squares, or the name of what replaces it."""
        return "plain"

    def _solver(self, rows: np.ndarray, Y: np.ndarray, path: Path | None = None) -> Any:
        """The fits for every λ, given their least-squares path if that is at hand."""
        path = path or Path(rows, Y, self._penalty)
        return LogisticPath(path, rows, Y) if self._variant() == "logistic" else path

    def _start(self, X: Any, y: Any, groups: Any) -> tuple[np.ndarray, np.ndarray]:
        """Forget any earlier fit, and read the training data."""
        for name in [name for name in vars(self) if name.endswith("_") and name[0] != "_"]:
            delattr(self, name)
        y = check_response(self, y)
        check_aligned(X, y=y, groups=groups)
        rows = self._read(X, reset=True)
        y, labelled = read_response(y)
        check_consistent_length(rows, labelled)
        if not labelled.all():
            raise ValueError(
                f"y is missing (NaN, None or empty) in row {labelled.argmin()}, and "
                f"{type(self).__name__} has no use for unlabelled rows: leave them out."
            )
        if len(y) < 3:
            raise ValueError(f"X has {len(y)} sample(s), and at least 3 are needed.")
        return rows, y

    def _fit(self, rows: np.ndarray, Y: np.ndarray, groups: Any) -> None:
        selection, variant = self._selection(groups), self._variant()
        self._space, self._penalty = self._learn_space(rows)
        self._rows, self._Y = rows.copy(), Y
        self._path = Path(rows, Y, self._penalty)
        if self.alpha is not None:
            self.alphas_ = positive_grid(self.alpha, "alpha")
        else:  # A logistic fit is iterative, so it gets a coarser grid.
            self.alphas_ = self._path.grid()[:: 4 if variant == "logistic" else 1]

        if self.bandwidth is not None:
            self._fit_local(selection, groups)
            return
        solver = self._solver(rows, Y, self._path)
        if selection == "gcv":
            self._choose(np.vstack([solver.gcv(block) for block in self._blocks()]))
        elif selection == "evidence":
            self._choose(-np.vstack([solver.log_evidence(block) for block in self._blocks()]))
        else:
            self._choose(self._held_out_loss(groups) if len(self.alphas_) > 1 else None)
        self._coefficients, self._intercepts = solver.solve(self._alphas)
        self.coef_ = self._per_output(self._coefficients.reshape(-1, *self._coef_shape()))
        self.intercept_ = self._per_output(self._intercepts)
        if variant == "plain":
            self.df_ = self._per_output(self._path.df(self._alphas))

    def _blocks(self) -> list[np.ndarray]:
        """The grid in pieces, so that one of a million values needs no more memory."""
        return np.split(self.alphas_, range(BLOCK, len(self.alphas_), BLOCK))

    def _coef_shape(self) -> tuple[int, ...]:
        return (self.n_features_in_,)

    def _per_output(self, values: np.ndarray) -> Any:
        """Values with one entry for each column of Y, as the fitted attributes show them."""
        return values

    def _selection(self, groups: Any) -> str:
        """The rule that chooses λ, once the settings are known to agree."""
        check_choice(self.selection, "selection", ("auto", "gcv", "evidence", "cv"))
        check_count(self.n_probes, "n_probes", 1)
        variant, local = self._variant(), self.bandwidth is not None
        if local and variant != "plain":
            raise ValueError(f"Local fits are plain least squares: they cannot be {variant}.")
        if local and self.selection == "evidence":
            raise ValueError("A local fit has no evidence: use selection='gcv' or 'cv'.")
        needs_folds = groups is not None or self.cv is not None or variant == "thresholded"
        if needs_folds and self.selection in ("gcv", "evidence"):
            raise ValueError(
                f"selection={self.selection!r} cannot use groups, cv or a threshold. "
                "Use selection='cv'."
            )
        if self.selection == "auto":
            return "cv" if needs_folds else "gcv"
        return self.selection

    def _folds(self, groups: Any) -> Folds:
        cv = self.cv
        if cv is None:
            units = len(self._rows) if groups is None else len(set(np.asarray(groups).tolist()))
            if units < 2:
                raise ValueError("groups holds one group, and cross-validation needs two.")
            cv = min(10, units)
        if isinstance(cv, Integral):
            cv = KFold(cv, shuffle=True, random_state=0) if groups is None else GroupKFold(cv)
        # A classifier's columns are ±1 indicators, which a stratified splitter needs as labels.
        labels = self._Y[:, 0] if self._Y.shape[1] == 1 else self._Y.argmax(axis=1)
        return list(check_cv(cv).split(self._rows, labels, groups))

    def _held_out_loss(self, groups: Any) -> np.ndarray:
        total, count = np.zeros((len(self.alphas_), self._Y.shape[1])), 0
        loss = deviance if self._variant() == "logistic" else lambda y, scores: (y - scores) ** 2
        for train, test in self._folds(groups):
            solver = self._solver(self._rows[train], self._Y[train])
            scores = (solver.predict(self._rows[test], block) for block in self._blocks())
            total += np.vstack([loss(self._Y[test, None], part).sum(axis=0) for part in scores])
            count += len(test)
        return total / count

    def _choose(self, criterion: np.ndarray | None) -> None:
        """Take the best λ of each column. With no criterion the grid has one value."""
        if criterion is None:
            self._alphas = np.repeat(self.alphas_, self._Y.shape[1])
        else:
            self._alphas = self.alphas_[criterion.argmin(axis=0)]
            self.criterion_ = self._per_output(criterion.T)
        self.alpha_ = self._per_output(self._alphas)

    def _fit_local(self, selection: str, groups: Any) -> None:
        scales = None
        if not (isinstance(self.bandwidth, str) and self.bandwidth == "auto"):
            scales = self._space.scale(positive_grid(self.bandwidth, "bandwidth, unless 'auto',"))
        if scales is not None and len(scales) == len(self.alphas_) == 1:
            scale, criterion = scales[0], None
        else:
            folds = self._folds(groups) if selection == "cv" else None
            smoother = Smoother(self._space, self._rows, self._Y)
            scale, criterion = smoother.choose(scales, self.alphas_, folds, self.n_probes)
        self.bandwidth_ = float(self._space.bandwidth(scale))
        self._choose(criterion)

    def _scores(self, X: Any) -> np.ndarray:
        check_is_fitted(self, "alpha_")
        rows = self._read(X, reset=False)
        if hasattr(self, "bandwidth_"):
            smoother = Smoother(self._space, self._rows, self._Y)
            return smoother.predict(rows, self._space.scale(self.bandwidth_), self._alphas)
        return rows @ self._coefficients.T + self._intercepts

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags


class PenalizedRegressor(RegressorMixin, PenalizedModel):
    def fit(self, X: Any, y: Any, groups: Any = None) -> Any:
        """Choose λ and fit. Rows that share a value of ``groups`` are held out together."""
        rows, y = self._start(X, y, groups)
        Y = as_continuous(y)[:, None]
        checks.warn(checks.dominant_cells(Y, name="y"), stacklevel=2)
        self._fit(rows, Y, groups)
        return self

    def _per_output(self, values: np.ndarray) -> Any:
        return values[0]

    def predict(self, X: Any) -> np.ndarray:
        """The fitted response, which for a global fit is the posterior mean and mode."""
        return self._scores(X)[:, 0]

    def predict_interval(self, X: Any, prob: float = 0.9) -> np.ndarray:
        """Central intervals (n, 2) of the Student t law of a new response, given ``alpha_``."""
        path = self._conjugate_path()
        if not 0 < prob < 1:
            raise ValueError(f"prob must lie strictly between 0 and 1, not {prob!r}.")
        rows = self._read(X, reset=False)
        variance = path.minimum(self._alphas) / path.residual_dof
        spread = np.sqrt(variance * (1 + path.leverage(rows, self._alphas)))
        quantile = stdtrit(path.residual_dof, (1 + prob) / 2)
        return rows @ self._coefficients.T + self._intercepts + spread * [-quantile, quantile]

    def _conjugate_path(self) -> Path:
        check_is_fitted(self, "alpha_")
        if not hasattr(self, "df_"):
            raise ValueError(
                "A local or thresholded fit is not a probability model: it has no intervals and "
                "no posterior. Fit one without `bandwidth` or `threshold`."
            )
        return self._path


class PenalizedClassifier(ClassifierMixin, PenalizedModel):
    loss: str

    def _variant(self) -> str:
        check_choice(self.loss, "loss", ("squared", "logistic"))
        return "logistic" if self.loss == "logistic" else "plain"

    def fit(self, X: Any, y: Any, groups: Any = None) -> Any:
        """Fit each class against the rest, with its own λ. ``groups`` are held out whole."""
        rows, y = self._start(X, y, groups)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError(f"y holds one class, {self.classes_[0]}, and two are needed.")
        signs = np.where(codes[:, None] == np.arange(len(self.classes_)), 1.0, -1.0)
        self._fit(rows, signs[:, 1:] if len(self.classes_) == 2 else signs, groups)
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """Scores (n, classes), or with two classes (n,), positive for the second."""
        scores = self._scores(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def _class_scores(self, X: Any) -> np.ndarray:
        scores = self._scores(X)
        return np.hstack([-scores, scores]) if scores.shape[1] == 1 else scores

    def predict(self, X: Any) -> np.ndarray:
        """The class with the largest score."""
        best = self._class_scores(X).argmax(axis=1)
        return self.classes_[best]

    @available_if(lambda self: self.loss == "logistic")
    def predict_proba(self, X: Any) -> np.ndarray:
        """The one-against-the-rest probabilities, scaled to sum to one. Logistic loss only."""
        return softmax(log_expit(self._class_scores(X)), axis=1)
