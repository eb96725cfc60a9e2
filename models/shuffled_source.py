"""A source whose labels are shuffled must do no harm, and the fit must say that it did not help.

The tasks are those of mfeat_views.py and office_caltech_labelled.py, with the unlabelled rows.
"""

from functools import partial

import mfeat_views
import numpy as np
import office_caltech_labelled
from class_transfer import Task, logistic, mcad, options, report, score


def shuffled_source_only(task: Task) -> tuple[np.ndarray, dict[str, float]]:
    """What the shuffled source can do alone."""
    if task.X.shape[1] != task.Z.shape[1]:
        return mfeat_views.source_only(task)
    y = np.random.default_rng(task.seed).permutation(task.y)
    return logistic(source=True, target=False)(task._replace(y=y))


def main() -> None:
    """Run the study and print its tables."""
    splits, sampler, only = options(__doc__, splits=3)
    for title, tasks, standardize in [
        ("mfeat", mfeat_views.tasks, False),
        ("Office+Caltech", office_caltech_labelled.tasks, True),
    ]:
        ours = partial(mcad, unlabelled=True, n_components=9, standardize=standardize, **sampler)
        methods = {
            "shuffled source only": shuffled_source_only,
            "MCAD, target only": ours("target"),
            "MCAD, shuffled source": ours("shuffled"),
        }
        gains = {"shuffled source": ("MCAD, shuffled source", "MCAD, target only")}
        report(f"{title}, {len(splits)} splits", score(tasks(splits), methods, only), gains)


if __name__ == "__main__":
    main()
