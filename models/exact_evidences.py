"""The sampler's evidence and its reported error, on models whose evidence is known."""

import argparse
from collections.abc import Iterator

import numpy as np
import pandas as pd
import pymc as pm
from common import show
from scipy import special, stats
from sklearn.datasets import load_wine

import bayesgrass as bg


def cases() -> Iterator[tuple[str, pm.Model, float]]:
    for p, d, pull in [(3, 1, 5), (20, 2, 60)]:
        with pm.Model() as model:
            pm.Potential("pull", pull * (bg.Uniform("eta", p=p, d=d)[0] ** 2).sum())
        yield f"{pull}·‖Qᵀe₁‖² on G({p},{d})", model, np.log(special.hyp1f1(d / 2, p / 2, pull))
    for p, d, kappa, exact in [(5, 2, 2.0, -2.190512), (12, 4, 1.0, -2.619997)]:
        with pm.Model() as model:
            pm.Potential("pull", -kappa * (d - (bg.Uniform("eta", p=p, d=d)[:d] ** 2).sum()))
        yield f"−{kappa:g}·Σ sin²θ on G({p},{d})", model, exact
    values, turn = np.geomspace(1, 1e4, 40), stats.ortho_group.rvs(40, random_state=0)
    with pm.Model() as model:
        logdet = bg.projected_logdet(bg.Uniform("eta", p=40, d=3), [turn * values @ turn.T])
        pm.Potential("pull", -20 * logdet.sum())
    yield "−20·log|QᵀAQ| on G(40,3)", model, -1.5 * np.log(values).sum()
    X, y = load_wine(return_X_y=True)
    with pm.Model() as model:
        eta = bg.Uniform("eta", p=13, d=2)
        bg.lad_likelihood("data", eta, bg.Domain(stats.zscore(X), y), 1.0, 3.0, 0.1)
    # This reference comes from a long independent run, and leaves out log m(X).
    yield "LAD on wine, G(13,2)", model, 315.15


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    seeds = range(parser.parse_args().seeds)
    rows = {}
    for name, model, exact in cases():
        results = [bg.sample_smc(model=model, random_seed=s, log_likelihood=False) for s in seeds]
        value, se = np.array([bg.log_evidence(result) for result in results]).T
        error = value - exact - np.nan_to_num(results[0]["evidence"]["null"].item())
        rows[name] = {
            "mean error": error.mean(),
            "largest error": np.abs(error).max(),
            "spread": error.std(ddof=1),
            "reported error": se.mean(),
            "reported ÷ spread": se.mean() / error.std(ddof=1),
            "within two errors, %": 100 * np.mean(np.abs(error) <= 2 * se),
        }
    table = pd.DataFrame(rows).T
    show(f"Log evidence over {len(seeds)} seeds, default settings", table, digits=3)
    show("Pooled over the cases", table.iloc[:, -2:].mean().to_frame("mean"))


if __name__ == "__main__":
    main()
