"""The two LAD problems, also in the best form that stock PyTensor allows, and a smooth link."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy.special import multigammaln
from scipy.stats import zscore
from sklearn.datasets import load_wine

import bayesgrass as bg

sys.path.append(str(Path(__file__).parents[1] / "models"))
from common import load

SCALE, DOF, STRENGTH = 1.0, 3.0, 0.1
WINE_EVIDENCE = 315.15


class Problem(NamedTuple):
    name: str
    X: np.ndarray
    y: np.ndarray
    d: int

    def model(self) -> pm.Model:
        with pm.Model() as model:
            eta = bg.Uniform("eta", p=self.X.shape[1], d=self.d)
            bg.lad_likelihood("data", eta, bg.Domain(self.X, self.y), SCALE, DOF, STRENGTH)
        return model

    def terms(self) -> tuple[np.ndarray, np.ndarray, float]:
        """Weights, matrices and a constant: the likelihood is Σ w·log|QᵀAQ| + c, less log m(X)."""
        d, identity, nu = self.d, np.eye(self.X.shape[1]), DOF + self.d - 1
        groups = [(1, self.X[self.y == label]) for label in np.unique(self.y)] + [(-1, self.X)]
        weights, matrices, constant = [], [], 0.0
        for sign, rows in groups:
            n, mean = len(rows), rows.mean(axis=0)
            pull = STRENGTH * n / (STRENGTH + n) * np.outer(mean, mean)
            matrices.append(SCALE * identity + (rows - mean).T @ (rows - mean) + pull)
            weights.append(-sign * (nu + n) / 2)
            gammas = multigammaln((nu + n) / 2, d) - multigammaln(nu / 2, d)
            constant += sign * (gammas + d / 2 * np.log(STRENGTH / (STRENGTH + n) * SCALE**nu))
        # With this last term the value is that of any matrix's span, so none is orthonormalised.
        return np.append(weights, -sum(weights)), np.array([*matrices, identity]), constant

    def peer_model(self) -> pm.Model:
        weights, matrices, constant = self.terms()
        count, p, _ = matrices.shape
        with pm.Model() as model:
            Z = pm.Normal("Z", shape=(p, self.d))
            images = (matrices.reshape(count * p, p) @ Z).reshape((count, p, self.d))
            roots = pt.linalg.cholesky(Z.T @ images)
            logdets = 2 * pt.log((roots * np.eye(self.d)).sum(axis=-1)).sum(axis=-1)
            pm.Potential("data", logdets @ weights + constant)
        return model


class Smooth(NamedTuple):
    """The smooth link with two directions, Student t noise and a varying spread."""

    name: str
    X: np.ndarray
    y: np.ndarray

    def model(self) -> pm.Model:
        parts = {"link": "smooth", "family": "student", "spread": "varying"}
        with pm.Model() as model:
            eta = bg.Uniform("eta", p=self.X.shape[1], d=2)
            bg.conditional_likelihood("data", eta, bg.Domain(self.X, self.y), **parts)
        return model

    def peer_model(self) -> pm.Model:
        """The same model, with our kernels."""
        return self.model()


def ratio_rows(n: int = 400, p: int = 10) -> Smooth:
    """Design M1: y = u₁ / (0.5 + (u₂ + 1.5)²) + N(0, 0.5²), in a random plane."""
    rng = np.random.default_rng(1)
    X = rng.standard_normal((n, p))
    u = X @ np.linalg.qr(rng.standard_normal((p, 2))).Q
    return Smooth("M1", X, u[:, 0] / (0.5 + (u[:, 1] + 1.5) ** 2) + 0.5 * rng.standard_normal(n))


def wine() -> Problem:
    X, y = load_wine(return_X_y=True)
    return Problem("wine", zscore(X), y, 2)


def kar() -> Problem:
    mfeat = load("mfeat")
    return Problem("kar", zscore(mfeat["kar"].astype(float)), mfeat["y"], 5)


def timed(function: Callable[[], Any]) -> tuple[Any, float, float]:
    """The result, the CPU seconds of this process and its children, and the wall seconds."""
    before = os.times()
    result = function()
    after = os.times()
    return result, sum(after[:4]) - sum(before[:4]), after.elapsed - before.elapsed


def row(measure: str, ours: str, peer: str, ratio: float, target: str) -> dict:
    return {"measure": measure, "ours": ours, "peer": peer, "ratio": ratio, "target": target}
