"""Which link and family a response gets, and whether classes may be taken for normal."""

import numpy as np

from ...data import Domain
from ...diagnostics.evidence import SUPPORT
from ...likelihoods.families import FAMILIES, Classes, Count, Family, Ordered, Positive, Student
from ...likelihoods.whitening import Whitening
from ...words import some
from ..choices import Choice
from ..design import Design
from ..draws import checked_rows
from .polynomial import Polynomial
from .smooth import Smooth

# The families are compared on pilots with up to this many directions.
COMPARED_WIDTH = 2
# Past this many directions the smooth link has too many terms.
MOST_SMOOTH_WIDTH = 10
# Past either, passing over the rows and classes at every step takes many minutes.
MOST_CONDITIONAL_CLASSES, MOST_CONDITIONAL_CELLS = 6, 20_000
# A class with fewer rows says little of a column's shape.
FEWEST_ROWS = 10
# Within a class: the share of the two commonest values, the skewness, and the excess kurtosis.
MOST_TIED, MOST_SKEWNESS, MOST_KURTOSIS = 0.8, 3.0, 10.0


def smooth_or_polynomial(link: str, design: Design, d: int) -> tuple[bool, list[Choice]]:
    """Whether the link is smooth, and the record of that choice if it was left to "auto"."""
    if link != "auto":
        return link == "smooth", []
    is_smooth = (len(design.domains) == 1 or design.has_levels) and d <= MOST_SMOOTH_WIDTH
    by = f"it is smooth for up to {MOST_SMOOTH_WIDTH} directions, unless X_target is given"
    chosen = "smooth" if is_smooth else "polynomial"
    return is_smooth, [Choice("link", chosen, "smooth; polynomial", by)]


def whitening_of(design: Design) -> Whitening:
    """Of the first domain's rows: all of them, unless the labelled ones have weights."""
    from ...likelihoods.conditional import check_rows

    check_rows(domain := design.domains[0])
    weights = design.extras(0).weights
    rows = np.vstack([domain.X, domain.unlabelled]) if weights is None else domain.X
    return Whitening.of(rows, weights)


def numeric_link(
    design: Design, d: int, family: str, spread: str, polynomial: Polynomial | None
) -> tuple[Smooth, list[Choice]]:
    """The likelihood of a numeric response. ``family`` and ``spread`` may be "auto"."""
    exposure = design.extras(0).exposure
    y, whitening = np.concatenate([one.y for one in design.domains]), whitening_of(design)
    kinds: list[type[Family]] = [Student, Positive, Count]
    if family != "auto":
        kinds, by = [FAMILIES[family]], ""
    elif exposure is not None:
        kinds, by = [Count], "an exposure was given"
    else:
        kinds = [
            k for k in kinds if k.support(y)[0].all() and (k.has_spread or spread != "varying")
        ]
        by = "the responses are neither all above 0 nor all counts"
    if exposure is not None and kinds != [Count]:
        raise ValueError(f"exposure is for counts, and family is {family!r}.")

    parts = {}
    for kind in kinds:
        for one in design.domains:
            kind.check(one.y, one.positions)
        chosen = Count.of(y, exposure) if kind is Count else kind.of(y)
        varying = spread == "varying" or (spread == "auto" and kind.has_spread and not polynomial)
        parts[kind.name] = Smooth(chosen, whitening, varying, polynomial)
    best = kinds[0].name
    if len(parts) > 1:
        width = min(d, COMPARED_WIDTH, len(whitening.sds))
        scores = {name: part.guesses(design, width)[0].score for name, part in parts.items()}
        gains = {name: score - scores[best] for name, score in scores.items() if name != best}
        if max(gains.values()) > SUPPORT:
            best = max(gains, key=gains.__getitem__)
        figures = ", ".join(f"{gain:.1f} for {name}" for name, gain in gains.items())
        by = f"approximate log Bayes factors over student of {figures}; {SUPPORT:.1f} is needed"
    choices = [Choice("family", best, "student; positive; count", by)] * (family == "auto")
    if spread == "auto" and parts[best].varying:
        by = "the model learns how much it varies, from a prior that favours a constant"
        choices.append(Choice("spread", "varying", "constant; varying", by))
    return parts[best], choices


def class_link(design: Design, ranks: np.ndarray | None, polynomial: Polynomial | None) -> Smooth:
    """The likelihood of classes, which are ordered if they have ``ranks``."""
    count = len(design.domains[0].labels)
    family = Classes(count) if ranks is None else Ordered(count, tuple(ranks.tolist()))
    return Smooth(family, whitening_of(design), False, polynomial)


def class_likelihood(design: Design) -> tuple[Choice, bool]:
    """Whether to model x given the class or the reverse, and whether the columns may be normal."""
    among = "inverse; conditional"
    names: dict[str | int, None] = {}
    for domain in design.domains:
        for j in np.flatnonzero(abnormal_columns(domain)).tolist():
            names[domain.columns[j] if domain.columns else j] = None
    if not names:
        return Choice("likelihood", "inverse", among, "the classes may be normal"), True
    by = f"some columns are plainly not normal within a class ({some(names)})"
    first, classes = design.domains[0], len(design.domains[0].labels)
    is_small = classes <= MOST_CONDITIONAL_CLASSES and first.n * classes <= MOST_CONDITIONAL_CELLS
    if is_small and first.complete and len(design.domains) == 1:
        return Choice("likelihood", "conditional", among, by), False
    note = (
        f"The classes were taken for normal, though {by}. likelihood='conditional' makes no such "
        "assumption, and is slower."
    )
    return Choice("likelihood", "inverse", among, "the size of the problem", note=note), False


def abnormal_columns(domain: Domain) -> np.ndarray:
    """Whether each column is plainly not normal within some class."""
    rows = checked_rows(domain)
    X, codes = domain.rows(rows), domain.codes[rows]
    found = np.zeros(domain.p, dtype=bool)
    for code in np.flatnonzero(np.bincount(codes) >= FEWEST_ROWS):
        own = X[codes == code]
        for j, column in enumerate(own.T):
            counts = np.unique_counts(column).counts
            found[j] |= np.sort(counts)[-2:].sum() >= MOST_TIED * len(own)
        z = own[:, ~found] - own[:, ~found].mean(axis=0)
        z /= z.std(axis=0)
        is_skewed = np.abs(np.mean(z**3, axis=0)) > MOST_SKEWNESS
        found[~found] = is_skewed | (np.mean(z**4, axis=0) - 3 > MOST_KURTOSIS)
    return found
