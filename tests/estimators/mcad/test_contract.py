"""What every prior, link, family and coupling must do."""

import dataclasses
import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import ortho_group
from sklearn.base import clone

import bayesgrass as bg
from bayesgrass.inference.target import Target
from bayesgrass.likelihoods.families import Family
from bayesgrass.modelling.draws import model_draws
from bayesgrass.modelling.saving.schema import RECORDS
from bayesgrass.modelling.selection import Runs, Selection
from bayesgrass.modelling.spec import Candidate, Coupling, Likelihood, Prior

CASES = runpy.run_path(Path(__file__).with_name("parts.py"))["CASES"]
PARTS = {
    kind: name
    for name, (kind, _) in RECORDS.items()
    if issubclass(kind, Prior | Likelihood | Family | Coupling)
}


def test_every_part_has_a_case():
    assert set(" ".join(CASES).split()) == set(PARTS.values())


def parts_of(value):
    fields = dataclasses.fields(value) if dataclasses.is_dataclass(value) else ()
    inner = (parts_of(getattr(value, field.name)) for field in fields)
    return {PARTS.get(type(value))}.union(*inner)


# So few draws may rightly be warned of.
@pytest.mark.filterwarnings("ignore::bayesgrass.BayesgrassWarning")
@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("refit", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_the_contract(case, refit, tmp_path):
    estimator, data = CASES[case]
    fit = clone(estimator).set_params(draws=200, chains=1, random_state=0).fit(**data)
    assert set(case.split()) <= parts_of(fit._posterior.spec)
    # A frame with exact zeros has no density: tests/inference/test_sparse.py enumerates its sets.
    if case != "sparse_prior":
        check_prior_and_gradient(fit.model_)
    check_basis(fit._posterior)
    check_leave_one_out(fit, refit)
    rows, loaded = data.get("X_target", data["X"]), bg.load(fit.save(tmp_path / "fit.nc"))
    y = data.get("y_target", data["y"])
    np.testing.assert_array_equal(*(one.predict_log_density(rows, y) for one in (loaded, fit)))


def check_prior_and_gradient(model):
    rng = np.random.default_rng(0)
    target = Target(model, has_gradients=True, phased=False)
    ((density,),), z = target.phases, target.draw(rng, 1000)
    # Stein's identity holds, for each unknown, only if the draws follow the density.
    g = np.tanh(z - np.median(z, axis=0))
    zeros = g * density.gradient(z, 0.0) + 1 - g**2
    assert np.abs(zeros.mean(axis=0) / zeros.std(axis=0) * len(z) ** 0.5).max() < 4.5

    z, step = z[:20], 1e-6 * rng.normal(size=z[:20].shape)
    up, down = (sum(density.densities(z + side * step, 1.0)[:2]) for side in (1, -1))
    slopes = np.vecdot(density.gradient(z, 1.0), step)
    np.testing.assert_allclose((up - down) / 2, slopes, rtol=1e-3, atol=1e-8)


def check_basis(posterior):
    """Another basis of each drawn span gives the same law. Two tied frames turn together."""
    spec, design, draws = posterior.spec, posterior.design, model_draws(posterior.tree, 5)
    turn = -np.eye(1) if spec.d == 1 else ortho_group.rvs(spec.d, random_state=0)
    turned = {name: draws[name] @ turn for name in spec.frame_names(design)}
    if "data_shift" in draws:
        turned["data_shift"] = draws["data_shift"] @ turn
    if "data_coefficients" in draws:
        turned["data_coefficients"] = turn.T @ draws["data_coefficients"]
    laws = []
    for one in draws, draws | turned:
        inputs = spec.likelihood.inputs(spec, design, posterior.model, one)
        law = spec.likelihood.predictor(spec, design, inputs).law(design.cases(0))
        laws.append(law.log_density(design.responses(0)))
    np.testing.assert_allclose(*laws, atol=1e-6)


def check_leave_one_out(fit, refit):
    """A refit without six rows predicts them as their left-out scores say."""
    posterior = fit._posterior
    spec, design, y = posterior.spec, posterior.design, posterior.design.responses(0)
    left_out = fit.leave_one_out()["log_density"].to_numpy()[: len(y)]
    optimism = posterior.log_density(design.cases(0), y) - left_out
    assert 0.005 < optimism.mean() < 0.3
    if not refit:
        return
    rows = np.argsort(optimism)[-10::-20]
    fewer = spec.likelihood.prepared(design.hiding({0: rows}))
    other = Selection(Runs(Candidate(spec, fewer), posterior.sampler), spec.d, None, ()).posterior()
    errors = other.log_density(design.cases(0, rows), y[rows]) - left_out[rows]
    assert abs(errors.mean()) < 0.15
