"""The reasons to distrust a run."""

from collections.abc import Sequence

import numpy as np
from scipy.special import chdtri

from bayesgrass.inference.chain import Chain, Settings
from bayesgrass.inference.gauge import Structure, factor
from bayesgrass.inference.pooling import pooled
from bayesgrass.inference.target import Target

MOST_R_HAT = 1.05
# Chains whose means span fewer standard deviations than this have a lower R-hat.
AGREED = 0.45
# Particles that sit in two modes of unequal height keep a rank correlation of up to 0.75.
UNMIXED = 0.8


def pooled_evidence(chains: Sequence[Chain]) -> tuple[float, float]:
    return pooled([chain.log_evidence for chain in chains], [chain.variance for chain in chains])


def doubts(
    chains: Sequence[Chain], settings: Settings, target: Target, structure: Structure
) -> list[str]:
    """A sentence for each thing that went wrong, with what to change."""
    more = f"Raise draws or particles (now {settings.particles})"
    found = [*target.warnings, *target.mass.warnings]
    if count := sum(chain.not_a_number for chain in chains):
        found.append(
            f"The log-likelihood was NaN at {count} of the points tried, which were treated as "
            "impossible. If that is not meant, mend the model; if it is, return -inf there."
        )
    correlations = [np.array([stage.correlation for stage in chain.stages]) for chain in chains]
    unmixed = any(c[-1] > UNMIXED or np.mean(c > UNMIXED) > 0.25 for c in correlations)
    if unmixed or not all(chain.settled for chain in chains):
        remedy = f"{more}, or reparametrise the model."
        if settings.moves is not None:
            remedy = "Leave moves unset, so that it adapts."
        elif not target.has_gradients:
            remedy = f'Use move="hamiltonian" if the model has gradients. {more} if not.'
        found.append(
            "The particles did not mix: the moves left their log-likelihoods much as they were, "
            f"so the draws and the evidence are unreliable. {remedy}"
        )
    if (least := min(stage.ess for chain in chains for stage in chain.stages)) < 0.05:
        remedy = more if settings.schedule is None else "Leave schedule unset, or add stages"
        found.append(
            f"One stage's weights left only {least * settings.particles:.0f} effective particles, "
            f"so the evidence is unreliable. {remedy}."
        )
    if len(chains) > 1 and settings.draws > 3:
        name, r_hat = _worst_r_hat(chains, target, structure)
        if r_hat > MOST_R_HAT + 5 / min(settings.particles, settings.draws):
            found.append(
                f"The chains disagree about {name} (R-hat {r_hat:.2f}): the posterior may have "
                f"several modes, which they weigh differently. {more}."
            )
    return found


def evidence_doubts(chains: Sequence[Chain], settings: Settings) -> list[str]:
    logs = np.array([chain.log_evidence for chain in chains])
    expected = np.mean([chain.variance for chain in chains])
    se = pooled_evidence(chains)[1]
    scattered = len(logs) > 1 and len(logs) * logs.var() > expected * chdtri(len(logs) - 1, 1e-4)
    if not (se > 1 or (scattered and se > 0.5)):
        return []
    return [
        f"The log evidence is uncertain by {se:.2g}, and may be too low: the chains give "
        f"{', '.join(f'{x:.1f}' for x in logs)}. Raise draws or particles (now "
        f"{settings.particles}) before comparing models by it."
    ]


def _worst_r_hat(
    chains: Sequence[Chain], target: Target, structure: Structure
) -> tuple[str, float]:
    """Over the log-likelihood, the frames' spans, and the variables that ignore the basis."""
    draws = np.concatenate([chain.draws for chain in chains])
    turning = [variable for symmetry in structure.symmetries for variable, _ in symmetry.variables]
    quantities = [("the log-likelihood", np.concatenate([c.likelihood for c in chains]).round(8))]
    for latent in target.layout.latents:
        if not latent.is_frame and latent not in turning:
            quantities.append((latent.name, latent.of(draws)))
    for frame in structure.frames:
        if frame.shape[0] > frame.shape[1]:
            basis = factor(frame.of(draws))[0]
            probe = np.random.default_rng(0).standard_normal(frame.shape[0])
            quantities.append((frame.name, np.matvec(basis, probe @ basis)))
    worst = [("", 1.0)]
    for name, values in quantities:
        values = values.reshape(len(chains), len(draws) // len(chains), -1)
        within = values.var(axis=1).mean(axis=0) + 1e-12 * np.mean(values**2, axis=(0, 1))
        apart = np.ptp(values.mean(axis=1), axis=0) > AGREED * np.sqrt(within)
        if apart.any():
            # This import takes longer than most runs do.
            from arviz_stats.base import array_stats

            with np.errstate(divide="ignore"):
                r_hats = array_stats.rhat(np.moveaxis(values[..., apart], -1, 0), method="identity")
            worst.append((name, float(r_hats.max())))
    return max(worst, key=lambda pair: pair[1])
