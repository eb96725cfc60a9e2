"""Principal components of wide data: how many a fit keeps, and how new rows enter."""

from dataclasses import replace

import numpy as np
from scipy.linalg import helmert
from sklearn.metrics import pairwise_distances_argmin_min
from sklearn.utils.extmath import randomized_svd

from ...data import Domain
from ..choices import Choice, step
from ..columns import ColumnMap, all_rows
from ..design import Design

# The sampler's cost grows with the entries of a frame, and with the square of its width.
FRAME_ENTRIES = 270
WIDEST = 150
# So few columns are cheap, and the prior copes with them however few the labels.
NARROW = 30
# Dropping under a third of the columns saves too little to risk the signal in them.
SLACK = 1.5
# Components that need more than this are mostly noise, which stretching would only amplify.
MOST_STRETCH = 3.0


def reduce_design(
    design: Design, d: int, *, pooled: bool, most: int | str | None
) -> tuple[Design, tuple[Choice, ...]]:
    """Keep the leading principal components of wide domains, on one basis if ``pooled``.

    ``most`` is the estimators' ``max_features``. Constant columns go in any case.
    """
    count, domains, maps, choices = len(design.domains), [], [], []
    for group in [range(count)] if pooled else [range(k, k + 1) for k in range(count)]:
        members = [design.domains[k] for k in group]
        rows = np.vstack([all_rows(domain) for domain in members])
        basis = None
        if most == "auto" and len(rows) > d + 1:
            basis = choose_basis(rows, int(sum(domain.n for domain in members)), d)
        elif isinstance(most, int) and most < rows.shape[1]:
            basis = principal_axes(rows, most)
        stretch = None if basis is None else score_stretch(rows, basis)
        labels = None
        if basis is None:
            basis, labels = _contrasts(_varying_columns(rows, members), design.maps[group[0]])
        domains += [
            one if basis is None else one.transformed(0.0, basis)._replace(columns=labels)
            for one in members
        ]
        maps += [replace(design.maps[k], basis=basis, stretch=stretch) for k in group]
        unused = 0 if basis is None else np.sum(~basis.any(axis=1)) - len(maps[-1].covariates)
        if stretch is not None or unused:
            owner = "The" if len(group) == count else f"The {design.names[group[0]]}'s"
            choices.append(reduction_record(maps[-1], owner))
    return replace(design, domains=domains, maps=maps), tuple(choices)


def reduction_record(columns: ColumnMap, owner: str) -> Choice:
    """What a map's basis did. ``owner`` starts the sentence."""
    assert columns.basis is not None
    before, after = columns.basis.shape
    if columns.stretch is None:
        after = int(columns.basis.any(axis=1).sum()) + len(columns.covariates)
        note = f"{owner} constant columns ({before - after} of {before}) were left out."
        return step("columns", f"the {after} that vary", note)
    note = (
        f"{owner} {before} columns were first reduced to their {after} leading principal "
        "components. A signal outside them is missed, and the regions and loadings allow for that: "
        "see max_features."
    )
    return step("columns", f"{after} principal components", note, by="max_features")


def _varying_columns(rows: np.ndarray, domains: list[Domain]) -> np.ndarray:
    """No likelihood sees a constant column, so left in it would take importance at random."""
    varies = np.ptp(rows, axis=0) > 1e-13
    for domain in domains:
        if not varies.all() and domain.n > len(rows) - len(domain.unlabelled):
            varies |= np.diag(domain.scatter) > 1e-20 * domain.n
    return varies


def _contrasts(varies: np.ndarray, columns: ColumnMap) -> tuple[np.ndarray | None, list | None]:
    """A basis for the columns that vary, and its labels. A category of K levels takes K − 1.

    Its contrasts are centred and orthonormal, so another order of the levels only turns them. The
    uniform prior does not see that, and there is no reference level.
    """
    if varies.all() and not columns.categories:
        return None, None
    encoding = columns.reading.encoding
    owners, names, parts, labels = np.array(encoding.owners), encoding.labels, [], []
    for k in np.unique(owners[varies]):
        own = np.flatnonzero(varies & (owners == k))
        block = helmert(len(own)).T if len(own) > 1 else np.ones((1, 1))
        parts.append(np.zeros((len(varies), block.shape[1])))
        parts[-1][own] = block
        labels += [f"{names[k]}[{j}]" for j in range(1, len(own))] or [names[k]]
    return np.hstack(parts), labels if columns.names and len(set(labels)) == len(labels) else None


def new_coordinates(rows: np.ndarray, columns: ColumnMap, domain: Domain) -> np.ndarray:
    """The coordinates of rows to predict, as large as those of the fitted ``domain``'s own."""
    if columns.spare:
        return _with_remainder(rows, columns)
    if columns.stretch is None:
        return columns.coordinates(rows)
    return stretch_new(columns.coordinates(rows), all_rows(domain), columns.stretch)


def _with_remainder(rows: np.ndarray, columns: ColumnMap) -> np.ndarray:
    """The last coordinate is the length of all that lies outside the fitted rows' span.

    The posterior there is the prior, which is the same along every line. So each row's prediction
    is as uncertain as it would be with a loading for every column.
    """
    assert columns.basis is not None
    scaled = (rows - columns.centre) / columns.scale * columns.basis.any(axis=1)
    seen = scaled @ columns.basis[:, :-1]
    return np.column_stack([seen, np.linalg.norm(scaled - seen @ columns.basis[:, :-1].T, axis=1)])


def choose_width(n_labelled: int, n_components: int) -> int:
    """The widest frame that is both affordable and supported by the labelled rows."""
    affordable = min(FRAME_ENTRIES // max(n_components, 1), WIDEST)
    supported = n_labelled // 2
    return max(min(affordable, supported), NARROW, 2 * n_components)


def choose_basis(rows: np.ndarray, n_labelled: int, n_components: int) -> np.ndarray | None:
    """The leading principal axes of wide rows, or None where every column can be kept.

    The responses play no part, so the reduction cannot overfit them. It does lose a signal
    that lies in directions of little variance, which is why as much is kept as is affordable.

    Parameters
    ----------
    rows : array (n, p)
        Centred, scaled rows, the unlabelled ones too.
    n_labelled : int
        How many of them have a response.
    n_components : int
        The largest dimension of subspace that will be fitted.

    Returns
    -------
    array (p, k) with orthonormal columns and k > n_components, or None

    Examples
    --------
    >>> rows = np.random.default_rng(0).normal(size=(200, 800))
    >>> choose_basis(rows, 200, 2).shape
    (800, 100)
    >>> choose_basis(rows[:, :13], 200, 2) is None
    True
    """
    n, p = rows.shape
    width = choose_width(n_labelled, n_components)
    if p <= SLACK * width:
        return None
    if n <= n_components + 1:
        raise ValueError(
            f"{n} rows of {p} columns cannot fix {n_components} directions: "
            f"at least {n_components + 2} rows are needed. Lower n_components."
        )
    return principal_axes(rows, width)


def principal_axes(rows: np.ndarray, width: int) -> np.ndarray:
    """At most ``width`` leading axes of centred rows, as columns."""
    # Centred rows span n - 1 dimensions at most. The fixed seed makes this a function of the rows.
    width = min(width, len(rows) - 1)
    axes = randomized_svd(rows, width, n_oversamples=20, n_iter=5, random_state=0)[2]
    return np.ascontiguousarray(axes.T)


def score_stretch(rows: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """How much larger each component's scores are for the rows that shaped it than for new rows.

    In wide data a row pulls every axis towards itself. Its own noise energy τ raises its score on
    an axis with sum of squares λ by the factor 1 / (1 − τ/λ). A model fitted to such scores
    finds new rows too close to the centre, and can lose 20 points of accuracy.

    Parameters
    ----------
    rows : array (n, p)
    basis : array (p, k)
        What ``choose_basis`` was given, and what it returned.

    Returns
    -------
    array (k,), at least 1
    """
    n, k = len(rows), basis.shape[1]
    energies = np.square(rows @ basis).sum(axis=0)
    noise = max(np.vdot(rows, rows) - energies.sum(), 0) / max(n - 1 - k, 1)
    # A basis that spans all the rows is a mere rotation of them, and distorts nothing.
    most = np.clip((n - 1) / k, 1, MOST_STRETCH)
    return 1 / np.maximum(1 - noise / np.maximum(energies, np.finfo(float).tiny), 1 / most)


def stretch_new(scores: np.ndarray, seen: np.ndarray, stretch: np.ndarray) -> np.ndarray:
    """Scores (m, k) on the footing of the ``seen`` scores, those of the rows that shaped the basis.

    A row that is one of those, as a fit's unlabelled rows are, keeps its scores. The stretch sets
    in over a short distance, so that rounding a row does not change its prediction.
    """
    if stretch.max() < 1.01 or len(seen) == 0:
        return scores * stretch
    distances = pairwise_distances_argmin_min(scores, seen)[1]
    reach = 0.05 * np.sqrt(np.square(seen).sum(axis=1).mean())
    novelty = np.square(distances / np.maximum(np.maximum(distances, reach), np.finfo(float).tiny))
    return scores * (1 + novelty[:, None] * (stretch - 1))
