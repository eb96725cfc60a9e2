import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest

import bayesgrass as bg


def test_a_trace_is_largest_on_the_leading_eigenvectors():
    rows = np.random.default_rng(0).normal(size=(30, 6))
    with pm.Model():
        pm.Potential("spread", ((rows @ bg.Uniform("eta", p=6, d=2)) ** 2).sum())
        mode = bg.find_map()
    assert bg.geometry.distance(mode["eta"], np.linalg.svd(rows).Vh[:2].T) < 1e-5


def test_the_mode_of_a_prior_is_its_centre():
    with pm.Model():
        bg.Procrustean("eta", np.eye(5, 2), 0.3)
        assert bg.geometry.distance(bg.find_map()["eta"], np.eye(5, 2)) < 1e-5


def test_bounded_and_flat_variables_have_no_jacobian():
    y = np.array([100.0, 103.0, 108.0])
    with pm.Model():
        pm.Normal("y", pm.Flat("mu"), pm.HalfFlat("sigma"), observed=y)
        pm.Deterministic("twice", 2 * pm.Gamma("rate", 3, 4))
        mode = bg.find_map()
    assert [mode[name] for name in ("mu", "sigma", "twice")] == pytest.approx(
        [y.mean(), y.std(), 1]
    )


def test_several_starts_find_the_higher_mode_and_one_start_its_own():
    with pm.Model():
        line = bg.Uniform("line", p=3, d=1)[:, 0]
        pm.Potential("pull", pt.logaddexp(30 * line[0] ** 2, 31 * line[1] ** 2))
        assert abs(bg.find_map()["line"][1, 0]) == pytest.approx(1)
        start = np.array([[0.96], [0.0], [0.28]])
        assert abs(bg.find_map(start={"line": start})["line"][0, 0]) == pytest.approx(1)
        with pytest.raises(ValueError, match="start names"):
            bg.find_map(start={"plane": start})


def test_a_search_that_does_not_converge_warns():
    with pm.Model():
        pm.Potential("pull", np.arange(6.0) @ bg.Uniform("line", p=6, d=1)[:, 0] ** 2)
        with pytest.warns(bg.BayesgrassWarning, match="without converging"):
            bg.find_map(max_iter=1)
