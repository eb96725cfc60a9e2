from itertools import permutations

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, normalize, scale

from bayesgrass import AdaptedClassifier, GeodesicFlowKernel, InvariantSubspacePath

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def pairs(real_data):
    data = real_data("office_caltech_surf")
    domains = [
        (scale(normalize(data[f"{name}_X"].astype(float), "l1")), data[f"{name}_y"])
        for name in ("amazon", "caltech", "dslr", "webcam")
    ]
    return [(*source, *target) for source, target in permutations(domains, 2)]


def test_no_adaptation_gives_the_published_accuracy(pairs):
    found = [KNeighborsClassifier(1).fit(X, y).score(Z, truth) for X, y, Z, truth in pairs]
    assert np.mean(found) == pytest.approx(0.314, abs=0.0005)


def test_the_flow_kernel_reaches_the_published_accuracy_from_a_sampled_source(pairs):
    rng, found = np.random.default_rng(0), []
    for X, y, Z, truth in pairs:
        flow = GeodesicFlowKernel(20)
        source, target = flow.fit_transform(X, X_target=Z), flow.transform(Z)
        for _ in range(10):
            each = [rng.permutation(np.flatnonzero(y == c)) for c in np.unique(y)]
            rows = np.concatenate([own[: 8 if len(y) < 200 else 20] for own in each])
            found.append(KNeighborsClassifier(1).fit(source[rows], y[rows]).score(target, truth))
    assert np.mean(found) >= 0.40


def test_the_class_matched_path_is_right_half_the_time(pairs):
    model = AdaptedClassifier(
        InvariantSubspacePath(20, match="classes", kernel="laplacian", invariance=0.5),
        make_pipeline(Normalizer(), LogisticRegression(max_iter=1000, class_weight="balanced")),
    )
    assert np.mean([model.fit(X, y, X_target=Z).score(Z, xi) for X, y, Z, xi in pairs]) >= 0.50
