"""How every kernel is compiled."""

from collections.abc import Callable
from typing import Any

import numba
from numba.core.registry import CPUDispatcher

# Sums may be reordered, which lets them vectorise, but NaN and infinity keep their meaning.
_compile = numba.njit(
    cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract", "nsz", "arcp"}
)


class Kernel(CPUDispatcher):
    """Ctrl-C lands while numba packs a kernel's results, and numba makes a SystemError of it."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        try:
            return super().__call__(*args, **kwargs)
        except SystemError as error:
            cause = error.__cause__
            while isinstance(cause, SystemError):
                cause = cause.__cause__
            if cause is None:
                raise
            raise cause from None


def kernel(function: Callable[..., Any]) -> Any:
    compiled = _compile(function)
    compiled.__class__ = Kernel
    return compiled
