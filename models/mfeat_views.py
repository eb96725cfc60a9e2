"""Handwritten digits in two feature sets of different widths (UCI Multiple Features, R. Duin).

In each class the source has 100 rows. The target has 100 other rows, of which 3 are labelled and
97 tested. Each domain is centred and divided by one overall SD.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
from class_transfer import Task, label_spreading, logistic, mcad, options, report, score
from common import load

PAIRS = [("fac", "kar"), ("pix", "fou"), ("kar", "zer"), ("fou", "pix")]


def scaled(rows: np.ndarray) -> np.ndarray:
    """Centred rows, divided by one SD."""
    rows = rows - rows.mean(axis=0, dtype=float)
    return rows / rows.std()


def tasks(splits: range) -> Iterator[Task]:
    """Each pair of feature sets in each split."""
    data = load("mfeat")
    y = data["y"].astype(int)
    for seed in splits:
        rng = np.random.default_rng(seed)
        order = np.array([rng.permutation(np.flatnonzero(y == digit)) for digit in range(10)])
        own, labelled, test = (part.ravel() for part in np.split(order, [100, 103], axis=1))
        for source, target in PAIRS:
            Z, new = np.split(scaled(data[target][np.r_[labelled, test]]), [len(labelled)])
            X = scaled(data[source][own])
            yield Task(f"{source}→{target}", seed, X, y[own], Z, y[labelled], new, y[test])


def source_only(task: Task) -> tuple[np.ndarray, dict[str, float]]:
    """A rule in the source's columns cannot read the target's, so only its proportions apply."""
    return np.tile(np.bincount(task.y) / len(task.y), (len(task.test), 1)), {}


def main() -> None:
    """Run the study and print its tables."""
    splits, sampler, only = options(__doc__, splits=10)
    ours = partial(mcad, n_components=9, standardize=False, **sampler)
    methods = {
        "source only": source_only,
        "logistic, target only": logistic(source=False, target=True),
        "label spreading, target only + unlabelled": label_spreading,
        "MCAD, target only": ours("target"),
        "MCAD, both": ours("both"),
        "MCAD, target only + unlabelled": ours("target", unlabelled=True),
        "MCAD, both + unlabelled": ours("both", unlabelled=True),
    }
    gains = {
        "unlabelled rows": ("MCAD, target only + unlabelled", "MCAD, target only"),
        "source, without unlabelled rows": ("MCAD, both", "MCAD, target only"),
        "source, with them": ("MCAD, both + unlabelled", "MCAD, target only + unlabelled"),
    }
    report(f"mfeat, {len(splits)} splits of 4 pairs", score(tasks(splits), methods, only), gains)


if __name__ == "__main__":
    main()
