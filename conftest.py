"""Fixtures shared by the tests and the docstring examples."""

import gc
import os
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_limits

matplotlib.use("Agg")
# PyTensor makes small objects by the million, and each full collection walks them all.
gc.set_threshold(100_000, 20, 20)

DATA = Path(os.environ.get("BAYESGRASS_DATA", Path(__file__).parent.parent / "shared" / "data"))


@pytest.fixture(scope="session", autouse=True)
def one_blas_thread():
    """The test workers already fill the cores."""
    import scipy.linalg  # noqa: F401  (SciPy's own BLAS must be loaded to be limited)

    with threadpool_limits(1):
        yield


def data_file(name):
    """Where a real data set is absent the test skips, or fails in CI."""
    path = DATA / name
    if not path.exists():
        reason = f"{path.name} not found: set BAYESGRASS_DATA to the folder that holds it"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    return path


@pytest.fixture(scope="session")
def real_data():
    """Open a real data set by name."""

    def load(name):
        with np.load(data_file(f"{name}.npz")) as archive:
            return dict(archive)

    return load


@pytest.fixture(scope="session")
def real_file():
    return data_file


@pytest.fixture(scope="session")
def real_table():
    """Open a real table by its file's name."""
    return lambda name: pd.read_csv(data_file(f"tables/{name}"))
