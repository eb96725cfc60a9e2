"""Checking the sampler's arguments, and refusing at once a run that is too large."""

from typing import Any

import numpy as np
import psutil

from bayesgrass.inference.chain import Settings
from bayesgrass.inference.gauge import single_frames
from bayesgrass.inference.pointwise import MOST_ROWS
from bayesgrass.inference.target import Layout

FEWEST_PARTICLES, MOST_PARTICLES = 16, 100_000
MOST_FEATURES, MOST_UNKNOWNS = 2000, 20_000


def check_count(value: Any, name: str, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < least:
        raise ValueError(f"{name} must be a whole number, at least {least}; got {value!r}.")
    return int(value)


def make_settings(
    size: int, draws: int, particles: int | None, threshold: float, schedule: Any, moves: int | None
) -> Settings:
    """``size`` is the number of unknowns."""
    draws = check_count(draws, "draws")
    if particles is None:
        # A larger model takes more stages, so moves at the last one are a cheaper source of draws.
        rounds = 1 if size <= 16 else 2 if size <= 64 else 3 if size <= 160 else 5
        particles = min(max(-(-draws // rounds), 100), MOST_PARTICLES)
    particles = check_count(particles, "particles", FEWEST_PARTICLES)
    if particles > MOST_PARTICLES:
        raise ValueError(
            f"particles is at most {MOST_PARTICLES:,}; got {particles:,}. Run more chains instead."
        )
    if not 0 < threshold < 1:
        raise ValueError(f"threshold must lie strictly between 0 and 1; got {threshold!r}.")
    if moves is not None:
        moves = check_count(moves, "moves")
    return Settings(draws, particles, threshold, _powers(schedule), moves)


def _powers(schedule: Any) -> np.ndarray | None:
    if schedule is None:
        return None
    if np.ndim(schedule) == 0:
        return np.linspace(0, 1, check_count(schedule, "schedule") + 1)[1:]
    powers = np.trim_zeros(np.array(schedule, dtype=float), "f")
    rises = powers.ndim == 1 and len(powers) and np.all(np.diff(powers, prepend=0) > 0)
    if not rises or abs(powers[-1] - 1) > 1e-12:
        raise ValueError("schedule must be a number of stages, or powers that rise from 0 to 1.")
    return np.append(powers[:-1], 1.0)


def check_size(layout: Layout, settings: Settings, chains: int, threads: int) -> None:
    frames = single_frames(layout.latents)
    for frame in frames:
        if frame.shape[0] > MOST_FEATURES:
            raise ValueError(
                f"{frame.name} has {frame.shape[0]} rows, and the limit is {MOST_FEATURES}. Reduce "
                "the columns of the data first, as with PCA."
            )
    if layout.size > MOST_UNKNOWNS:
        raise ValueError(
            f"The model has {layout.size:,} unknowns, and the limit is {MOST_UNKNOWNS:,}. Lower "
            "the number of directions or of columns, or use pm.sample."
        )
    # The draws are held as latents, as frames and once in passing; a move holds about 20 arrays.
    stored = chains * settings.draws * (3 * layout.size + MOST_ROWS)
    metric = 16 * sum(frame.shape[0] ** 2 * frame.shape[1] for frame in frames)
    needed = 8 * (stored + threads * (20 * settings.particles * layout.size + metric))
    if needed > (free := psutil.virtual_memory().available):
        raise MemoryError(
            f"This run would take about {needed / 1e9:.1f} GB, and {free / 1e9:.1f} GB is free. "
            "Lower draws, chains or particles, or the number of columns."
        )
