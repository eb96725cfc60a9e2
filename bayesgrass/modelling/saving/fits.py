"""Writing and reading a fit: its ArviZ groups as they are, and the rest in the group ``fit``."""

import io
import json
import os
from pathlib import Path

import numpy as np
import xarray as xr

from ... import __version__
from ..gains import gains
from ..posterior import Posterior
from ..sampler import Sampler
from ..validation import left_out_scores
from .files import writable_path, write_whole
from .format_1 import from_format_1
from .integrity import heaps_are_whole, is_sealed, sealed
from .packing import Packer, unpack
from .record import ESTIMATORS, SavedFit

FORMAT = 2
GROUP = "fit"
HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"


def write_fit(fit: SavedFit, path: str | os.PathLike[str]) -> Path:
    path, posterior, packer = writable_path(path, "fit.nc"), fit.posterior, Packer()
    sampler = posterior.sampler
    if not posterior.design.is_open:
        # Any further runs are made now, so that the loaded fit reports without sampling.
        left_out_scores(posterior)
        gains(posterior, list(range(1, len(posterior.design.domains))))
    contents = {
        "estimator": fit.estimator,
        "arguments": fit.arguments,
        "spec": posterior.spec,
        "design": posterior.design,
        "predictor_inputs": dict(posterior.inputs),
        "no_direction": posterior.null,
        "dimensions": posterior.dimensions,
        "transfer": posterior.transfer,
        "choices": list(posterior.choices),
        "held_out": posterior.held_out,
        "gains": posterior.gains,
        "sampler": sampler and {"entropy": sampler.entropy, "options": sampler.options},
        "frames": fit.frames,
        "response_name": fit.response_name,
        "target_reordered": fit.target_reordered,
        "extras": fit.extras,
    }
    text = json.dumps({key: packer.pack(value) for key, value in contents.items()})
    tree = posterior.tree.copy()
    tree[GROUP] = packer.group()
    tree[GROUP].attrs = {"contents": text}
    tree.attrs = tree.attrs | {"format_version": FORMAT, "bayesgrass_version": __version__}
    write_whole(path, sealed(bytes(tree.to_netcdf(engine="h5netcdf"))))
    return path


def _from_format_2(tree: xr.DataTree, group: xr.DataTree) -> SavedFit:
    part = {key: unpack(one, group) for key, one in json.loads(group.attrs["contents"]).items()}
    posterior = Posterior(
        spec=part["spec"],
        design=part["design"],
        tree=tree,
        inputs=part["predictor_inputs"],
        null=part["no_direction"],
        dimensions=part["dimensions"],
        transfer=part["transfer"],
        choices=tuple(part["choices"]),
        held_out=part["held_out"],
        gains=part["gains"],
        sampler=part["sampler"] and Sampler(**part["sampler"], progressbar=False, kept={}),
    )
    rest = (part[key] for key in ("frames", "response_name", "target_reordered", "extras"))
    return SavedFit(part["estimator"], part["arguments"], posterior, *rest)


READERS = {1: from_format_1, 2: _from_format_2}


def read_fit(path: str | os.PathLike[str]) -> SavedFit:
    path = Path(path).expanduser()
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder: name the file, such as posterior.nc in it.")
    with path.open("rb") as file:
        if not HDF5_SIGNATURE.startswith(start := file.read(len(HDF5_SIGNATURE))):
            raise ValueError(f"{path} is not a saved bayesgrass fit: it is not a netCDF-4 file.")
        content = start + file.read()
    try:
        whole = is_sealed(content)
        if not (whole or heaps_are_whole(content)):
            raise ValueError("a heap of text is broken")
        version, writer = _versions(content)
        if version == FORMAT and not whole:
            raise ValueError("the file is not as it was written")
        if version in READERS:
            return _read(content, version)
    # Damage can show at any depth of the readers, as any of these.
    except (OSError, RuntimeError, LookupError, ValueError, TypeError, AttributeError) as error:
        raise ValueError(
            f"{path} is truncated or damaged. Copy it again, or repeat the fit."
        ) from error
    if version is None:
        raise ValueError(
            f"{path} is not a saved bayesgrass fit. Write one with fit.save(path); a plain "
            "posterior opens with az.from_netcdf."
        )
    raise ValueError(
        f"{path} has format {version}, written by bayesgrass {writer}, and this version "
        f"({__version__}) reads formats up to {FORMAT}. Upgrade to a newer bayesgrass."
    )


def _versions(content: bytes) -> tuple[int | None, str]:
    """The format and the package's version, read before anything else is trusted."""
    import h5py

    with h5py.File(io.BytesIO(content)) as root:
        version, writer = root.attrs.get("format_version"), root.attrs.get("bayesgrass_version")
    return (None, "") if writer is None else (int(np.ravel(version)[0]), str(writer))


def _read(content: bytes, version: int) -> SavedFit:
    with xr.open_datatree(io.BytesIO(content), engine="h5netcdf") as stored:
        stored.load()
    tree = stored.drop_nodes(GROUP)
    for name in ("format_version", "bayesgrass_version"):
        del tree.attrs[name]
    tree.set_close(None)
    fit = READERS[version](tree, stored.children[GROUP])
    if fit.estimator not in ESTIMATORS:
        raise ValueError(f"unknown estimator {fit.estimator!r}")
    return fit
