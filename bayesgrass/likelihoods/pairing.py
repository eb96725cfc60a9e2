"""Pairing each domain with its frame."""

from collections.abc import Sequence
from typing import Any

import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from ..data import Domain, match_domains


def pair_frames(
    frames: Any, domains: Domain | Sequence[Domain]
) -> tuple[list[TensorVariable], list[Domain]]:
    """One frame for each of the matched domains. A single frame serves them all."""
    domains = match_domains([domains] if isinstance(domains, Domain) else domains)
    given = list(frames) if isinstance(frames, list | tuple) else [frames]
    if len(given) not in (1, len(domains)):
        raise ValueError(
            f"There are {len(given)} frames for {len(domains)} domains: give one frame for each "
            "domain, or one for all."
        )
    tensors = {id(frame): pt.as_tensor(frame) for frame in given}
    paired = [tensors[id(frame)] for frame in given] * (len(domains) // len(given))
    for index, (frame, domain) in enumerate(zip(paired, domains, strict=True)):
        if frame.ndim != 2:
            raise ValueError(f"A frame must be a p × d matrix; got the shape {frame.type.shape}.")
        if frame.type.shape[0] not in (None, domain.p):
            raise ValueError(
                f"Domain {index} has {domain.p} columns, but its frame has "
                f"{frame.type.shape[0]} rows."
            )
        first = next(own for own, other in zip(domains, paired, strict=True) if other is frame)
        if first.columns and domain.columns and first.columns != domain.columns:
            raise ValueError(
                "Domains that share a frame need the same columns in the same order; got "
                f"{first.columns[:8]} and {domain.columns[:8]}."
            )
    widths = sorted({frame.type.shape[1] for frame in paired} - {None})
    if len(widths) > 1:
        raise ValueError(f"The frames must have the same number of directions; got {widths}.")
    return paired, domains


def frame_width(frame: TensorVariable) -> int:
    """The number of directions, which the graph must show."""
    if frame.type.shape[1] is None:
        raise ValueError("The frame's number of columns is not known. Wrap it in pt.specify_shape.")
    return frame.type.shape[1]


def sum_by_frame(frames: list[TensorVariable], parts: list[Any]) -> dict[TensorVariable, Any]:
    """Add up the parts, arrays or lists, of the domains that share a frame."""
    sums: dict[TensorVariable, Any] = {}
    for frame, part in zip(frames, parts, strict=True):
        sums[frame] = sums[frame] + part if frame in sums else part
    return sums
