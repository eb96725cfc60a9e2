"""Guessing the classes of target rows, by self-training a ridge classifier."""

import numpy as np
from scipy.special import softmax
from sklearn.linear_model import RidgeCV

UNKNOWN = -1
# Scores become probabilities at this multiple of their spread.
TEMPERATURE = 0.25
# The weight that the first scores keep in later rounds, so that the guesses do not drift.
ANCHOR = 0.5
SCALING_PASSES = 30


def guess_classes(
    features: list[np.ndarray], codes: list[np.ndarray], n_iter: int, balance: float
) -> np.ndarray:
    """The target's class codes, with a guess in place of each `UNKNOWN`.

    The first guess is from a ridge fit to the labelled rows. Each later round refits on those and
    the guesses. A row is always scored with its own guess left out of the fit: with many features
    it would otherwise do little but confirm itself.
    """
    source = codes[0] != UNKNOWN
    rows = np.vstack([(features[0] - features[0].mean(axis=0))[source], features[1]])
    rows[source.sum() :] -= features[1].mean(axis=0)
    known = np.concatenate([codes[0][source], codes[1]])
    missing = known == UNKNOWN
    classes, counts = np.unique(known[~missing], return_counts=True)
    shares = counts / counts.sum()
    responses = (known[:, None] == classes) - shares

    given, unknown = rows[~missing], rows[missing]
    typical = np.vdot(given, given) / rows.shape[1]
    first = RidgeCV(alphas=typical * np.logspace(-2, 2, 9)).fit(given, responses[~missing])
    start = first.predict(unknown)
    guesses = _probabilities(start + shares, shares, balance)

    ridge = first.alpha_ * len(rows) / len(given) * np.eye(rows.shape[1])
    solved = np.linalg.solve(rows.T @ rows + ridge, unknown.T).T
    leverage = np.einsum("ij,ij->i", solved, unknown)[:, None]
    for _ in range(n_iter - 1):
        responses[missing] = guesses - guesses.mean(axis=0)
        fitted = solved @ (rows.T @ responses)
        left_out = (fitted - leverage * responses[missing]) / (1 - leverage)
        anchor = ANCHOR * start * left_out.std() / (start.std() or 1.0)
        guesses = _probabilities(left_out + anchor + shares, shares, balance)
    known[missing] = classes[guesses.argmax(axis=1)]
    return known[source.sum() :]


def _probabilities(scores: np.ndarray, shares: np.ndarray, balance: float) -> np.ndarray:
    """Soft classes whose totals are drawn towards ``shares``, by relaxed Sinkhorn scaling."""
    logits = scores / (TEMPERATURE * scores.std() or 1.0)
    offsets = np.zeros(len(shares))
    for _ in range(SCALING_PASSES):
        found = softmax(logits + offsets, axis=1).mean(axis=0)
        offsets = balance * (offsets + np.log(shares / np.maximum(found, 1e-300)))
    return softmax(logits + offsets, axis=1)
