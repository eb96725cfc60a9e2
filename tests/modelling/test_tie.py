"""Each kind of tie is found when it is there, and none when it is not."""

import numpy as np
import pytest

from bayesgrass.likelihoods.class_means import ClassMoments
from bayesgrass.modelling.steps.class_tie import Sample, Source, judge

MEANS = np.pad(2.5 * np.eye(3, 2), [(0, 0), (0, 6)])


def sample(means, per_class, rng, noise=1.0, offset=0.0, shuffled=False):
    codes = np.repeat(np.arange(len(means)), per_class)
    rows = means[codes] + noise * rng.normal(size=(len(codes), means.shape[1]))
    rows = (rows - rows.mean(axis=0)) / rows.std() + offset
    codes = rng.permutation(codes) if shuffled else codes
    return Sample(ClassMoments.from_weights(rows, np.eye(len(means))[codes]), 1.0)


def tilted(degrees):
    angle = np.radians(degrees)
    return np.cos(angle) * MEANS + np.sin(angle) * np.roll(MEANS, 2, axis=1)


@pytest.mark.parametrize(
    ("means", "changes", "kind"),
    [
        (MEANS, {}, "frame"),
        (MEANS, {"noise": 1.5, "offset": 2.0}, "frame"),
        (MEANS[[1, 2, 0]], {}, "frame"),
        (tilted(30), {}, "positions"),
        (tilted(90), {}, "none"),
    ],
)
def test_the_kind_of_tie_in_the_same_columns(means, changes, kind):
    rng = np.random.default_rng(0)
    source = Source(sample(MEANS, 200, rng))
    tie = judge(source.in_same_columns(sample(means, 30, rng, **changes), 2, None))
    assert (tie.chosen.kind, tie.helped) == (kind, kind != "none")


def test_a_choice_of_frames_is_respected():
    rng = np.random.default_rng(1)
    source, target = Source(sample(MEANS, 200, rng)), sample(MEANS, 30, rng)
    assert judge(source.in_same_columns(target, 2, False)).chosen.kind == "positions"
    assert {each.kind for each in source.in_same_columns(target, 2, True)} == {"none", "frame"}


def test_likeness_carries_over_to_other_columns():
    rng = np.random.default_rng(2)
    means = np.repeat(2 * rng.normal(size=(4, 6)), 2, axis=0) + 0.3 * rng.normal(size=(8, 6))
    target = sample(means @ np.linalg.qr(rng.normal(size=(10, 6)))[0].T, 4, rng)
    tie = judge(Source(sample(means, 50, rng)).in_other_columns(target))
    assert tie.helped
    assert tie.strength > 0.7
    unrelated = means[[0, 2, 4, 6, 3, 1, 7, 5]]
    assert judge(Source(sample(unrelated, 50, rng)).in_other_columns(target)).probability < 0.2


def test_a_shuffled_source_does_not_help():
    rng = np.random.default_rng(3)
    for _ in range(3):
        source, target = Source(sample(MEANS, 100, rng, shuffled=True)), sample(MEANS, 5, rng)
        for candidates in source.in_same_columns(target, 2, None), source.in_other_columns(target):
            assert judge(candidates).chosen.kind == "none"
