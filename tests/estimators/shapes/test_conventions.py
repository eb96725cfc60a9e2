"""scikit-learn's checks, for the shape transformers and the EDE family.

The checks feed in arbitrary rows of 1 to 10 numbers, which an estimator of frames must refuse.
So each such estimator is checked twice: as it is, where a check may fail only by that refusal, and
with a reader that first turns the rows into valid input, where every check runs to its end.
"""

import numpy as np
import pytest
from sklearn.utils.estimator_checks import check_estimator

import bayesgrass as bg
from bayesgrass.estimators.ede import grassmann
from bayesgrass.estimators.shapes import appearance, coordinates, inputs, landmarks

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")

NO_FRAMES = ("is not an orthonormal frame", "all span the same space")
NO_SHAPES = ("do not tell whether the landmarks", "landmarks are needed", "do not span")
NO_IMAGES = ("Flat rows need n_pixels",)

# Each estimator, and the refusals that excuse a check.
STRUCTURED = [
    (bg.LandmarkFrames(flatten=True), NO_SHAPES),
    (bg.AppearanceFrames(flatten=True), NO_IMAGES),
    (bg.TangentCoordinates(), NO_FRAMES),
    (bg.TangentCoordinates(whiten=0.5), NO_FRAMES),
    (bg.FrameDistances(), NO_FRAMES),
    (bg.EDEwPRegressor(), NO_FRAMES),
    (bg.EDEwPClassifier(), NO_FRAMES),
    (bg.EDEwPClassifier(loss="logistic"), NO_FRAMES),
]


def failures(estimator):
    results = check_estimator(estimator, on_fail=None)
    assert len(results) > 40
    return {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}


@pytest.mark.parametrize(
    "estimator",
    [
        bg.EDERegressor(),
        bg.EDERegressor(threshold=0.75),
        bg.EDERegressor(bandwidth=10.0, alpha=0.1),
        bg.EDEClassifier(),
        bg.EDEClassifier(loss="logistic"),
    ],
    ids=str,
)
def test_estimators_of_rows_pass_every_check(estimator):
    assert failures(estimator) == {}


@pytest.mark.parametrize(("estimator", "refusals"), STRUCTURED, ids=str)
def test_checks_fail_only_because_their_rows_are_refused(estimator, refusals):
    for name, error in failures(estimator).items():
        told = f"{error} {error.__cause__} {error.__context__}"
        assert any(refusal in told for refusal in refusals), (name, told)


def as_specimens(rows):
    """Matrices (n, p + 6, 2) near one plane, which move linearly with the rows."""
    stack = np.zeros((len(rows), rows.shape[1] + 6, 2))
    stack[:, :2] = 30 * np.eye(2)
    stack[:, 6:, 0] = rows
    return stack


@pytest.fixture
def rows_become_specimens(monkeypatch):
    """Let the package check the rows as usual, and only then swap them for specimens."""

    def read(estimator, X, reset):
        array = inputs.read_array(X)
        if array.ndim == 2:
            inputs.track_columns(estimator, X, array, reset)
            inputs.refuse_missing(array[..., None], "row")
        return as_specimens(array.astype(float))

    def read_frames(estimator, X, *, reset):
        frames = np.linalg.qr(read(estimator, X, reset)).Q
        if reset:
            estimator.frame_shape_ = frames.shape[1:]
        return frames

    def bases_of(maker, arrange):
        original = maker._bases

        def bases(self, X, *, reset):
            specimens = arrange(read(self, X, reset))
            with monkeypatch.context() as inner:
                for module in (landmarks, appearance):
                    inner.setattr(module, "track_columns", lambda *_: None)
                return original(self, specimens, reset=reset)

        monkeypatch.setattr(maker, "_bases", bases)

    bases_of(bg.LandmarkFrames, lambda stack: stack)
    bases_of(bg.AppearanceFrames, lambda stack: stack.mT)
    for module in (coordinates, grassmann):
        monkeypatch.setattr(module, "read_frames", read_frames)


@pytest.mark.parametrize("estimator", [estimator for estimator, _ in STRUCTURED], ids=str)
def test_every_check_passes_on_valid_specimens(estimator, rows_become_specimens):
    assert failures(estimator) == {}
