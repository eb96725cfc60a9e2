"""From the arguments of ``partial_fit`` to a fit's design with more rows."""

from dataclasses import replace
from typing import Any

import numpy as np

from ...data import checks
from ...data.responses import read_response
from ...data.rows import is_dask
from ...modelling.design import Design
from ...modelling.parts.smooth import Smooth
from ...modelling.posterior import Posterior
from ...modelling.updating import with_domains, with_rows
from ..wrapping import take_rows
from .rows import MOST_DOMAINS, MOST_GROUPS, RowArguments, coded, new_row_data
from .tables import new_table


def with_new_tables(
    estimator: Any,
    source: tuple[Any, Any],
    target: tuple[Any, Any],
    arguments: RowArguments,
    classes: Any,
) -> Design:
    """The fit's design with the rows and responses of the ``source``, the ``target`` or both."""
    design: Design = estimator._posterior.design
    if classes is not None and set(np.asarray(classes).tolist()) != set(design.domains[0].labels):
        raise ValueError(f"classes must be those of the first fit, {design.domains[0].labels}.")
    if target[0] is None:
        if target[1] is not None:
            raise ValueError("y_target was given without X_target.")
        return _with_new_rows(estimator, design, *source, arguments, "source")
    if design.is_open or len(design.domains) == 1:
        raise ValueError(
            "X_target needs a fit that was given X_target. Call `fit` to add a target."
        )
    if arguments.given:
        raise ValueError(f"{next(iter(arguments.given))} does not go with X_target.")
    if source[0] is not None:
        design = _with_new_rows(estimator, design, *source, arguments, "source")
    X, y = target
    y = np.full(len(X), np.nan) if y is None else y
    if not design.domains[1].n and read_response(y)[1].any():
        raise ValueError(
            "The fit's target had no labels, so its model has no place for any: `fit`."
        )
    return _with_new_rows(estimator, design, X, y, arguments, "target")


def _with_new_rows(
    estimator: Any, design: Design, X: Any, y: Any, arguments: RowArguments, domain: str
) -> Design:
    """``domain`` is that of all the rows, unless the arguments give each its own."""
    posterior: Posterior = estimator._posterior
    if y is None:
        raise ValueError("partial_fit requires y to be passed, but the target y is None.")
    y = y.compute() if is_dask(y) else y
    weights, arguments = arguments.sample_weight, arguments._replace(sample_weight=None)
    design = _with_new_labels(design, arguments)
    if weights is not None and not isinstance(posterior.spec.likelihood, Smooth):
        raise ValueError("This fit's model takes no sample_weight. Give `fit` weights as well.")
    if arguments.sample_domain is not None and not design.is_open and design.names[1:]:
        raise ValueError("This fit has a source and a target: pass X_target, not sample_domain.")
    maps, named = [one.reading for one in design.maps], None if design.is_open else domain
    rows, missing, _ = new_table(estimator, maps, X, named)
    checks.warn(checks.misaligned(X, y=y), stacklevel=4)
    values, labelled = read_response(y)
    if len(labelled) != len(rows):
        raise ValueError(f"X has {len(rows)} rows but y has {len(labelled)}: lengths differ.")
    if len(values):
        responses = design.read_responses(values, None)
        if isinstance(posterior.spec.likelihood, Smooth):
            posterior.spec.likelihood.family.check(responses, np.flatnonzero(labelled))
    positions, extras = new_row_data(design, arguments, named, len(rows))
    extras = extras._replace(weights=weights, missing=missing)
    for index in np.unique(positions).tolist():
        own = positions == index
        cases = replace(posterior, design=design).cases(rows[own], index, extras.take(own))
        _check_kept(design, index, rows[own], cases.X)
        design = with_rows(design, cases, take_rows(values, own[labelled]), labelled[own])
    return design


def _with_new_labels(design: Design, arguments: RowArguments) -> Design:
    """The design that knows every domain and group of the new rows."""
    for name, known, most in (
        ("groups", design.group_labels, MOST_GROUPS),
        ("sample_domain", design.names if design.is_open else None, MOST_DOMAINS),
    ):
        if known is None:
            continue
        if getattr(arguments, name) is None:
            raise ValueError(f"The fit was given {name}, so the rows to add need {name} too.")
        labels = coded(getattr(arguments, name), name, most)[1]
        new = [label for label in labels if label not in known]
        if len(known) + len(new) > most:
            raise ValueError(f"{name} would have more than the limit of {most:,} distinct labels.")
        if name == "groups":
            design = replace(design, group_labels=[*known, *new])
        elif new:
            design = with_domains(design, new)
    return design


def _check_kept(design: Design, index: int, rows: np.ndarray, coordinates: np.ndarray) -> None:
    """The dense prior's columns are the first rows' principal components, and must lose nothing."""
    if design.focus is None or design.focus.prior != "dense":
        return
    columns = design.maps[index]
    scaled = np.delete((rows - columns.centre) / columns.scale, columns.covariates, axis=1)
    seen = coordinates[:, :-1] if columns.spare else coordinates
    if np.square(seen).sum() < 0.999 * np.square(scaled).sum():
        raise ValueError(
            "The dense prior was made from the first rows, and these vary in other directions too. "
            "Call `fit` on all the rows."
        )
