"""Making sure that what is drawn as the prior and what is scored as the prior are one law.

PyMC does not promise it. It gives an imputed part no density of its own, a transform may rule out
most draws, a draw may round to a boundary, and a custom distribution may have no draws or wrong
ones. Such a variable starts from a stand-in, a law that can be both drawn and scored. Its own
density over the stand-in's then joins the likelihood, which leaves the posterior as it was.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.custom import CustomDistRV, CustomSymbolicDistRV
from pymc.distributions.distribution import PartialObservedRV
from pymc.distributions.multivariate import CARRV
from pymc.distributions.transforms import SumTo1, ZeroSumTransform, _default_transform
from pymc.logprob.transforms import SimplexTransform
from pytensor.graph.basic import Variable
from pytensor.tensor import TensorVariable

from bayesgrass.distributions.base import FrameRV
from bayesgrass.inference.graphs import Batched, stabilized
from bayesgrass.inference.prior import PriorDraws, parents
from bayesgrass.inference.reversal import drifting

type Reason = Literal["imputed", "restricted", "rounded", "undrawn", "mismatched"]

DOF = 4.0
# About the largest logarithm of a float: a draw that rounded to a boundary lies beyond it.
LARGEST_LOG = 745.0
HUGE = 1e50
MOST_DRAWS, FEWEST_DRAWS, MOST_NUMBERS = 1000, 128, 2**19
# NumPy's laws and our frames need no test of their draws. PyMC's other laws have their constants.
BASIC = ("pytensor.tensor.random.", "bayesgrass.")
PACKAGES = (*BASIC, "pymc.distributions.")
# These take any draw to a finite value, also one that lies off their surface.
_PROJECTIONS = SimplexTransform | SumTo1 | ZeroSumTransform


class StandIn(NamedTuple):
    """Independent Student t laws for a variable's unconstrained value."""

    reason: Reason
    centre: np.ndarray
    scale: np.ndarray

    @classmethod
    def fitted(cls, reason: Reason, draws: np.ndarray) -> "StandIn":
        """As wide as these draws, of which some may be NaN or infinite."""
        draws = np.nan_to_num(draws, nan=np.nan, posinf=LARGEST_LOG, neginf=-LARGEST_LOG)
        draws = np.where(np.isnan(draws).all(axis=0), 0.0, draws)
        low, high = np.nanquantile(draws, [0.1, 0.9], axis=0)
        return cls(reason, (low + high) / 2, np.where(high > low, (high - low) / 2.5, 1.0))

    def draw(self) -> TensorVariable:
        rng = pt.random.shared_rng(seed=None)
        return pt.random.t(DOF, self.centre, self.scale, rng=rng, return_next_rng=True)[1]

    def logp(self, value: TensorVariable) -> TensorVariable:
        return pm.logp(pm.StudentT.dist(DOF, mu=self.centre, sigma=self.scale), value).sum()


class Prior:
    """A model's prior, with a stand-in for each variable that needs one.

    ``terms`` are the model's own log densities, one for each free variable. ``draws`` gives its
    unconstrained values from the law whose log densities are `scored`.
    """

    def __init__(self, model: pm.Model, terms: Sequence[TensorVariable]) -> None:
        self.model, self.terms = model, dict(zip(model.free_RVs, terms, strict=True))
        self.stand_ins: dict[Variable, StandIn] = {}
        self._rng = np.random.default_rng(0)
        while found := self._faults():
            self.stand_ins |= found

    def scored(self) -> list[TensorVariable]:
        values = self.model.rvs_to_values
        return [
            self.stand_ins[rv].logp(values[rv]) if rv in self.stand_ins else term
            for rv, term in self.terms.items()
        ]

    def ratios(self) -> dict[Variable, TensorVariable]:
        """The log of each such variable's own density over its stand-in's."""
        values = self.model.rvs_to_values
        return {rv: self.terms[rv] - one.logp(values[rv]) for rv, one in self.stand_ins.items()}

    @property
    def is_normalised(self) -> bool:
        """Whether the density is known to integrate to 1. The draws cannot show its constant."""
        others = [rv for rv in self.model.free_RVs if rv not in self.stand_ins]
        known = all(self._is_made_by(rv, PACKAGES) and not self._is_periodic(rv) for rv in others)
        imputed = all(one.reason == "imputed" for one in self.stand_ins.values())
        return known and imputed and not self.draws.rejects

    def densities(self, example: Sequence[np.ndarray]) -> Batched:
        point = dict(zip(self.model.value_vars, example, strict=True))
        return Batched(*stabilized(self.scored(), point))

    def _faults(self) -> dict[Variable, StandIn]:
        """Stand-ins for the first fault, since the draws of later variables depend on it."""
        stand_ins = {rv: one.draw() for rv, one in self.stand_ins.items()}
        self.draws = PriorDraws(self.model, stand_ins)
        arrays = self.draws(self._rng, FEWEST_DRAWS)
        count = min(MOST_NUMBERS * FEWEST_DRAWS // max(sum(x.size for x in arrays), 1), MOST_DRAWS)
        if count > FEWEST_DRAWS and not all(map(_is_frame, self.model.free_RVs)):
            arrays = self.draws(self._rng, count)
        draws = dict(zip(self.model.free_RVs, arrays, strict=True))
        replaceable = [rv for rv in draws if rv not in self.stand_ins and not _is_frame(rv)]
        for rv in replaceable:
            if reason := self._plain_fault(rv, draws[rv]):
                return {rv: StandIn.fitted(reason, draws[rv])}
        suspects = [rv for rv in replaceable if not self._is_made_by(rv, BASIC)]
        if not suspects:
            return {}
        # A density whose constant is wrong for some values of its parents tilts those instead.
        moved = {*suspects, *(x for rv in suspects for x in parents(self.model, rv))}
        indices = [i for i, rv in enumerate(draws) if rv in moved and not _is_frame(rv)]
        densities = self.densities([np.asarray(x[0]) for x in arrays])
        periodic = [self._is_periodic(rv) for rv in draws]
        off = {self.model.free_RVs[i] for i in drifting(densities, arrays, indices, periodic)}
        # A fault that shows in the suspects themselves may be all that disturbs their parents.
        blamed = [rv for rv in suspects if rv in off][:1]
        blamed = blamed or [rv for rv in suspects if off.intersection(parents(self.model, rv))]
        return {rv: StandIn.fitted(self._reason(rv, "mismatched"), draws[rv]) for rv in blamed}

    def _plain_fault(self, rv: Variable, draws: np.ndarray) -> Reason | None:
        if isinstance(rv.owner.op, PartialObservedRV) and rv.owner.op.ndim_supp:
            return "imputed"
        # PyMC draws a CAR with the square of its covariance, and leaves out its constant.
        if rv in self.draws.undrawn or isinstance(rv.owner.op, CARRV):
            return "undrawn"
        if self._has_own_transform(rv) and isinstance(
            self.model.rvs_to_transforms[rv], _PROJECTIONS
        ):
            return "restricted"
        if self.model.rvs_to_transforms[rv] is None and np.mean(np.abs(draws) > HUGE) > 0.01:
            raise ValueError(
                f"Many prior draws of {rv.name} are beyond {HUGE:.0e}, and SMC starts from them. "
                "Give its scale a less vague prior, such as a HalfNormal."
            )
        if not np.isfinite(draws).all():
            return self._reason(rv, "rounded") if np.isnan(draws).any() else "rounded"
        ordered = np.sort(draws.reshape(len(draws), -1), axis=0)
        if draws.dtype == float and np.any(ordered[4:] == ordered[:-4]):
            raise ValueError(
                f"Many prior draws of {rv.name} are equal, so its prior has a point mass, which "
                "no continuous move can enter or leave. Write it as a function of a continuous "
                "variable, as pt.clip(x, lower, upper) is, or sum the point mass out."
            )
        return None

    def _reason(self, rv: Variable, otherwise: Reason) -> Reason:
        return "restricted" if self._has_own_transform(rv) else otherwise

    def _is_periodic(self, rv: Variable) -> bool:
        return getattr(self.model.rvs_to_transforms[rv], "name", "") == "circular"

    def _has_own_transform(self, rv: Variable) -> bool:
        transform = self.model.rvs_to_transforms[rv]
        default = _default_transform(rv.owner.op, rv)
        return transform is not None and type(transform) is not type(default)

    def _is_made_by(self, rv: Variable, modules: tuple[str, ...]) -> bool:
        op = rv.owner.op
        is_custom = isinstance(op, CustomDistRV | CustomSymbolicDistRV) or self._has_own_transform(
            rv
        )
        return type(op).__module__.startswith(modules) and not is_custom


def _is_frame(rv: Variable) -> bool:
    return isinstance(rv.owner.op, FrameRV)
