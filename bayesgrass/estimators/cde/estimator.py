"""The transformer for combined direction estimation."""

import warnings
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ...errors import BayesgrassWarning
from ...geometry.frames import orientation
from ..inputs import PREFIXES, TwoDomainTransformerMixin, check_aligned, check_components
from ..settings import check_choice, check_count, check_number
from .inputs import fit_stacks, new_stack, read_grid, read_responses, read_splits
from .losses import scores
from .problem import Problem, Sample, Settings
from .sparse import sparse_directions
from .uncertainty import CHAINS, USE_BOOTSTRAP, AsymptoticLaw, as_result, bootstrap

if TYPE_CHECKING:
    import xarray as xr


class CDE(ClassNamePrefixFeaturesOutMixin, TwoDomainTransformerMixin, BaseEstimator):
    """Combined direction estimation: one subspace for two domains, with no target labels.

    It minimises J(η), the error of reconstructing each domain from a model of the other, or with a
    response ``loss(η) + mu·J(η)``, both terms scaled to be about 1 (Shaw 2014, chapter 4).

    ========================  =============  ===========
    ..                        ``loss=None``  with a loss
    ========================  =============  ===========
    ``density="parametric"``  CDE1           CDE2
    ``density="kernel"``      CDE3           CDE4
    ========================  =============  ===========

    A stack of frames (n, r, s) in place of rows gives CDEP1 to CDEP4, whose output has the d·s
    entries of ηᵀx. Columns are not scaled. Without a target, CDE1 is PCA.

    Parameters
    ----------
    n_components : int
        The dimension d. For frames it must be at least s.
    density : {"parametric", "kernel"}
        A domain's model: one Gaussian or a mixture for rows, and a matrix Langevin density or a
        kernel estimate for frames.
    loss : {"auto", None, "squared", "logistic"}
        The source's loss. "auto" is "squared" if ``fit`` gets ``y``, and otherwise None. For
        classes "squared" regresses their indicators.
    mu : float, list of float or "cv"
        The weight of J. Small values tend to the source's own regression, and large ones to
        ``loss=None``. A list, or "cv" for a standard one, is chosen from by cross-validation.
    cv : int, splitter or list of splits
        The folds of the source that choose ``mu``.
    sparsity : float
        A lasso penalty on the loadings; try 0.01 to 0.3. Sparse directions are not orthogonal.
    ridge : float, optional
        The penalty on the loss's coefficients, as a multiple of the scores' variance. By default
        0.001 for "logistic". For "squared" it is none for rows, and by leave-one-out for frames.
    center : {"source", "each"}
        Subtract the source's mean from both domains, or each domain's own. "each" removes a
        shift of the instrument, and also any real shift in the mean response.
    mean_term : bool
        For CDE1 and CDE2: draw the subspace towards the difference of the domains' means.
    n_clusters : int
        For CDE3 and CDE4: the most components in each domain's mixture.
    align : bool
        For frames: turn each to the basis nearest to the pooled mean, so that only spans matter.
    spread_weight : float
        For CDEP1 and CDEP2: the weight of the frames' second moment beside their means.
    bandwidth : "median", "rate" or float
        For CDEP3 and CDEP4: the median squared chordal distance between the domains' frames,
        Shaw's rate in the sample size, or a number.
    kind : {"auto", "classes", "continuous"}
        How ``y`` is read, as in `Domain`.
    max_iter, tol
        The most steps of the search, and the size of gradient at which it stops.
    random_state : int, optional
        Seeds the clustering of CDE3 and CDE4.

    Attributes
    ----------
    components_ : array (d, p), or (d, r) for frames
    mean_ : array (r, s)
        For aligned frames: the orthogonalised mean of both domains.
    variant_ : str
        Such as "CDE2" or "CDEP3".
    mu_ : float or None
    cv_errors_ : dict
        The mean held-out loss of each ``mu``; empty if there was no choice.
    center_, target_center_ : array (p,), or (r, s) for frames

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X, Z = rng.normal(size=(2, 500, 3)) * [1.2, 1.0, 1.0]
    >>> fit = CDE(1, mu=0.1).fit(X, X[:, 2], X_target=Z + 1)
    >>> fit.variant_, abs(fit.components_).round(1)
    ('CDE2', array([[0., 0., 1.]]))
    """

    _same_columns = True

    def __init__(
        self,
        n_components: int = 2,
        *,
        density: str = "parametric",
        loss: str | None = "auto",
        mu: Any = 3.0,
        cv: Any = 5,
        sparsity: float = 0.0,
        ridge: float | None = None,
        center: str = "source",
        mean_term: bool = False,
        n_clusters: int = 10,
        align: bool = True,
        spread_weight: float = 1.0,
        bandwidth: float | str = "median",
        kind: str = "auto",
        max_iter: int = 2000,
        tol: float = 1e-6,
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.density = density
        self.loss = loss
        self.mu = mu
        self.cv = cv
        self.sparsity = sparsity
        self.ridge = ridge
        self.center = center
        self.mean_term = mean_term
        self.n_clusters = n_clusters
        self.align = align
        self.spread_weight = spread_weight
        self.bandwidth = bandwidth
        self.kind = kind
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, *, X_target: Any = None, y_target: Any = None) -> Self:
        """Find the subspace. ``y`` may have gaps, and ``y_target`` is never used."""
        self.__dict__.pop("components_", None)
        check_aligned(X, y=y)
        stacks = fit_stacks(self, X, X_target)
        settings = self._resolved(stacks[0].shape, supervised=y is not None)
        grid = read_grid(self.mu, settings.frames)
        Y = read_responses(self, y, len(stacks[0]), settings.loss) if settings.loss else None
        problem = Problem(Sample(stacks[0], None if X_target is None else stacks[1], Y), settings)
        self.mu_, self.cv_errors_ = None if Y is None else float(grid[0]), {}
        if Y is not None and len(grid) > 1:
            errors = problem.cross_validate(grid, read_splits(self.cv, Y))
            self.mu_ = float(grid[errors.argmin()])
            self.cv_errors_ = dict(zip(grid.tolist(), errors.tolist(), strict=True))
        found = problem.solve(self.mu_)
        if not found.converged:
            warnings.warn(
                f"CDE stopped after {found.n_iter} steps, short of a minimum. Raise max_iter or "
                "mu, or standardise the columns.",
                BayesgrassWarning,
                stacklevel=2,
            )
        eta = found.frames[0]
        eta = (
            sparse_directions(problem, eta, self.sparsity) if self.sparsity else problem.lifted(eta)
        )
        eta = eta * orientation(eta)
        for prefix, stack in zip(PREFIXES, stacks, strict=False):
            centre = (stack if settings.center_each else stacks[0]).mean(axis=0)
            setattr(self, f"{prefix}center_", centre if settings.frames else centre[:, 0])
            setattr(self, f"{prefix}components_", eta.T)
        self.variant_ = f"CDE{'P' * settings.frames}{1 + 2 * settings.kernel + (Y is not None)}"
        self.n_components_, self._n_features_out = settings.d, settings.d * stacks[0].shape[2]
        self.n_iter_, self._problem = max(found.n_iter, 1), problem
        self._sparse = bool(self.sparsity)
        return self

    def _resolved(self, shape: tuple[int, ...], supervised: bool) -> Settings:
        frames = hasattr(self, "frame_shape_")
        d = check_components(self.n_components, shape[1], *["a frame's rows"] * frames)
        if d < shape[2]:
            raise ValueError(f"n_components must be at least the frames' {shape[2]} columns.")
        check_choice(self.density, "density", ("parametric", "kernel"))
        check_choice(self.loss, "loss", ("auto", None, "squared", "logistic"))
        check_choice(self.center, "center", ("source", "each"))
        check_number(self.sparsity, "sparsity")
        if self.bandwidth not in ("median", "rate"):
            check_number(self.bandwidth, "bandwidth, unless 'median' or 'rate',", positive=True)
        return Settings(
            d=d,
            frames=frames,
            kernel=self.density == "kernel",
            loss=("squared" if supervised else None) if self.loss == "auto" else self.loss,
            ridge=None if self.ridge is None else check_number(self.ridge, "ridge"),
            center_each=self.center == "each",
            mean_term=bool(self.mean_term),
            n_clusters=check_count(self.n_clusters, "n_clusters", 1),
            spread_weight=check_number(self.spread_weight, "spread_weight", positive=True),
            bandwidth=self.bandwidth,
            max_iter=check_count(self.max_iter, "max_iter", 1),
            tol=check_number(self.tol, "tol", positive=True),
            seed=int(np.random.default_rng(self.random_state).integers(2**31)),
        )

    def transform(self, X: Any, domain: str | None = None) -> np.ndarray:
        """Scores of observations of the target if there is one, or of ``domain="source"``."""
        stack, which = new_stack(self, X, domain)
        centre = getattr(self, f"{PREFIXES[which]}center_").reshape(stack.shape[1:])
        return scores(stack - centre, self.components_.T)

    def standard_errors(
        self, *, method: str = "auto", draws: int = 200, random_state: Any = None
    ) -> np.ndarray:
        """The standard error of each loading in ``components_``, with ``mu_`` held fixed.

        They measure how the subspace moves, so a turn of the directions within it does not count.

        Parameters
        ----------
        method : {"auto", "asymptotic", "bootstrap"}
            The asymptotic law covers CDE1, and CDE2 with the squared loss. "auto" uses it for
            those, and refits bootstrap samples of both domains for the others.
        draws, random_state
            The number of bootstrap samples, and their seed.

        Examples
        --------
        >>> X = np.random.default_rng(0).normal(size=(1000, 3)) * [3.0, 1.0, 1.0]
        >>> CDE(1).fit(X).standard_errors().round(2)
        array([[0.  , 0.01, 0.01]])
        """
        if self._method(method) == "asymptotic":
            law = AsymptoticLaw(self._problem, self.components_.T, self.mu_)
            errors, doubts = law.standard_errors(), law.warnings
        else:
            count, rng = check_count(draws, "draws", 2), np.random.default_rng(random_state)
            frames, doubts = bootstrap(self._problem, self.components_.T, self.mu_, count, rng)
            errors = frames.std(axis=0, ddof=1)
        for doubt in doubts:
            warnings.warn(doubt, BayesgrassWarning, stacklevel=2)
        return errors.T

    def sample_subspaces(
        self, draws: int = 1000, *, method: str = "auto", random_state: Any = None
    ) -> "xr.DataTree":
        """Draws of the estimate's sampling error, for `summary`, `plot_loadings` and their kin.

        The result is laid out like a posterior of ``eta``, and its notes say that it is not one.
        ``draws`` is rounded up to fill four chains. ``method`` is as in `standard_errors`.

        Examples
        --------
        >>> X = np.random.default_rng(0).normal(size=(1000, 3)) * [3.0, 1.0, 1.0]
        >>> CDE(1).fit(X).sample_subspaces(random_state=0).posterior["eta"].shape
        (4, 250, 3, 1)
        """
        method, rng = self._method(method), np.random.default_rng(random_state)
        count, eta = CHAINS * -(-check_count(draws, "draws", 1) // CHAINS), self.components_.T
        if method == "asymptotic":
            law = AsymptoticLaw(self._problem, eta, self.mu_)
            frames, doubts = law.draw(count, rng), law.warnings
        else:
            frames, doubts = bootstrap(self._problem, eta, self.mu_, count, rng)
        features = list(getattr(self, "feature_names_in_", range(len(eta))))
        centre = None if self._problem.settings.frames else vars(self)["center_"]
        return as_result(frames, features, centre, method, doubts)

    def _method(self, method: str) -> str:
        check_is_fitted(self)
        check_choice(method, "method", ("auto", "asymptotic", "bootstrap"))
        if self._sparse:
            raise ValueError(
                "Sparse directions have no standard errors: neither the asymptotic law nor the "
                "bootstrap holds at a loading of zero. Fit with sparsity=0."
            )
        covered = self.variant_ in ("CDE1", "CDE2") and self._problem.settings.loss != "logistic"
        if method == "asymptotic" and not covered:
            raise ValueError(
                f"The asymptotic law covers CDE1, and CDE2 with the squared loss. {USE_BOOTSTRAP}"
            )
        return ("asymptotic" if covered else "bootstrap") if method == "auto" else method

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "components_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.target_tags.required = self.loss in ("squared", "logistic")
        return tags
