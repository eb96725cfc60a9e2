"""Plain values and records as JSON and netCDF arrays, and back. Nothing in a file is run."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ...data import Domain
from .schema import RECORDS

NUMERIC_KINDS = "biuf"


class Packer:
    """JSON holds the structure, and refers by name to the arrays and domains in `group`.

    Any value but None, a bool, a number, text or a list becomes an object with a ``type``.
    """

    def __init__(self) -> None:
        self.arrays: dict[str, xr.Variable] = {}
        self.domains: dict[str, xr.Dataset] = {}
        self.records = {kind: (name, keys.split()) for name, (kind, keys) in RECORDS.items()}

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
        if type(value) in self.records:
            name, keys = self.records[type(value)]
            fields = dict(zip(keys, map(self.pack, _fields_of(value)), strict=True))
            return {"type": "record", "name": name, "fields": fields}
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


def _fields_of(record: Any) -> list[Any]:
    if isinstance(record, tuple):
        return list(record)
    return [getattr(record, field.name) for field in dataclasses.fields(record)]


def build_record(name: str, fields: dict[str, Any]) -> Any:
    """A record of the schema. Only its last fields may be absent."""
    kind, keys = RECORDS[name]
    return kind(*(fields[key] for key in keys.split()[: len(fields)]))


def unpack(
    packed: Any, group: xr.DataTree, build: Callable[[str, dict], Any] = build_record
) -> Any:
    """The value that `Packer.pack` was given. ``build`` makes a record from its name and fields."""

    def value(part: Any) -> Any:
        match part:
            case list():
                return [value(item) for item in part]
            case {"type": "record", "name": name, "fields": fields}:
                return build(name, {key: value(item) for key, item in fields.items()})
            case {"type": "tuple", "items": items}:
                return tuple(value(items))
            case {"type": "dict", "items": items}:
                return dict(value(items))
            case {"type": "text" | "objects" as kind, "items": items}:
                return np.array(value(items), dtype=str if kind == "text" else object)
            case {"type": "array", "name": name}:
                return np.array(group.variables[name])
            case {"type": "table", "parts": parts}:
                columns, index, name = value(parts)
                return pd.DataFrame(columns, pd.Index(index, name=name))
            case {"type": "domain", "name": name}:
                return Domain.from_dataset(group.children[name].to_dataset())
            case dict():
                raise ValueError(f"unknown type {part.get('type')!r}")
        return part

    return value(packed)
