"""Missing landmarks, estimated from how the other specimens vary."""

from dataclasses import dataclass

import numpy as np

from ... import geometry
from .inputs import refuse

MOST_MODES, MOST_SPECIMENS, ROUNDS = 40, 1000, 4


@dataclass(frozen=True)
class ShapeModel:
    """A mean shape (r, s), modes of variation (k, r, s) about it, and the noise that they leave.

    Each specimen is first mapped affinely on to the mean, so an estimate follows any affine map of
    its specimen.
    """

    mean: np.ndarray
    modes: np.ndarray
    noise: float

    @classmethod
    def learn(cls, stack: np.ndarray) -> "ShapeModel":
        """Probabilistic principal components, in turn with estimates of what is missing."""
        gaps = np.isnan(stack).any(axis=2)
        refuse(gaps.all(axis=0), lambda _: "is missing in every specimen", "Landmark")
        # The fullest specimens come first, and a fixed number of them is enough.
        order = np.argsort(gaps.sum(axis=1), kind="stable")[:MOST_SPECIMENS]
        stack, gaps = stack[order], gaps[order]
        if gaps.any():
            mean = _assembled(stack)
            model = cls(mean, np.empty((0, *mean.shape)), 1.0)
            stack = stack[~np.isnan(model.completed(stack)).any(axis=(1, 2))]
            for _ in range(ROUNDS):
                model = cls._of_complete(model.completed(stack))
            return model
        return cls._of_complete(stack)

    @classmethod
    def _of_complete(cls, stack: np.ndarray) -> "ShapeModel":
        frames = np.linalg.qr(stack - stack.mean(axis=1, keepdims=True)).Q
        mean = geometry.orthogonalized_mean(frames)
        deviations = (frames @ (frames.mT @ mean)).reshape(len(stack), -1)
        deviations -= deviations.mean(axis=0)
        _, lengths, axes = np.linalg.svd(deviations / len(stack) ** 0.5, full_matrices=False)
        r, s = mean.shape
        free = s * (r - s - 1)
        k = min(MOST_MODES, len(stack) // 4, free // 2)
        noise = max(np.square(lengths[k:]).sum() / max(free - k, 1), 1e-16)
        spreads = np.sqrt(np.maximum(lengths[:k] ** 2 - noise, 0))
        return cls(mean, (spreads[:, None] * axes[:k]).reshape(k, r, s), noise)

    def completed(self, stack: np.ndarray) -> np.ndarray:
        """The specimens with their gaps filled, but for those that too few landmarks pin down."""
        stack = stack.copy()
        r, s = self.mean.shape
        affine = np.kron(_with_ones(self.mean), np.eye(s))
        design = np.hstack([affine, self.modes.reshape(-1, r * s).T / self.noise**0.5])
        # The affine part is free, and the modes have a standard normal prior.
        prior = np.eye(design.shape[1])[affine.shape[1] :]
        for i in np.flatnonzero(np.isnan(stack).any(axis=(1, 2))):
            given = ~np.isnan(stack[i]).any(axis=1)
            if not (_spans(stack[i, given]) and _spans(self.mean[given])):
                continue
            centre = stack[i, given].mean(axis=0)
            there = np.linalg.lstsq(_with_ones(stack[i, given] - centre), self.mean[given])[0]
            moved = _with_ones(stack[i, given] - centre) @ there
            rows = np.vstack([design[np.repeat(given, s)], prior])
            weights = np.linalg.lstsq(rows, np.append(moved, np.zeros(len(prior))))[0]
            estimates = (design @ weights).reshape(r, s)[~given]
            stack[i, ~given] = (estimates - there[0]) @ np.linalg.pinv(there[1:]) + centre
        return stack


def _with_ones(points: np.ndarray) -> np.ndarray:
    return np.column_stack([np.ones(len(points)), points])


def _spans(points: np.ndarray) -> bool:
    s = points.shape[1]
    return len(points) > s and np.linalg.matrix_rank(points - points.mean(axis=0)) == s


def _assembled(stack: np.ndarray) -> np.ndarray:
    """One whole shape: the first specimen, with what it lacks taken from the next that have it."""
    shape = stack[0].copy()
    for other in stack[1:]:
        lacking, given = np.isnan(shape).any(axis=1), ~np.isnan(other).any(axis=1)
        common = given & ~lacking
        if (given & lacking).any() and _spans(other[common]):
            there = np.linalg.lstsq(_with_ones(other[common]), shape[common])[0]
            shape[given & lacking] = _with_ones(other[given & lacking]) @ there
    fault = "is given only in specimens that share too few other landmarks with the rest"
    refuse(np.isnan(shape).any(axis=1), lambda _: fault, "Landmark")
    return np.linalg.qr(shape - shape.mean(axis=0)).Q
