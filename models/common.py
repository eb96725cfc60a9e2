"""What the studies share: the real data sets and a table printer."""

import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd

DATA = Path(os.environ.get("BAYESGRASS_DATA", Path(__file__).parents[2] / "shared" / "data"))


def load(name: str) -> dict[str, np.ndarray]:
    """Open a real data set, or stop and say where it is looked for."""
    path = DATA / f"{name}.npz"
    if not path.exists():
        sys.exit(f"{path.name} not found: set BAYESGRASS_DATA to the folder that holds it.")
    with np.load(path) as archive:
        return dict(archive)


def show(title: str, table: pd.DataFrame, digits: int = 2) -> None:
    """Print a titled table."""
    print(f"\n{title}\n{table.round(digits).to_string()}", flush=True)
