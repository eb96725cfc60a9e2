"""How the files in `branches/` were written, at commit 46eabda. They are never written again.

There is one for each branch of the estimators that stores other state.
"""

import json
import warnings
from pathlib import Path

import numpy as np

import bayesgrass as bg


def numbers(n, p, seed, uneven=False):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    u = X[:, 0]
    return X, u + 0.5 * u**2 + 0.3 * (0.5 + u**2 if uneven else 1) * rng.normal(size=n)


def classes(n, p, seed, gap=2.5):
    y = np.arange(n) % 3
    return np.random.default_rng(seed).normal(size=(n, p)) + gap * np.eye(3, p)[y], y


def branches():
    (X, y), (Z, xi) = numbers(80, 4, 0), numbers(25, 3, 1)
    (A, a), (B, b) = classes(90, 4, 2), classes(60, 4, 3)
    noise = np.random.default_rng(4).permutation
    few = np.where(np.arange(60) < 12, b, np.nan)
    centred = {"prior_components": np.eye(4)[:1], "prior_sigma": 0.2}
    regressors = {
        "untied": ({"degree": 2}, (X, 30 * noise(y), Z, xi)),
        "two_frames": ({"degree": 2}, (X, y, 5 + 10 * Z, xi + 3)),
        "inverse": ({"likelihood": "inverse"}, (X, y, Z, xi)),
        "published": ({"likelihood": "published", "penalty": "mean"}, (X, y, Z, xi)),
        "components": ({"max_features": 5, "degree": 1}, numbers(30, 40, 5)),
        "widened": ({"degree": 2, "draws": 150}, numbers(200, 4, 0, uneven=True)),
        "no_direction": ({"n_components": "auto", "max_components": 1}, (X, noise(y))),
        "procrustean": ({"prior": "procrustean", "estimate": "mode", "degree": 2}, (X, y)),
        "wrapped_normal": ({"prior": "wrapped_normal", "degree": 2, **centred}, (X, y)),
    }
    classifiers = {
        "separate": ({"covariance": "separate"}, (A, a, B[:, :3], b)),
        "pooled": ({"covariance": "separate", "shared": True}, (A, a, B[:15], b[:15])),
        "shared": ({"covariance": "shared"}, (A, a, 7 * B[:12] + 40, b[:12])),
        "logistic": ({"likelihood": "conditional"}, (A, a, B[:15], b[:15])),
        "published_classes": ({"likelihood": "published"}, (A, a)),
        "soft_labels": ({"covariance": "shared"}, (A, a, B, few)),
        "no_labels": ({"covariance": "shared"}, (A, a, B, None)),
        "no_classes": ({"n_components": "auto", "max_components": 1}, classes(36, 4, 13, 0)),
    }
    for kind, d, cases in (bg.MCADRegressor, 1, regressors), (bg.MCADClassifier, 2, classifiers):
        for name, (options, data) in cases.items():
            settings = {"n_components": d, "draws": 50, "chains": 2, "random_state": 0} | options
            yield name, kind(**settings), dict(zip(ARGUMENTS, data, strict=False))


ARGUMENTS = ("X", "y", "X_target", "y_target")


def outputs(fit, data):
    found = {"headline": fit.findings()["headline"], "notes": fit.findings()["notes"]}
    found |= {"transfer": fit.transfer_, "components": fit.components_.tolist()}
    found["left_out"] = fit.leave_one_out().head(3).select_dtypes("float").to_dict("list")
    found["variables"] = sorted(fit.model_.named_vars)
    spread = fit.predict_proba if hasattr(fit, "classes_") else fit.predict_interval
    for domain, name in {"source": "X", "target": "X_target"}.items():
        if name in data:
            rows = data[name][:3].round(2)
            methods = {"predicted": fit.predict, "spread": spread, "scores": fit.transform}
            found[domain] = {key: one(rows, domain=domain).tolist() for key, one in methods.items()}
            found[domain]["rows"] = rows.tolist()
    return found


if __name__ == "__main__":
    warnings.simplefilter("ignore", bg.BayesgrassWarning)
    folder = Path(__file__).parent / "branches"
    folder.mkdir()
    expected = {}
    for name, fit, data in branches():
        fit.fit(**data).save(folder / f"{name}.nc")
        expected[name] = outputs(fit, data)
    (folder / "expected.json").write_text(json.dumps(expected), encoding="utf-8")
