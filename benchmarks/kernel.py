"""The log-determinant kernel, value and gradient, beside the one matrix product inside it."""

import time
from timeit import repeat

import numpy as np
from problems import Problem, kar, row, wine
from threadpoolctl import threadpool_limits

from bayesgrass.geometry.frames import random_frames
from bayesgrass.kernels.logdet import weighted_logdets

PARTICLES = 1000


def microseconds(function) -> float:
    function()
    return (
        1e6 * min(repeat(function, timer=time.process_time, number=10, repeat=7)) / 10 / PARTICLES
    )


def compare(problem: Problem) -> dict:
    weights, matrices, _ = problem.terms()
    count, p, _ = matrices.shape
    frames = random_frames(np.random.default_rng(0), p, problem.d, PARTICLES).copy()
    ones, coefficients = np.ones((PARTICLES, count)), np.tile(weights, (PARTICLES, 1))
    fixed = matrices, np.zeros((0, p)), np.repeat(np.arange(count)[:, None], 2, axis=1)
    ours = microseconds(lambda: weighted_logdets(frames, ones, coefficients, *fixed))
    tall, wide = matrices.reshape(-1, p), np.hstack(frames)
    out = np.empty((len(tall), wide.shape[1]))
    bare = microseconds(lambda: np.matmul(tall, wide, out=out))
    title = f"Kernel, value and gradient, {problem.name}"
    return row(
        title, f"{ours:.2f} µs a particle", f"product {bare:.2f} µs", ours / bare, "at most 2"
    )


def measure() -> list[dict]:
    with threadpool_limits(1):
        return [compare(wine()), compare(kar())]
