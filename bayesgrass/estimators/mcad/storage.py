"""A fit as one netCDF file: its ArviZ groups as they are, and the estimator's state in ``fit``.

The state is stored by the names of the attributes and of the records' fields. Renaming one changes
the format: raise `FORMAT`, and keep reading the older files.
"""

import json
import os
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import xarray as xr
from sklearn.utils.validation import check_is_fitted

from ... import __version__
from ...likelihoods.class_means import MeansPosterior, MeansPrior
from .. import mcad
from .files import writable_path, write_whole
from .packing import NUMERIC_KINDS, Packing
from .scaling import Scaling
from .setups import Setup, Transfer
from .soft_labels import Committee

FORMAT = 1
GROUP = "fit"
ESTIMATORS = ("MCADRegressor", "MCADClassifier")
RECORDS = (Setup, Scaling, Transfer, MeansPrior, MeansPosterior, Committee)
# The posterior is stored as groups, the model is rebuilt, and routing belongs to a pipeline.
NOT_STATE = ("idata_", "model_", "_metadata_request")
HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"


class SavingMixin:
    """Gives a Bayesian estimator its ``save``."""

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the fit as one netCDF file, which `bayesgrass.load` and ArviZ open.

        The file holds the posterior and the training rows, and no pickle.

        Parameters
        ----------
        path : str or path
            An existing file is replaced only once the new one is complete.

        Returns
        -------
        Path
        """
        check_is_fitted(self)
        path = writable_path(path, "fit.nc")
        tree = _as_tree(self)
        write_whole(path, tree.to_netcdf(engine="h5netcdf", encoding=_checksums(tree)))
        return path


def load(path: str | os.PathLike[str]) -> Any:
    """Read a fit that ``fit.save`` or ``bayesgrass fit`` wrote.

    It predicts and reports as the original did, without importing PyMC.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    MCADRegressor or MCADClassifier

    Raises
    ------
    ValueError
        If the file is truncated or damaged, is not a saved fit, or has a newer format.

    Examples
    --------
    >>> import tempfile
    >>> import bayesgrass as bg
    >>> X = np.random.default_rng(0).normal(size=(40, 3))
    >>> y = X[:, 0] + np.random.default_rng(1).normal(size=40)
    >>> fit = bg.MCADRegressor(n_components=1, draws=100, chains=2, random_state=0).fit(X, y)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     again = bg.load(fit.save(f"{folder}/fit.nc"))
    >>> np.array_equal(again.predict(X), fit.predict(X))
    True
    """
    path = Path(path).expanduser()
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder: name the file, such as posterior.nc in it.")
    with path.open("rb") as file:
        if not HDF5_SIGNATURE.startswith(file.read(len(HDF5_SIGNATURE))):
            raise ValueError(f"{path} is not a saved bayesgrass fit: it is not a netCDF-4 file.")
        try:
            version, writer = _versions(file)
            if version == FORMAT:
                with xr.open_datatree(file, engine="h5netcdf") as tree:
                    return _from_tree(tree.load())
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
        f"({__version__}) reads format {FORMAT}. Upgrade to a newer bayesgrass."
    )


def _versions(file: BinaryIO) -> tuple[int | None, str]:
    """The format and the package's version, read before anything else is trusted."""
    import h5py

    with h5py.File(file) as root:
        version, writer = root.attrs.get("format_version"), root.attrs.get("bayesgrass_version")
    return (None, "") if writer is None else (int(np.ravel(version)[0]), str(writer))


def _as_tree(fit: Any) -> xr.DataTree:
    name = type(fit).__name__
    if name not in ESTIMATORS:
        raise TypeError(f"{name} is a subclass, which bg.load could not rebuild. Pickle it.")
    params = fit.get_params(deep=False)
    state = {k: v for k, v in vars(fit).items() if k not in params and k not in NOT_STATE}
    # A generator has moved on since the fit, so it would not repeat it anyway.
    if not isinstance(params["random_state"], int | np.integer):
        params["random_state"] = None
    packing = Packing(RECORDS)
    texts = {
        part: json.dumps({key: packing.pack(value) for key, value in values.items()})
        for part, values in {"params": params, "state": state}.items()
    }
    tree = fit.idata_.copy()
    tree[GROUP] = packing.group()
    tree[GROUP].attrs = {"estimator": name, **texts}
    tree.attrs = tree.attrs | {"format_version": FORMAT, "bayesgrass_version": __version__}
    return tree


def _checksums(tree: xr.DataTree) -> dict[str, Any]:
    """An encoding under which a damaged array is an error, and not a wrong number."""
    return {
        node.path: {
            name: {"fletcher32": True}
            for name, array in node.to_dataset(inherit=False).data_vars.items()
            if array.ndim and array.size and array.dtype.kind in NUMERIC_KINDS
        }
        for node in tree.subtree
    }


def _from_tree(tree: xr.DataTree) -> Any:
    group = tree.children[GROUP]
    if group.attrs["estimator"] not in ESTIMATORS:
        raise ValueError(f"unknown estimator {group.attrs['estimator']!r}")
    packing = Packing(RECORDS, group)
    params, state = (
        {key: packing.unpack(value) for key, value in json.loads(group.attrs[part]).items()}
        for part in ("params", "state")
    )
    fit = getattr(mcad, group.attrs["estimator"])(**params)
    vars(fit).update(state)
    fit.idata_ = tree.drop_nodes(GROUP)
    for name in ("format_version", "bayesgrass_version"):
        del fit.idata_.attrs[name]
    fit.idata_.set_close(None)
    return fit
