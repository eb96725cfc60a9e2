"""A domain as an xarray Dataset, with no pickle. Labels and names travel as JSON."""

import json
from typing import Any

import numpy as np
import xarray as xr

from .moments import Moments
from .rows import Rows


def to_dataset(domain: Any) -> xr.Dataset:
    """A `Domain`'s rows, and those moments that cannot be had from them again."""
    arrays: dict[str, Any] = {
        "X": (("row", "column"), domain.X),
        "unlabelled": (("unlabelled_row", "column"), domain.unlabelled),
        "codes": ("row", domain.codes),
        "counts": ("group", domain.counts),
        "means": (("group", "column"), domain.means),
    }
    if domain.kind == "continuous":
        arrays |= {"y": ("row", domain.y), "cuts": ("cut", domain.cuts)}
    if domain._scatters is not None:
        arrays["scatters"] = (("group", "column", "other_column"), domain.scatters)
    if domain._joint is not None:
        arrays["joint_count"] = ((), domain._joint.counts[0])
        arrays["joint_mean"] = ("joint_column", domain.joint_mean)
        arrays["joint_scatter"] = (("joint_column", "other_joint_column"), domain.joint_scatter)
    attrs = {
        "kind": domain.kind,
        "labels": json.dumps(domain.labels),
        "columns": json.dumps(domain.columns),
        "complete": int(domain.complete),
        "fingerprint": domain.fingerprint,
    }
    return xr.Dataset(arrays, attrs=attrs)


def read_fields(dataset: xr.Dataset) -> dict[str, Any]:
    """The fields of the domain that `to_dataset` stored."""
    needed = ["X", "unlabelled", "codes", "counts", "means"]
    needed += ["kind", "labels", "columns", "complete", "fingerprint"]
    missing = [name for name in needed if name not in dataset and name not in dataset.attrs]
    if missing:
        raise ValueError(f"This is not a stored Domain: it lacks {missing}.")
    arrays = {name: np.array(array) for name, array in dataset.data_vars.items()}
    labels = json.loads(dataset.attrs["labels"])
    joint = [arrays.get(f"joint_{name}") for name in ("count", "mean", "scatter")]
    return {
        "p": arrays["X"].shape[1],
        "columns": json.loads(dataset.attrs["columns"]),
        "kind": dataset.attrs["kind"],
        "y": arrays["y"] if "y" in arrays else np.array(labels)[arrays["codes"]],
        "codes": arrays["codes"],
        "complete": bool(dataset.attrs["complete"]),
        "labels": labels,
        "cuts": arrays.get("cuts"),
        "counts": arrays["counts"],
        "means": arrays["means"],
        "_rows": Rows(arrays["X"]),
        "_unlabelled": Rows(arrays["unlabelled"]),
        "_scatters": arrays.get("scatters"),
        "_joint": None if joint[0] is None else Moments(*(np.array([part]) for part in joint)),
        "_hash": int(dataset.attrs["fingerprint"], 16),
    }
