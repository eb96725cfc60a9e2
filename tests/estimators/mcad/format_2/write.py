"""How the files here were written. They are never written again: a new kind of fit adds a file."""

import json
import runpy
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import bayesgrass as bg

FOLDER = Path(__file__).parent


def table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(60, 3)), columns=["dose", "weight", "age"])
    y = X["dose"] + X["age"] + 0.3 * rng.normal(size=60)
    X = X.mask(rng.random(X.shape) < 0.1).assign(arm=rng.choice(list("abc"), 60))
    rows = {"sample_domain": np.arange(60) // 20, "groups": np.arange(60) // 2}
    return {"X": X, "y": y, "sample_weight": 1 + np.arange(60) % 2, **rows}


def cases():
    parts = runpy.run_path(FOLDER.parent / "parts.py")
    yield from ((name.replace(" ", "-"), *case) for name, case in parts["CASES"].items())
    yield "table", bg.MCADRegressor(1, covariates=["age"]), table()
    X, y = parts["problem"]("classes").values()
    X = X + np.outer(y, [3, 0, 0, 0])
    yield "class_shifts", bg.MCADClassifier(1), {"X": X, "y": y, "X_target": X[X[:, 0] < 3]}
    hidden = np.where(np.arange(len(y)) < 15, y, np.nan)
    yield "soft_labels", bg.MCADClassifier(1), {"X": X, "y": hidden}


if __name__ == "__main__":
    warnings.simplefilter("ignore", bg.BayesgrassWarning)
    for name, fit, data in cases():
        if (FOLDER / f"{name}.nc").exists():
            continue
        fit.set_params(draws=30, chains=1, random_state=0).fit(**data).save(FOLDER / f"{name}.nc")
        rows = data.get("X_target", data["X"])[:6]
        spread = fit.predict_proba if hasattr(fit, "classes_") else fit.predict_interval
        expected = {
            "rows": rows.to_dict("list") if isinstance(rows, pd.DataFrame) else rows.tolist(),
            "spread": spread(rows).tolist(),
            "scores": fit.transform(rows).tolist(),
            "choices": fit.choices_["chosen"].tolist(),
            "variables": sorted(fit.model_.named_vars),
        }
        (FOLDER / f"{name}.json").write_text(json.dumps(expected), encoding="utf-8")
