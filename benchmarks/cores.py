"""kar with default settings: two cores beside one, and the evidence from two seeds."""

import numpy as np
from problems import kar, row, timed

import bayesgrass as bg


def measure() -> list[dict]:
    model = kar().model()

    def run(seed: int, cores: int, **options):
        options |= {"random_seed": seed, "cores": cores, "progressbar": False}
        return timed(lambda: bg.sample_smc(model=model, log_likelihood=False, **options))

    (one, _, slow), (two, _, fast), (other, *_) = run(0, 1), run(0, 2), run(1, 2)
    same = np.array_equal(one["posterior"]["eta"], two["posterior"]["eta"])
    first, second = bg.log_evidence(one), bg.log_evidence(other)
    return [
        row(
            "Wall time, kar (one core ÷ two)",
            f"{fast:.1f} s on two, draws {'identical' if same else 'DIFFERENT'}",
            f"{slow:.1f} s on one",
            slow / fast,
            "at least 1.7",
        ),
        row(
            "Evidence, kar (gap ÷ its error)",
            f"{first.value:.2f} ± {first.se:.2f}",
            f"another seed {second.value:.2f} ± {second.se:.2f}",
            abs(first.value - second.value) / np.hypot(first.se, second.se),
            "under 2, errors under 1",
        ),
    ]
