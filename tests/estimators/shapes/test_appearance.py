import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import bayesgrass as bg


def videos(lengths, seed=0):
    rng = np.random.default_rng(seed)
    return [rng.random((length, 4, 3)) for length in lengths]


def test_sets_of_unequal_length_give_their_leading_uncentred_directions():
    sets = videos([5, 30, 12])
    for frame, images in zip(bg.AppearanceFrames(3).fit_transform(sets), sets, strict=True):
        rows = images.reshape(len(images), -1)
        top = np.linalg.eigh(rows.T @ rows).eigenvectors[:, -3:]
        assert_allclose(frame @ frame.T, top @ top.T, atol=1e-10)


def test_layout_order_and_brightness_do_not_matter():
    stack = np.array(videos([6] * 5))
    expected = bg.AppearanceFrames().fit_transform(stack)
    for form in (list(stack), stack.reshape(5, 6, 12), stack.reshape(5, -1), 255 * stack[:, ::-1]):
        assert_allclose(bg.AppearanceFrames(n_pixels=12).fit_transform(form), expected, atol=1e-9)


def test_ragged_sets_go_through_cross_validation():
    rng, labels = np.random.default_rng(0), np.repeat(["cup", "car"], 15)
    looks = {name: rng.random((2, 20)) for name in ("cup", "car")}
    sets = [rng.random((rng.integers(5, 15), 2)) @ looks[name] for name in labels]
    sets = [images + 0.02 * rng.normal(size=images.shape) for images in sets]
    model = make_pipeline(bg.AppearanceFrames(2), bg.EDEwPClassifier())
    assert cross_val_score(model, sets, labels, cv=3).min() == 1


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (np.ones((1, 4, 3)), "1 images that span 1 dimensions"),
        (np.ones((9, 4, 3)), "9 images that span 1 dimensions"),
        (np.ones((0, 4, 3)), "0 images"),
        (np.ones((9, 3, 4)), r"shape \(3, 4\), but \(4, 3\)"),
        (np.full((9, 4, 3), np.nan), "missing"),
    ],
)
def test_a_bad_set_is_named(bad, message):
    with pytest.raises(ValueError, match=f"Set 2 .*{message}"):
        bg.AppearanceFrames(2).fit([*videos([5, 6]), bad])


def test_flat_rows_need_the_size_of_an_image():
    with pytest.raises(ValueError, match="need n_pixels"):
        bg.AppearanceFrames().fit(np.ones((4, 24)))
    with pytest.raises(ValueError, match="whole images"):
        bg.AppearanceFrames(n_pixels=5).fit(np.ones((4, 24)))


def test_eth80_objects_are_recognised(real_data):
    data = real_data("eth80_32x32")
    frames = bg.AppearanceFrames(5).fit_transform(data["images"])
    nearest = make_pipeline(bg.FrameDistances(), KNeighborsClassifier(1, metric="precomputed"))
    for model in (bg.EDEwPClassifier(), nearest):
        # Chance is 12.5%, and one standard error on 80 objects is 4 points.
        assert cross_val_score(model, frames, data["y"], cv=StratifiedKFold(2)).mean() > 0.75
