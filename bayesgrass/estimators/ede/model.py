"""EDEwP as a PyMC model."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from .base import positive_grid
from .posterior import ConjugateModel


def build(conjugate: ConjugateModel, alpha: float | None) -> pm.Model:
    """The model, with λ fixed at ``alpha`` or log-uniform within its bounds.

    B has the law of `CoefficientPrior` with one part flat. It is written on the axes that make
    the design orthogonal, in units near the posterior spread: frames vary thousands of times
    more along some directions than along others, which would stall a sampler or an optimiser,
    and a flat direction that the data never move along must be left out to keep the posterior
    proper.
    """
    path, (lower, upper) = conjugate.path, conjugate.bounds
    if alpha is not None:
        lower = upper = positive_grid(alpha, "alpha").item()
    typical = lower if lower == upper else conjugate.alpha
    unit = np.sqrt(path.minimum(np.array([typical])).item() / path.residual_dof)
    spreads = unit / np.sqrt(path.lengths**2 + typical)
    free_design, seen_design, _ = path.coordinates(conjugate.rows)

    with pm.Model(coords=conjugate.coords()) as model:
        pm.Data("mean", conjugate.mean, dims=("landmark", "axis"))
        sigma = pm.Deterministic("sigma", unit * pt.exp(pm.Flat("log_noise")))
        if lower == upper:
            prior_sd = sigma / lower**0.5
        else:
            log_alpha = pm.Uniform("log_alpha", np.log(lower), np.log(upper))
            prior_sd = sigma / pt.sqrt(pm.Deterministic("alpha", pt.exp(log_alpha)))

        # The intercept at the mean row, then the unpenalised directions.
        flat = unit * pm.Flat("free", shape=path.n_free)
        level, free = path.y_mean.item() + flat[0] / path.n**0.5, flat[1:]
        seen = spreads * pm.Normal("penalized", 0.0, prior_sd / spreads, shape=len(spreads))
        unseen = prior_sd * pm.Normal("unseen", shape=len(path.axes))

        coef = conjugate.coefficients(free, seen, unseen)
        pm.Deterministic("coef", coef.reshape(conjugate.mean.shape), dims=("landmark", "axis"))
        pm.Deterministic("intercept", level - coef @ path.x_mean)
        fitted = level + free @ free_design.T + seen @ seen_design.T
        pm.Normal("y", fitted, sigma, observed=conjugate.y, dims="row")
    return model
