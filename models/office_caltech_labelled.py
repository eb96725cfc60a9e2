"""Office+Caltech SURF (Gong et al. 2012) with 3 labelled target rows a class.

The splits are those of Hoffman et al. (2013). The source has 20 rows a class if it is Amazon, and
8 otherwise. Rows are divided by their sums, then z-scored in each domain.
"""

from collections.abc import Iterator
from functools import partial
from itertools import permutations

from class_transfer import Task, logistic, mcad, options, report, score
from common import load

DOMAINS = ["amazon", "caltech", "dslr", "webcam"]


def tasks(splits: range) -> Iterator[Task]:
    """Each ordered pair of domains in each split."""
    data, chosen = load("office_caltech_surf"), load("office_caltech_mmdt_splits")
    rows, labels = {}, {}
    for name in DOMAINS:
        shares = data[f"{name}_X"] / data[f"{name}_X"].sum(axis=1, keepdims=True)
        rows[name] = (shares - shares.mean(axis=0)) / shares.std(axis=0)
        labels[name] = data[f"{name}_y"].astype(int)
    for seed in splits:
        for source, target in permutations(DOMAINS, 2):
            arrays = []
            for name, part in (
                (source, "source"),
                (target, "target_labelled"),
                (target, "target_test"),
            ):
                index = chosen[f"{source}_{target}_{part}"][seed]
                arrays += [rows[name][index], labels[name][index]]
            yield Task(f"{source[0]}→{target[0]}".upper(), seed, *arrays)


def main() -> None:
    """Run the study and print its tables."""
    splits, sampler, only = options(__doc__, splits=3)
    ours = partial(mcad, n_components=9, **sampler)
    methods = {
        "logistic, source only": logistic(source=True, target=False),
        "logistic, target only": logistic(source=False, target=True),
        "logistic, pooled": logistic(source=True, target=True),
        "MCAD, source only": ours("source"),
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
    title = f"Office+Caltech, {len(splits)} splits of 12 pairs"
    report(title, score(tasks(splits), methods, only), gains)


if __name__ == "__main__":
    main()
