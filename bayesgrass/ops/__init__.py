"""The kernels as PyTensor ops."""

from bayesgrass.ops.logdet import projected_logdet
from bayesgrass.ops.orthonormal import orthonormalize

__all__ = ["orthonormalize", "projected_logdet"]
