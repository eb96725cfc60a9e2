"""A model with a `Selected` frame, as functions of that frame and of a vector of the rest."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.basic import transformed_conditional_logp
from pymc.logprob.utils import replace_rvs_by_values

from bayesgrass.distributions.selected import SelectedRV
from bayesgrass.inference.graphs import Batched, gradients, stabilized
from bayesgrass.inference.prior import PriorDraws
from bayesgrass.inference.target import Layout


class Density:
    """The likelihood to a power, times the prior of everything but the frame.

    The model's other variables, unconstrained, are the rows of ``others``. Its marginal likelihood
    must not depend on the frame's basis.
    """

    def __init__(self, model: pm.Model) -> None:
        (self.variable,) = (rv for rv in model.free_RVs if isinstance(rv.owner.op, SelectedRV))
        self.free = self.variable.owner.inputs[-1].data[:, 0] > 0
        self.position = model.free_RVs.index(self.variable)
        draws = PriorDraws(model)(np.random.default_rng(0), 33)
        self.layout = Layout(model, [np.asarray(x[0]) for x in draws])
        self.shapes = [x.shape[1:] for x in self._without_frame(draws)]
        self.edges = np.cumsum([0, *(np.prod(shape, dtype=int) for shape in self.shapes)])
        self.prior_draws = self._joined(self._without_frame(draws), 33)

        rest = self._without_frame(model.free_RVs)
        # The frame's own prior is the walkers' business, and they keep it orthonormal.
        transforms = model.rvs_to_transforms | {self.variable: None}
        mappings = {"rvs_to_values": model.rvs_to_values, "rvs_to_transforms": transforms}
        scored = [*rest, *model.observed_RVs]
        logps = transformed_conditional_logp(scored, **mappings) if scored else []
        logps += replace_rvs_by_values(model.potentials, **mappings)
        terms = [term.sum() for term in logps]
        parts = [sum(part, pt.zeros(())) for part in (terms[: len(rest)], terms[len(rest) :])]
        (prior, likelihood), point = stabilized(parts, self.layout.point)
        power = pt.scalar("power")
        total = prior + power * likelihood
        slopes, inputs = gradients(total, point), {**point, power: np.ones(())}
        self._by_frame = Batched([total, likelihood, slopes[self.position]], inputs, 1)
        outputs = [total, likelihood, *self._without_frame(slopes)]
        self._by_others = Batched(outputs, inputs, 1, [self.position])

    def _without_frame(self, items: list) -> list:
        return [x for index, x in enumerate(items) if index != self.position]

    @staticmethod
    def _joined(parts: list, count: int) -> np.ndarray:
        return np.hstack([np.zeros((count, 0)), *(np.reshape(x, (count, -1)) for x in parts)])

    def values(self, frames: np.ndarray, others: np.ndarray) -> list[np.ndarray]:
        """An array for each of the model's value variables."""
        spans = zip(self.edges, self.edges[1:], self.shapes, strict=False)
        arrays = [others[:, start:stop].reshape(-1, *shape) for start, stop, shape in spans]
        return [*arrays[: self.position], frames, *arrays[self.position :]]

    def by_frame(self, frames: np.ndarray, others: np.ndarray, power: float) -> list[np.ndarray]:
        """The log density, the log-likelihood, and the former's gradient in the frame."""
        return self._by_frame(*self.values(frames, others), np.array(power))

    def by_others(
        self, frames: np.ndarray, others: np.ndarray, power: float, memo: dict
    ) -> tuple[np.ndarray, np.ndarray]:
        """The log density and its gradient. Calls that share a ``memo`` share their frames."""
        total, _, *parts = self._by_others(*self.values(frames, others), np.array(power), memo=memo)
        return total, self._joined(parts, len(others))

    def force(self, frames: np.ndarray, others: np.ndarray, power: float, memo: dict) -> np.ndarray:
        """That gradient alone."""
        parts = self._by_others(*self.values(frames, others), np.array(power), skip=2, memo=memo)
        return self._joined(parts, len(others))
