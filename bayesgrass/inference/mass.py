"""The integral of a prior's density, where that need not be 1, by a run without the data."""

import numpy as np
import pymc as pm

from bayesgrass.inference.chain import Settings, run_chain
from bayesgrass.inference.gauge import Structure
from bayesgrass.inference.health import pooled_evidence
from bayesgrass.inference.path import from_prior
from bayesgrass.inference.target import FAR_LOG, Latent, Mass, Target

CHAINS, PARTICLES = 4, 500
# Two distances in the far tails: of a plain value, and of a transformed one.
PLAIN_TAILS, LOG_TAILS = (1e6, 1e12), (50.0, FAR_LOG)
MOST_RAYS = 32


def prior_mass(model: pm.Model, target: Target, seed: np.random.SeedSequence) -> Mass:
    """What to take from the log evidence, so that it is that of a normalised prior."""
    reasons = {name: why for name, why in target.stand_ins.items() if why != "imputed"}
    if not reasons:
        return Mass()
    names = ", ".join(reasons)
    alone = Target(model, has_gradients=target.has_gradients, with_data=False)
    settings = Settings(PARTICLES, PARTICLES, 0.8, None, None)
    path = from_prior(alone, Structure.of(alone))
    for latent in alone.layout.latents:
        if reasons.get(latent.name) == "undrawn" and not _dies_away(alone, latent):
            raise ValueError(
                f"The prior of {latent.name} seems improper: its density does not die away. SMC "
                "and the evidence need a proper prior: give it one, however wide."
            )
    chains = [run_chain(alone, path, settings, one) for one in seed.spawn(CHAINS)]
    value, se = pooled_evidence(chains)
    found = f"{np.exp(value):.3g} (its log is {value:.2f} ± {se:.2f})"
    if set(reasons.values()) == {"rounded"}:
        if abs(value) < 0.02 + 5 * se:
            return Mass()
        warning = (
            f"Prior draws of {names} fall on a boundary, and the density elsewhere integrates to "
            f"{found}. The rest is a point mass or beyond the range of floats, and is left out of "
            "the draws and the evidence. Use a narrower prior, or sum the point mass out."
        )
        return Mass(warnings=(warning,))
    note = (
        f"The prior's density integrates to {found}, because of {names}. The evidence is that of "
        "the prior divided by this."
    )
    warnings = [
        f"The draws of {name} do not follow its log density, which was used. Check its random "
        "and logp functions. If it has a point mass, the posterior and the evidence are wrong."
        for name, why in reasons.items()
        if why == "mismatched"
    ]
    if se > 0.3:
        warnings.append(
            f"The integral of the prior of {names} is uncertain, and so is the evidence: it is "
            f"{found}. The prior may be improper."
        )
    return Mass(value, se, tuple(warnings), (note,))


def _dies_away(alone: Target, latent: Latent) -> bool:
    """Whether the mass of the far tails falls, along some axes and along the diagonal."""
    centre = np.median(alone.draw(np.random.default_rng(0), 100), axis=0)
    size = latent.span.stop - latent.start
    rays = np.zeros((min(size, MOST_RAYS) + 1, alone.layout.size))
    rays[:, latent.span] = np.vstack([np.eye(len(rays) - 1, size), np.ones(size)])
    masses = []
    with np.errstate(all="ignore"):
        for distance in LOG_TAILS if latent.is_transformed else PLAIN_TAILS:
            found = alone.phases[0][0].densities(centre + distance * np.vstack([rays, -rays]), 1.0)
            masses.append(found.prior + found.likelihood + np.log(distance))
        return not np.any(masses[1] - masses[0] > -1)
