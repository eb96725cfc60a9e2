import numpy as np
import pytest
from scipy.integrate import quad_vec
from scipy.linalg import expm, subspace_angles
from sklearn.decomposition import PCA
from sklearn.neighbors import KNeighborsClassifier

from bayesgrass import (
    AdaptedClassifier,
    BayesgrassWarning,
    GeodesicFlowKernel,
    IntermediateSubspaces,
    InvariantSubspacePath,
)
from bayesgrass.geometry import distance, geodesic

BOTH = [GeodesicFlowKernel, IntermediateSubspaces]


def domains(p=7, n=60, seed=0):
    rng = np.random.default_rng(seed)
    return [rng.normal(size=(size, p)) @ rng.normal(size=(p, p)) + 2 for size in (n, n + 9)]


def principal(rows, d):
    return PCA(d, svd_solver="full").fit(rows).components_.T


@pytest.mark.parametrize(
    ("p", "n", "d"), [(7, 60, 1), (7, 60, 3), (7, 60, 5), (7, 60, 7), (40, 9, 4)]
)
def test_flow_kernel_is_the_integral_of_the_projectors(p, n, d):
    X, Z = domains(p, n)
    ends = principal(X, d), principal(Z, d)
    expected = quad_vec(lambda t: (g := geodesic(*ends, t)) @ g.T, 0, 1, epsabs=1e-12)[0]
    fit = GeodesicFlowKernel(d).fit(X, X_target=Z)
    np.testing.assert_allclose(fit.components_.T @ fit.components_, expected, atol=1e-9)
    np.testing.assert_allclose(fit.angles_, np.sort(subspace_angles(*ends)), atol=1e-7)
    U, V = X - X.mean(axis=0), Z - X.mean(axis=0)
    products = fit.transform(X, "source") @ fit.transform(Z).T
    np.testing.assert_allclose(products, U @ expected @ V.T, atol=1e-6)


@pytest.mark.parametrize("angle", [0, 1e-9, 1e-4, 0.7, np.pi / 2])
def test_flow_kernel_of_a_turning_line(angle):
    X = np.array([[1.0, 0], [-1, 0], [3, 0]])
    turn = np.array([[0, -angle], [angle, 0]])
    expected = quad_vec(lambda t: np.outer(*[expm(t * turn)[:, 0]] * 2), 0, 1)[0]
    roots = GeodesicFlowKernel(1).fit(X, X_target=X @ expm(turn).T).components_
    # At a right angle the line may turn either way.
    np.testing.assert_allclose(abs(roots.T @ roots), expected, atol=1e-12)


def test_intermediate_subspaces_are_evenly_spaced_between_the_ends():
    X, Z = domains()
    fit = IntermediateSubspaces(2, n_subspaces=5).fit(X, X_target=Z)
    source, target = principal(X, 2), principal(Z, 2)
    covered = np.linspace(0, 1, 5) * distance(source, target)
    np.testing.assert_allclose(distance(source, fit.subspaces_), covered, atol=1e-10)
    np.testing.assert_allclose(distance(target, fit.subspaces_), covered[::-1], atol=1e-10)
    np.testing.assert_allclose(fit.transform(Z), np.hstack(list(fit.transform_path(Z))))


@pytest.mark.parametrize("method", BOTH)
def test_without_a_target_it_is_pca(method):
    X = domains()[0]
    np.testing.assert_allclose(abs(method(3).fit_transform(X)), abs(PCA(3).fit_transform(X)))


@pytest.mark.parametrize("method", BOTH)
def test_each_domain_can_have_its_own_origin(method):
    X, Z = domains()
    fit = method(2, center="each").fit(X, X_target=Z + 50)
    np.testing.assert_allclose(fit.transform(Z + 50).mean(axis=0), 0, atol=1e-10)
    assert abs(method(2).fit(X, X_target=Z + 50).transform(Z + 50).mean(axis=0)).max() > 10


@pytest.mark.parametrize("method", BOTH)
def test_features_ignore_the_order_of_rows_and_a_rigid_motion(method):
    X, Z = domains()
    turn = np.linalg.qr(np.random.default_rng(1).normal(size=(7, 7))).Q
    moved = method(3).fit(X[::-1] @ turn + 1e4, X_target=Z[::-1] @ turn + 1e4)
    expected = method(3).fit(X, X_target=Z).transform(Z)
    np.testing.assert_allclose(moved.transform(Z @ turn + 1e4), expected, atol=1e-7)


@pytest.mark.parametrize("method", BOTH)
def test_a_dimension_that_the_data_lack_is_refused(method):
    X, Z = domains()
    with pytest.raises(ValueError, match="X_target varies in only 2"):
        method(3).fit(X, X_target=Z[:, :2] @ np.ones((2, 7)).cumsum(axis=1) ** [[1], [2]])
    with pytest.raises(ValueError, match="X_target do not vary"):
        method().fit(X, X_target=np.full((30, 7), 0.1))
    with pytest.raises(ValueError, match="rows of the smaller domain"):
        method(3).fit(X, X_target=Z[:3])


def test_flow_kernel_beats_no_adaptation_from_webcam_to_amazon(real_data):
    data = real_data("office_caltech_surf")
    X, Z = (data[f"{name}_X"] / data[f"{name}_X"].sum(1)[:, None] for name in ("webcam", "amazon"))
    X, Z = ((rows - rows.mean(axis=0)) / rows.std(axis=0) for rows in (X, Z))
    y, truth, nearest = data["webcam_y"], data["amazon_y"], KNeighborsClassifier(1)
    adapted = AdaptedClassifier(GeodesicFlowKernel(20), nearest).fit(X, y, X_target=Z)
    assert adapted.score(Z, truth) > nearest.fit(X, y).score(Z, truth) + 0.05


@pytest.mark.parametrize("path", [*BOTH, InvariantSubspacePath])
def test_a_target_passed_as_the_response_is_pointed_out(path):
    X, Z = np.random.default_rng(0).normal(size=(2, 30, 4))
    with pytest.warns(BayesgrassWarning, match="X_target="):
        path(2).fit(X, Z)
