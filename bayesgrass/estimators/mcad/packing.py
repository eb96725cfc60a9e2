"""Plain Python state as JSON and netCDF arrays, and back. Unpacking runs nothing from the file."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ...data import Domain

NUMERIC_KINDS = "biuf"


class Packing:
    """JSON holds the structure. It refers by name to the arrays and domains in a tree's group.

    Any value but None, a bool, a number, text or a list is an object with a ``type``.

    Parameters
    ----------
    records : named tuple classes
        The only classes that are packed, or built.
    group : DataTree, optional
        What `group` gave, for unpacking.
    """

    def __init__(self, records: Iterable[Any], group: xr.DataTree | None = None) -> None:
        self.records = {record.__name__: record for record in records}
        self.arrays: dict[Any, Any] = {} if group is None else dict(group.to_dataset().variables)
        children = {} if group is None else group.children
        self.domains = {name: child.to_dataset() for name, child in children.items()}

    def group(self) -> xr.DataTree:
        """The arrays and domains that have been packed."""
        return xr.DataTree.from_dict({"/": xr.Dataset(self.arrays), **self.domains})

    def pack(self, value: Any) -> Any:
        """The value in JSON's types."""
        if isinstance(value, np.generic):
            return self.pack(value.item())
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, list):
            return [self.pack(item) for item in value]
        if type(value) in self.records.values():
            fields = {name: self.pack(item) for name, item in value._asdict().items()}
            return {"type": "record", "name": type(value).__name__, "fields": fields}
        if type(value) in (tuple, range):
            return {"type": "tuple", "items": self.pack(list(value))}
        if isinstance(value, dict):
            return {"type": "dict", "items": self.pack([list(item) for item in value.items()])}
        if isinstance(value, np.ndarray | pd.Series | pd.Index):
            return self._pack_array(np.asarray(value))
        if isinstance(value, pd.DataFrame):
            parts = [dict(value.items()), value.index, value.index.name]
            return {"type": "table", "parts": self.pack(parts)}
        if isinstance(value, Domain):
            name = f"domain_{len(self.domains)}"
            self.domains[name] = value.to_dataset()
            return {"type": "domain", "name": name}
        raise TypeError(f"A {type(value).__name__} cannot be saved without pickle.")

    def _pack_array(self, array: np.ndarray) -> dict[str, Any]:
        if array.dtype.kind not in NUMERIC_KINDS:
            kind = "text" if array.dtype.kind == "U" else "objects"
            return {"type": kind, "items": self.pack(array.tolist())}
        name = f"array_{len(self.arrays)}"
        self.arrays[name] = xr.Variable([f"{name}_{axis}" for axis in range(array.ndim)], array)
        return {"type": "array", "name": name}

    def unpack(self, packed: Any) -> Any:
        """The value that `pack` was given."""
        match packed:
            case list():
                return [self.unpack(item) for item in packed]
            case {"type": "record", "name": name, "fields": fields}:
                return self.records[name](**{key: self.unpack(v) for key, v in fields.items()})
            case {"type": "tuple", "items": items}:
                return tuple(self.unpack(items))
            case {"type": "dict", "items": items}:
                return dict(self.unpack(items))
            case {"type": "text" | "objects" as kind, "items": items}:
                return np.array(self.unpack(items), dtype=str if kind == "text" else object)
            case {"type": "array", "name": name}:
                return np.array(self.arrays[name])
            case {"type": "table", "parts": parts}:
                columns, index, name = self.unpack(parts)
                return pd.DataFrame(columns, pd.Index(index, name=name))
            case {"type": "domain", "name": name}:
                return Domain.from_dataset(self.domains[name])
            case dict():
                raise ValueError(f"unknown type {packed.get('type')!r}")
        return packed
