"""The arguments that go with each row: its domain, group, weight and exposure."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...data import checks
from ...data.responses import read_response
from ...data.rows import as_pandas, is_dask
from ...modelling.design import Design, Membership, RowData
from ...words import some
from ..wrapping import take_rows

MOST_DOMAINS, MOST_GROUPS = 200, 2000
SKADA_WARNING = (
    "A domain with a negative label has responses of -1, which is how skada marks unlabelled rows. "
    "Here -1 is an ordinary value: use NaN or None for a row that has no response."
)


class RowArguments(NamedTuple):
    """As the user gave them, or None."""

    sample_domain: Any = None
    groups: Any = None
    sample_weight: Any = None
    exposure: Any = None

    @property
    def given(self) -> dict[str, Any]:
        return {name: value for name, value in self._asdict().items() if value is not None}

    def checked(self, X: Any) -> "RowArguments":
        """As arrays, with one entry for each row of ``X``."""
        if not self.given:
            return self
        if is_dask(X):
            raise ValueError(f"{next(iter(self.given))} needs rows in memory, and X is on Dask.")
        checks.warn(checks.misaligned(X, **self.given), stacklevel=4)
        count, arrays = np.shape(X)[0] if hasattr(X, "shape") else len(np.asarray(X)), {}
        for name, values in self.given.items():
            is_label = name in ("sample_domain", "groups")
            array = np.asarray(values, dtype=object if is_label else None)
            if array.shape != (count,):
                raise ValueError(
                    f"{name} needs one value for each of the {count} rows of X, and has the shape "
                    f"{array.shape}."
                )
            arrays[name] = array if is_label else _amounts(array, name)
        return RowArguments(**arrays)

    def take(self, rows: np.ndarray) -> "RowArguments":
        return RowArguments(**{name: values[rows] for name, values in self.given.items()})


def _amounts(values: np.ndarray, name: str) -> np.ndarray:
    numbers = pd.to_numeric(pd.Series(values), errors="coerce").to_numpy(float, na_value=np.nan)
    is_weight = name == "sample_weight"
    if not (good := np.isfinite(numbers) & (numbers >= 0 if is_weight else numbers > 0)).all():
        row, wanted = int(good.argmin()), "not negative" if is_weight else "above 0"
        raise ValueError(
            f"{name} must be finite and {wanted}, but is {values.tolist()[row]!r} in row {row}."
        )
    if is_weight and not numbers.any():
        raise ValueError("Every weight is zero, so sample_weight leaves no row to fit.")
    return numbers


def weighted_rows(X: Any, y: Any, arguments: RowArguments) -> tuple[Any, Any, RowArguments]:
    """The same without the rows of no weight, and without weights that are all 1."""
    weights = arguments.sample_weight
    if weights is not None and not weights.all() and y is not None and len(y) == len(weights):
        kept = weights > 0
        X, y, arguments = take_rows(as_pandas(X), kept), take_rows(y, kept), arguments.take(kept)
    if weights is not None and (arguments.sample_weight == 1).all():
        arguments = arguments._replace(sample_weight=None)
    return X, y, arguments


def with_row_arguments(data: Design, y: Any, arguments: RowArguments) -> Design:
    """The design of a fit with what goes with the rows of ``X``. It is not yet split by domain."""
    if not arguments.given:
        return data
    y = np.ravel(y) if np.ndim(y) == 2 else y
    if len(data.domains) > 1:
        raise ValueError(
            f"{next(iter(arguments.given))} does not go with X_target. Stack the rows of both, and "
            "tell them apart by sample_domain."
        )
    values, labelled = read_response(y)
    own, labels, membership = arguments.take(labelled), None, None
    extras = data.extras(0)._replace(weights=own.sample_weight, exposure=own.exposure)
    if own.groups is not None:
        codes, labels = coded(arguments.groups, "groups", MOST_GROUPS)
        extras = extras._replace(groups=codes[labelled])
    if own.sample_domain is not None:
        codes, names = coded(arguments.sample_domain, "sample_domain", MOST_DOMAINS)
        membership = Membership(names, codes[labelled], codes[~labelled])
        negative = np.array([isinstance(name, int) and name < 0 for name in names])
        if (values[negative[membership.labelled]] == -1).any():
            checks.warn([SKADA_WARNING], stacklevel=4)
    return replace(data, row_data=[extras], group_labels=labels, membership=membership)


def coded(values: np.ndarray, name: str, most: int) -> tuple[np.ndarray, list[Any]]:
    """Each row's position among the distinct labels, and those labels in order."""
    codes, labels = pd.factorize(_plain(values), sort=True)
    if (codes < 0).any():
        raise ValueError(f"{name} is missing in row {codes.argmin()}.")
    if len(labels) > most:
        raise ValueError(f"{name} has {len(labels):,} distinct labels, and the limit is {most:,}.")
    return codes, labels.tolist()


def _plain(labels: np.ndarray) -> np.ndarray:
    """Labels that can be saved. Any other, such as a date, is known by its text."""
    plain = [one.item() if isinstance(one, np.number | np.bool_) else one for one in labels]
    keeps = [isinstance(one, str | int | float) or one is None or one is pd.NA for one in plain]
    texts = [
        one if keep else None if one is pd.NaT else str(one)
        for one, keep in zip(plain, keeps, strict=True)
    ]
    return np.array(texts, dtype=object)


def new_row_data(
    design: Design, arguments: RowArguments, domain: Any, count: int
) -> tuple[np.ndarray, RowData]:
    """Each new row's position among the domains, which is −1 for a new one, and its data."""
    fitted = design.extras(design.labelled[0])
    had: dict[str, Any] = {"groups": fitted.groups, "exposure": fitted.exposure}
    had["sample_domain"] = design.membership or design.names[1:] or None
    for name in arguments.given:
        if had[name] is None:
            raise ValueError(f"{name} needs a fit that was given {name}.")
    if fitted.exposure is not None and arguments.exposure is None:
        raise ValueError("The fit was given exposure, so new rows need it too: 1 gives a rate.")
    positions, groups = np.full(count, design.position(domain)), None
    if arguments.sample_domain is not None:
        if domain is not None:
            raise ValueError("Give domain for all the rows or sample_domain for each, not both.")
        positions = _positions(design.names, arguments.sample_domain)
        if not design.is_open and (positions < 0).any():
            unknown = dict.fromkeys(arguments.sample_domain[positions < 0])
            raise ValueError(f"This fit's domains are {design.names}, not {some(unknown)}.")
    if arguments.groups is not None:
        groups = _positions(design.group_labels or [], arguments.groups)
    return positions, RowData(groups=groups, exposure=arguments.exposure)


def _positions(known: list[Any], labels: np.ndarray) -> np.ndarray:
    places = {label: position for position, label in enumerate(known)}
    return np.array([places.get(label, -1) for label in _plain(labels)], dtype=int)


def with_covariates(data: Design, covariates: Any) -> Design:
    """The design in which these columns, by name or position, act outside the directions."""
    if covariates is None or not len(wanted := np.atleast_1d(np.asarray(covariates, dtype=object))):
        return data
    maps = []
    for columns in data.maps:
        encoding = columns.reading.encoding
        owners = {_column_position(one, encoding.names, encoding.width) for one in wanted}
        own = [j for j, owner in enumerate(encoding.owners) if owner in owners]
        if len(own) == len(encoding.owners):
            raise ValueError(
                "Every column is among the covariates, so none is left for a direction."
            )
        maps.append(replace(columns, covariates=own))
    if len({len(one.covariates) for one in maps}) > 1:
        raise ValueError("The covariates must have the same levels in X and X_target.")
    return replace(data, maps=maps)


def _column_position(column: Any, names: Any, width: int) -> int:
    if names is not None and column in names:
        return list(names).index(column)
    if (
        isinstance(column, int | np.integer)
        and not isinstance(column, bool)
        and 0 <= column < width
    ):
        return int(column)
    known = f"0 to {width - 1}" if names is None else some(names)
    raise ValueError(f"covariates names {column!r}, which is none of the columns ({known}).")
