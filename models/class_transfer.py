"""What the studies of class transfer share: a task, the fits made on it, and the tables."""

import argparse
import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from common import show
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.semi_supervised import LabelSpreading

import bayesgrass as bg


class Task(NamedTuple):
    """A labelled source, a few labelled target rows, and the target rows to classify."""

    name: str
    seed: int
    X: np.ndarray
    y: np.ndarray
    Z: np.ndarray
    labels: np.ndarray
    test: np.ndarray
    truth: np.ndarray

    def target(self, unlabelled: bool) -> tuple[np.ndarray, np.ndarray]:
        """The target as a fit sees it: with the test rows, their labels hidden, or without."""
        if not unlabelled:
            return self.Z, self.labels
        return np.vstack([self.Z, self.test]), np.r_[self.labels, np.full(len(self.test), np.nan)]


# A method gives the test rows' probabilities, and whatever its fit says about the source.
type Method = Callable[[Task], tuple[np.ndarray, dict[str, float]]]


def logistic(*, source: bool, target: bool) -> Method:
    """Logistic regression on the source's labelled rows, the target's, or both."""

    def method(task: Task) -> tuple[np.ndarray, dict[str, float]]:
        parts = [(task.X, task.y)] * source + [(task.Z, task.labels)] * target
        rows, labels = map(np.concatenate, zip(*parts, strict=True))
        return LogisticRegression(max_iter=1000).fit(rows, labels).predict_proba(task.test), {}

    return method


def label_spreading(task: Task) -> tuple[np.ndarray, dict[str, float]]:
    """Label spreading over all the target's rows."""
    rows, labels = task.target(unlabelled=True)
    model = LabelSpreading(kernel="knn", n_neighbors=10, alpha=0.9, max_iter=500)
    return model.fit(rows, np.nan_to_num(labels, nan=-1).astype(int)).predict_proba(task.test), {}


def mcad(rows: str, *, unlabelled: bool = False, **settings: Any) -> Method:
    """MCADClassifier on the "source", the "target", "both", or both with the source "shuffled"."""

    def method(task: Task) -> tuple[np.ndarray, dict[str, float]]:
        model = bg.MCADClassifier(random_state=task.seed, **settings)
        Z, labels = task.target(unlabelled)
        if rows in ("source", "target"):
            model.fit(*((task.X, task.y) if rows == "source" else (Z, labels)))
            return model.predict_proba(task.test), {}
        y = np.random.default_rng(task.seed).permutation(task.y) if rows == "shuffled" else task.y
        model.fit(task.X, y, X_target=Z, y_target=labels)
        told = {"helped %": 100 * model.transfer_.helped, "one frame %": 100 * model.shared_}
        return model.predict_proba(task.test), told

    return method


def score(tasks: Iterable[Task], methods: Mapping[str, Method], only: str = "") -> pd.DataFrame:
    """A row for each task and each method whose name holds ``only``."""
    records = []
    for task in tasks:
        for name, method in methods.items():
            if only not in name:
                continue
            start = time.process_time()
            probabilities, told = method(task)
            classes = np.unique(task.y)
            records.append(
                {
                    "task": task.name,
                    "seed": task.seed,
                    "method": name,
                    "accuracy": 100 * np.mean(classes[probabilities.argmax(axis=1)] == task.truth),
                    "log loss": log_loss(task.truth, probabilities, labels=classes),
                    "confidence": 100 * probabilities.max(axis=1).mean(),
                    **told,
                    "CPU s": time.process_time() - start,
                }
            )
    return pd.DataFrame(records)


def report(title: str, scores: pd.DataFrame, gains: Mapping[str, tuple[str, str]]) -> None:
    """Print the means, the accuracy by task, and each gain of one method over another."""
    show(title, scores.drop(columns=["task", "seed"]).groupby("method", sort=False).mean())
    by_task = scores.pivot_table("accuracy", "method", "task", sort=False)
    show("Accuracy by task", by_task, digits=1)
    paired = scores.set_index(["method", "task", "seed"]).sort_index()[["accuracy", "log loss"]]
    table = {
        name: (paired.loc[better] - paired.loc[base]).agg(["mean", "sem"]).unstack()
        for name, (better, base) in gains.items()
        if {better, base} <= set(scores["method"])
    }
    if table:
        show("Where the gain comes from: paired differences", pd.DataFrame(table).T, digits=3)


def options(description: str | None, splits: int) -> tuple[range, dict[str, int], str]:
    """From the command line: the splits, the sampler's settings, and the methods to keep."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--splits", type=int, default=splits, help="how many splits of each task")
    parser.add_argument("--first", type=int, default=0, help="the first split")
    parser.add_argument("--chains", type=int, help="default: the estimator's")
    parser.add_argument("--draws", type=int, help="default: the estimator's")
    parser.add_argument("--only", default="", help="run the methods whose names hold this text")
    given = vars(parser.parse_args())
    chosen = range(given["first"], given["first"] + given["splits"])
    sampler = {name: given[name] for name in ("chains", "draws") if given[name] is not None}
    return chosen, sampler, given["only"]
