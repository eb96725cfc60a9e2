"""What a likelihood term tells the sampler beyond its value."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from ..data import Domain

Draws = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class Term:
    """The description that travels with one of our potentials.

    Attributes
    ----------
    family, data
        What the term scores ("inverse": x given y; "conditional": y given x) and a fingerprint of
        those rows. Evidences compare only when both agree.
    refusal
        Why the model's normalising constant is no evidence, or "" when it is one.
    inputs
        The tensors whose draws ``pointwise`` needs, by name.
    n_rows, pointwise
        ``pointwise(draws, rows)`` gives log p(row | other rows, inputs) as (draws, rows), for
        an array of row numbers below ``n_rows``. Each entry of ``draws`` has one leading axis.
    null
        The log evidence of the same rows with no direction, where it has a closed form.
    first
        The log-likelihood of the first domain alone, which SMC then brings in before the rest.
    notes
        What a reader of the result should know about the term.
    guesses
        Points near the posterior's modes, best first: unconstrained values (k, ...) of some free
        variables, by name. The sampler's searches begin at these as well as at prior draws.
    held
        Free variables, such as learnt scales, which that search must not optimise.
    """

    family: str = "model"
    data: str = ""
    refusal: str = ""
    inputs: Mapping[str, Any] = field(default_factory=dict)
    n_rows: int = 0
    pointwise: Callable[[Draws, np.ndarray], np.ndarray] | None = None
    null: float | None = None
    first: TensorVariable | None = None
    notes: tuple[str, ...] = ()
    guesses: Draws = field(default_factory=dict)
    held: tuple[str, ...] = ()


def add_potential(name: str, value: Any, **description: Any) -> TensorVariable:
    """Add a potential to the current model, described by the fields of ``Term``."""
    potential = pm.Potential(name, pt.as_tensor(value).copy())
    potential.tag.bayesgrass_term = Term(**description)
    return potential


def terms_of(model: pm.Model) -> list[Term | None]:
    """The description of each of the model's potentials; None for the user's own."""
    return [getattr(potential.tag, "bayesgrass_term", None) for potential in model.potentials]


def add_guesses(model: pm.Model, guesses: Mapping[str, np.ndarray], held: Sequence[str]) -> None:
    """Give the first term these ``guesses``, where it has none of its own, and more to hold."""
    tag = model.potentials[0].tag
    term = tag.bayesgrass_term
    tag.bayesgrass_term = replace(
        term, guesses={**guesses, **term.guesses}, held=(*term.held, *held)
    )


def by_domain(domains: Sequence[Domain], rows: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Split rising row numbers, which run through all the domains, into each one's own."""
    start = 0
    for index, domain in enumerate(domains):
        if len(own := rows[(rows >= start) & (rows < start + len(domain.y))]):
            yield index, own - start
        start += len(domain.y)


def positive(value: Any, name: str, *, scalar: bool = False) -> Any:
    """A hyperparameter: a tensor as it is, or positive numbers as floats."""
    if not isinstance(value, TensorVariable):
        value = np.asarray(value, dtype=float)[()]
        if not np.all(np.isfinite(value) & (value > 0)):
            raise ValueError(f"{name} must be positive and finite; got {value}.")
    if scalar and value.ndim:
        raise ValueError(f"{name} must be a single number or a scalar variable.")
    return value
