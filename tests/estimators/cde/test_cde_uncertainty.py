import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import bayesgrass as bg
from bayesgrass import CDE
from bayesgrass.errors import BayesgrassWarning
from bayesgrass.geometry import align


def sample(rng, n=400):
    X = rng.normal(size=(n, 4)) * [2.0, 1.5, 0.8, 0.6]
    Z = rng.normal(size=(n * 3 // 4, 4)) * [2.5, 1.5, 1.0, 0.6] + 0.5
    Z[:, 2] += 0.5 * Z[:, 0]
    return X, X @ [0.3, 0.3, 1.0, -1.0] + rng.normal(size=n), Z


def test_one_domain_gives_andersons_standard_errors_for_pca():
    variances, n = np.array([9.0, 4.0, 1.0]), 40_000
    X = np.random.default_rng(0).normal(size=(n, 3)) * np.sqrt(variances)
    expected = np.sqrt(9 * variances[1:] / n) / (9 - variances[1:])
    np.testing.assert_allclose(CDE(1).fit(X).standard_errors()[0, 1:], expected, rtol=0.06)


@pytest.mark.parametrize(
    "options", [{"loss": None}, {"mu": 1.0}, {"mu": 1.0, "mean_term": True}], ids=str
)
@pytest.mark.parametrize("response", ["continuous", "classes", "gaps"])
def test_the_sandwich_agrees_with_the_jackknife(options, response):
    X, y, Z = sample(np.random.default_rng(0), 160)
    y = {"continuous": y, "classes": np.digitize(y, [-1, 1]), "gaps": y}[response]
    if response == "gaps":
        y[::4] = np.nan
    model = CDE(tol=1e-8, **options)
    eta, found = model.fit(X, y, X_target=Z).components_.T, model.standard_errors()

    def spread(fits):
        frames = align([model.fit(X, y, X_target=Z).components_.T for X, y, Z in fits], eta)
        return (len(frames) - 1) * frames.var(axis=0)

    variance = spread((np.delete(X, i, 0), np.delete(y, i), Z) for i in range(len(X)))
    variance += spread((X, y, np.delete(Z, j, 0)) for j in range(len(Z)))
    # The jackknife is larger by terms of order 1/n.
    np.testing.assert_allclose(found, np.sqrt(variance).T, rtol=0.1)


def test_standard_errors_and_regions_are_calibrated():
    rng, repeats = np.random.default_rng(1), 300
    X, y, Z = sample(rng, 200_000)
    truth = CDE(mu=1.0).fit(X, y, X_target=Z).components_.T
    estimates, variances, covered = [], [], []
    for _ in range(repeats):
        X, y, Z = sample(rng, 1000)
        fit = CDE(mu=1.0).fit(X, y, X_target=Z)
        estimates.append(align(fit.components_.T, truth))
        variances.append(np.sum(fit.standard_errors() ** 2, axis=0))
        draws = fit.sample_subspaces(400, random_state=rng)
        covered.append(bg.in_credible_region(draws, truth, prob=0.9))
    ratios = np.sqrt(np.mean(variances, axis=0) / np.var(estimates, axis=0).sum(axis=1))
    np.testing.assert_allclose(ratios, 1, atol=3.5 / np.sqrt(2 * repeats))
    assert np.mean(covered) == pytest.approx(0.9, abs=3.5 * np.sqrt(0.09 / repeats))


def test_the_bootstrap_agrees_with_the_asymptotic_law():
    X, y, Z = sample(np.random.default_rng(2))
    fit = CDE(mu=1.0).fit(X, y, X_target=Z)
    resampled = fit.standard_errors(method="bootstrap", draws=200, random_state=0)
    np.testing.assert_allclose(resampled, fit.standard_errors(), rtol=0.25)


def test_the_diagnostics_and_plots_show_the_draws():
    X, y, Z = sample(np.random.default_rng(3))
    X, Z = (pd.DataFrame(rows, columns=list("abcd")) for rows in (X, Z))
    fit = CDE().fit(X, y, X_target=Z)
    draws = fit.sample_subspaces(random_state=0)
    table = bg.summary(draws)
    assert list(table.index) == list("abcd")
    assert "not a posterior" in repr(table)
    assert not table.attrs["warnings"]
    np.testing.assert_allclose(table["importance"], np.sum(fit.components_**2, axis=0), atol=0.01)
    spread = draws.posterior["eta"].std(["chain", "draw"]).values.T
    np.testing.assert_allclose(spread, fit.standard_errors(), rtol=0.12)
    for plot in (bg.plot_loadings, bg.plot_importance):
        figure = plot(draws)
        assert {label.get_text() for label in figure.axes[0].get_yticklabels()} == set("abcd")
        plt.close(figure)


def test_other_variants_are_bootstrapped():
    X, y, Z = sample(np.random.default_rng(4), 100)
    fit = CDE(density="kernel", n_clusters=2, random_state=0).fit(X, y, X_target=Z)
    draws = fit.sample_subspaces(8, random_state=0).posterior
    assert "bootstrap" in draws.attrs["notes"]
    assert 0 < draws["eta"].std(["chain", "draw"]).max() < 0.3
    with pytest.raises(ValueError, match="covers CDE1"):
        fit.standard_errors(method="asymptotic")


def test_where_the_law_fails_it_says_so():
    rng = np.random.default_rng(5)
    with pytest.warns(BayesgrassWarning, match="too large"):
        CDE(3).fit(rng.normal(size=(100, 10))).standard_errors()
    with pytest.raises(ValueError, match="not an isolated minimum"):
        CDE(1).fit(np.vstack([np.eye(3), -np.eye(3)])).standard_errors()
    with pytest.raises(ValueError, match="more rows than columns"):
        CDE().fit(rng.normal(size=(10, 30))).standard_errors()
    with pytest.raises(ValueError, match="Sparse"):
        CDE(sparsity=0.01).fit(sample(rng)[0]).standard_errors()


def test_the_whole_space_has_no_error():
    X = sample(np.random.default_rng(6))[0]
    assert not CDE(4).fit(X).standard_errors().any()
