"""A landmark file as features: each specimen's scores on the principal components of shape."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..data.landmarks import Landmarks, read_landmarks
from ..estimators.shapes import LandmarkFrames
from ..geometry.frames import horizontal, orientation
from ..words import counted, key, quoted, some
from .tables import Table
from .terminal import library

KEPT_VARIANCE = 0.99


def read_shapes(
    path: Path, encoding: str | None, known: dict[str, Any] | None = None
) -> tuple[Landmarks, pd.DataFrame, dict[str, Any], list[str]]:
    """The specimens, their scores, what a fit keeps to score others (``known``), and notes."""
    with library() as notes:
        found = read_landmarks(path, encoding=encoding or "utf-8-sig")
        training = found.coordinates if known is None else known["landmarks"]
        with library():
            maker = LandmarkFrames().fit(training)
        changes = horizontal(maker.mean_, maker.transform(found.coordinates))
    changes = changes.reshape(len(changes), -1)
    if known is None:
        _, sizes, axes = np.linalg.svd(changes - changes.mean(axis=0), full_matrices=False)
        if len(sizes) < 3 or sizes[1] <= 1e-9:
            raise ValueError(
                f"{path} has {counted(len(changes), 'specimen')}, too few or too alike."
            )
        count = max(np.searchsorted(np.cumsum(sizes**2), KEPT_VARIANCE * sizes @ sizes) + 1, 2)
        modes = (axes * orientation(axes.T)[:, None])[:count].reshape(-1, *maker.mean_.shape)
        known = {"landmarks": training, "mean": maker.mean_, "modes": modes}
        notes.append(
            f"the features are the {count} principal components that hold {KEPT_VARIANCE:.0%} of "
            "the variation in shape, apart from position, size, turning and stretching."
        )
    scores = changes @ known["modes"].reshape(len(known["modes"]), -1).T
    names = [f"shape {k + 1}" for k in range(scores.shape[1])]
    return found, pd.DataFrame(scores, columns=names), known, [f"{path}: {one}" for one in notes]


def rows_of(names: list[str], table: Table) -> np.ndarray:
    """Each specimen's row in the table, or −1, by the column that holds most of the names."""
    wanted = pd.Index(map(key, names))
    cells = {one: pd.Index(map(key, one.text.to_pylist())) for one in table.columns}
    column = max(cells, key=lambda one: wanted.unique().isin(cells[one]).sum())
    held = cells[column]
    if wanted.unique().isin(held).sum() > min(len(wanted), len(held)) / 2:
        if len(twice := held[held.duplicated() & held.isin(wanted)]):
            raise ValueError(f"{table.source.path} has several rows for {some(twice.unique())}.")
        rows = pd.Series(range(len(held)), held)[~held.duplicated()].reindex(wanted, fill_value=-1)
        table.note(f"its rows were matched to the specimens by {quoted(column.name)}.")
        if absent := [name for name, row in zip(names, rows, strict=True) if row < 0]:
            table.note(f"has no row for {some(absent)}.")
        return rows.to_numpy()
    if len(held) == len(names) and all(name.isdecimal() for name in names):
        table.note("no column names the specimens, so its rows were taken in their order.")
        return np.arange(len(names))
    raise ValueError(
        f"{table.source.path} needs a column with the specimens' names, such as {some(names, 3)}."
    )
