"""SIR on the Australian athletes and LAD on the flea beetles, beside the published values.

SIR's are from the vignette of the R package dr 3.0.11. LAD's are the maxima of the likelihood,
with covariances divided by n, and what the R package ldr 1.3.3 gives, dividing by n − 1.
"""

import numpy as np
import pandas as pd
from common import load, show

import bayesgrass as bg

EIGENVALUES = [0.9380, 0.2046, 0.0929, 0.06665]
SIR_DIRECTION = [
    0.158016,
    -0.970701,
    -0.139764,
    -0.087587,
    0.006682,
    -0.010892,
    0.073437,
    -0.003117,
]
LAD_GAINS = {"maximum likelihood": [110.875, 173.834], "ldr": [109.846, 171.775]}
LAD_DIRECTION = [-0.228458, 0.125812, 0.346207, 0.100596, -0.889165, 0.106703]


def directions(ours: np.ndarray, reference: list[float], columns: np.ndarray) -> pd.DataFrame:
    """A direction has no sign, so ours takes the reference's."""
    table = {"bayesgrass": ours * np.sign(ours @ reference), "reference": reference}
    return pd.DataFrame(table, index=columns).T


def main() -> None:
    data = load("sdr_classics")
    sir = bg.SIR(4, shrinkage=0).fit(np.log(data["ais_X"]), data["ais_slice"])
    values = pd.DataFrame({"bayesgrass": sir.eigenvalues_[:4], "dr": EIGENVALUES}, range(1, 5))
    show("Athletes: SIR's eigenvalues", values.T, 5)
    first = directions(sir.components_[0], SIR_DIRECTION, data["ais_columns"])
    show("Athletes: the first direction", first, 6)

    X, y = data["flea_X"], data["flea_y"]
    fits = [bg.LAD(d, shrinkage=0).fit(X, y) for d in (1, 2)]
    gains = {"bayesgrass": [len(y) * fit.objective_ for fit in fits]} | LAD_GAINS
    show("Flea beetles: LAD's gain in log-likelihood", pd.DataFrame(gains, ["d = 1", "d = 2"]).T, 3)
    only = directions(fits[0].components_[0], LAD_DIRECTION, data["flea_columns"])
    show("Flea beetles: the direction at d = 1", only, 6)


if __name__ == "__main__":
    main()
