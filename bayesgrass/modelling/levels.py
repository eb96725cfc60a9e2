"""From a model of one table to one with its domains, groups and covariates."""

from dataclasses import replace

import numpy as np

from ..likelihoods.whitening import Whitening
from .choices import Choice
from .columns import all_rows
from .parts.couplings import NearbyFrames
from .parts.multilevel import Multilevel
from .parts.smooth import Smooth
from .spec import Candidate


def with_levels(candidate: Candidate, one_frame: bool) -> Candidate:
    """A sampled link's candidate with a level for each thing that its design has."""
    spec, design, choices = candidate
    likelihood, extras = spec.likelihood, design.extras(0)
    is_plain = extras.groups is None and extras.covariates is None and not design.is_open
    if not isinstance(likelihood, Smooth) or (is_plain and len(design.domains) == 1):
        return candidate
    first, second = likelihood.whitening, None
    if not spec.coupling.shared:
        second = Whitening.of(all_rows(design.domains[1]))
    elif len(design.domains) > 1:
        # The target may vary where the source does not.
        first = Whitening.of(np.vstack([all_rows(domain) for domain in design.domains]))
    link = likelihood.family, first, likelihood.varying, likelihood.polynomial
    spec = replace(spec, likelihood=Multilevel(*link, {}, second))
    if design.is_open:
        # With more columns than rows, a frame of its own would let a domain fit any response.
        design, one_frame = design.split(), one_frame or design.focus is not None
        if not one_frame:
            spec = replace(spec, coupling=NearbyFrames())
        frames = "one for all" if one_frame else "partly pooled"
        choices += (Choice("frames", frames, "one for all; partly pooled", "shared and prior"),)
    return Candidate(spec, design, choices)
