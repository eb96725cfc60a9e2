"""The gaps between domains that the penalties square and add up.

Every pair of domains has a gap for each class seen in both. ``by_rows`` weights its square by the
rows behind it, and adds a gap between the whole domains. ``center`` first takes from each side its
average over those classes.
"""

from itertools import combinations

import numpy as np

from .moments import weighted_mean


def contrasts(counts: list[np.ndarray], *, by_rows: bool, center: bool) -> list[np.ndarray]:
    """Matrices D_k (gaps, C + 1) that make the weighted gaps Σ D_k·V_k.

    The rows of V_k are domain k's values: one for each class, then one for the whole domain.
    """
    sizes = [np.append(own, own.sum()) for own in counts]
    blocks = []
    for first, second in combinations(range(len(counts)), 2):
        common = np.append((counts[first] > 0) & (counts[second] > 0), False)
        compared = np.append(common[:-1], by_rows and common.any())
        picks = np.eye(len(common))[compared]
        if center:
            picks -= common / max(common.sum(), 1)
        if by_rows:
            picks *= np.sqrt(sizes[first] + sizes[second])[compared, None]
        block = np.zeros((len(counts), *picks.shape))
        block[first], block[second] = picks, -picks
        blocks.append(block)
    return list(np.concatenate(blocks, axis=1))


def mean_contrasts(
    means: list[np.ndarray], counts: list[np.ndarray], *, by_rows: bool, center: bool
) -> list[np.ndarray]:
    """Matrices M_k (gaps, p_k) that make the gaps between projected means Σ M_k·Q_k."""
    matrices = contrasts(counts, by_rows=by_rows, center=center)
    return [
        matrix @ np.vstack([own, weighted_mean(own, sizes)])
        for matrix, own, sizes in zip(matrices, means, counts, strict=True)
    ]
