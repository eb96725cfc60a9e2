"""The sparse prior: an angular Gaussian in which each feature is switched on or off."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.shape_utils import convert_dims, shape_from_dims
from pytensor.tensor import TensorVariable

from bayesgrass.distributions.angular import AngularGaussianRV
from bayesgrass.distributions.base import FrameDistribution
from bayesgrass.distributions.parameters import as_observed, frame_lengths, present_value

# The variance of all the features that are off, together. One that is on has variance 1.
SPIKE = 1e-3
# A switch turns within 1/STEEPNESS of its threshold: gradually enough for gradients to feel it.
STEEPNESS = 16.0


class SparseRV(AngularGaussianRV):
    name = "sparse_frame"
    _print_name = ("Sparse", "\\operatorname{Sparse}")


class Sparse(FrameDistribution):
    """A law on subspaces that lean on few of the features.

    It is the `AngularGaussian` of a diagonal Σ, whose entries are switched on or off:

        share ~ Beta(1, p/expected − 1),    switchⱼ ~ N(0, 1),
        onⱼ = sigmoid(16 (switchⱼ − Φ⁻¹(1 − share))),    Σⱼⱼ = onⱼ² + 0.001/p.

    So each feature is on with probability ``share``. "Off" is a narrow spike and not zero, which
    leaves a density and gradients. In a model it adds ``{name}_share``, ``{name}_switch`` and
    ``{name}_on``, whose posterior mean is each feature's probability of inclusion. Every part is
    normalised and has exact draws. ``pm.logp`` of the frame is its density given the switches.

    Parameters
    ----------
    p, d : int, optional
        The number of features and of directions. By default they are the last two lengths of
        ``dims``, ``shape`` or ``observed``. Each frame of a batch has its own switches.
    expected : float, optional
        The prior mean of the number of features that are on, below p. By default 10, or p/2 if
        that is less. The prior is wide: a fifth of it lies beyond 1.6 times this.

    Examples
    --------
    >>> frame = pm.draw(Sparse.dist(p=500, d=2, expected=5), random_seed=1, mode="FAST_COMPILE")
    >>> bool(np.sort(np.sum(frame**2, axis=1))[-25:].sum() > 1.99)
    True
    """

    rv_op = SparseRV()

    def __new__(
        cls, name: str, p: Any = None, d: Any = None, expected: Any = None, **kwargs: Any
    ) -> Any:
        model, dims = pm.modelcontext(None), convert_dims(kwargs.get("dims"))
        shape = kwargs.get("shape")
        if shape is None and kwargs.get("size") is None:
            if dims is not None:
                shape = shape_from_dims(dims, model)
            elif kwargs.get("observed") is not None:
                shape = as_observed(kwargs["observed"]).shape
        p, d, batch, rest = _settings(p, d, expected, shape, kwargs.get("size"))
        rows = None if dims is None else dims[:-1]
        share = pm.Beta(f"{name}_share", 1.0, rest, shape=batch, dims=(rows and rows[:-1]) or None)
        switch = pm.Normal(f"{name}_switch", shape=(*batch, p), dims=rows)
        on = pm.Deterministic(f"{name}_on", _on(share, switch), dims=rows)
        return super().__new__(cls, name, p, d, expected, on=on, **kwargs)

    @classmethod
    def dist(
        cls, p: Any = None, d: Any = None, expected: Any = None, **kwargs: Any
    ) -> TensorVariable:
        p, d, batch, rest = _settings(p, d, expected, kwargs.get("shape"), kwargs.get("size"))
        if (on := kwargs.pop("on", None)) is None:
            on = _on(pm.Beta.dist(1.0, rest, shape=batch), pm.Normal.dist(shape=(*batch, p)))
        root = pt.sqrt(pt.sqr(on) + SPIKE / p)[..., None]
        return super().dist([pt.as_tensor(np.eye(p, d)), root], **kwargs)


def _on(share: TensorVariable, switch: TensorVariable) -> TensorVariable:
    threshold = np.sqrt(2) * pt.erfcinv(2 * share)
    return pt.sigmoid(STEEPNESS * (switch - threshold[..., None]))


def _settings(
    p: Any, d: Any, expected: Any, shape: Any, size: Any
) -> tuple[int, int, tuple[int, ...], float]:
    """p, d, the batch's shape, and the second parameter of the share's Beta prior."""
    p, d = frame_lengths("Sparse", p, d, shape)
    lengths = np.ravel([] if size is None else size) if shape is None else tuple(shape)[:-2]
    batch = tuple(int(np.asarray(present_value(length))) for length in lengths)
    mean = present_value(min(10, p / 2) if expected is None else expected)
    if mean is None or mean.ndim or mean.dtype.kind not in "iuf" or not 0 < mean < p:
        raise ValueError(f"expected must be a fixed number between 0 and p = {p}, not {expected}.")
    return p, d, batch, float(p / mean - 1)
