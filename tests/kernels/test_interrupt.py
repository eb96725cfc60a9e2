"""A signal that arrives inside a kernel."""

import signal

import numpy as np
import pytest

from bayesgrass.kernels.orthonormal import gram_schmidt


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a POSIX timer")
def test_ctrl_c_inside_a_kernel_is_a_keyboard_interrupt():
    latents = np.random.default_rng(0).normal(size=(4000, 30, 3))
    gram_schmidt(latents)
    before = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        for _ in range(20):
            with pytest.raises(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_VIRTUAL, 0.002)
                while True:
                    gram_schmidt(latents)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)
