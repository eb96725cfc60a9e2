"""Unlabelled rows help where they cluster by class, and do little harm where they do not."""

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.metrics import log_loss

from bayesgrass.likelihoods.class_means import ClassMoments
from bayesgrass.modelling.parts.proportions import log_proportions
from bayesgrass.modelling.steps.class_tie import Sample, untied
from bayesgrass.modelling.steps.committee import fit_committee
from bayesgrass.modelling.steps.tempering import match_sharpness


def probabilities(rows, codes, n_labelled):
    """Of the unlabelled rows: without learning from them, and with."""
    labelled, known, rest = rows[:n_labelled], codes[:n_labelled], rows[n_labelled:]
    moments = ClassMoments.from_weights(labelled, np.eye(codes.max() + 1)[known])
    prior, offsets = untied(Sample(moments, rows.var())).prior, log_proportions(moments.counts)
    return [
        fit_committee(prior, labelled, known, seen, offsets).probabilities(rest)
        for seen in (rest[:0], rest)
    ]


def test_clustered_rows_raise_the_accuracy_without_overconfidence():
    rng, codes = np.random.default_rng(0), np.arange(612) % 4
    rows = rng.normal(size=(612, 20)) + 2.5 * np.eye(4, 20)[codes]
    without, with_rows = probabilities(rows, codes, 12)
    right = [np.mean(each.argmax(axis=1) == codes[12:]) for each in (without, with_rows)]
    assert right[1] > right[0] + 0.05
    assert with_rows.max(axis=1).mean() < right[1] + 0.03


def test_clusters_that_cut_across_the_classes_do_little_harm():
    rng, codes, losses = np.random.default_rng(1), np.arange(420) % 2, []
    for _ in range(5):
        rows = rng.normal(size=(420, 6))
        rows[:, 0] += 2.5 * (codes - 0.5)
        rows[:, 1] += 2.5 * rng.choice([-1, 1], size=420)
        losses.append([log_loss(codes[20:], each) for each in probabilities(rows, codes, 20)])
    without, with_rows = np.mean(losses, axis=0)
    assert with_rows < without + 0.04


def test_a_known_sharpness_is_recovered():
    densities, offsets = (
        3 * np.random.default_rng(2).normal(size=(5, 200, 3)),
        np.log([0.2, 0.3, 0.5]),
    )
    wanted = softmax(0.4 * densities + offsets, axis=2).mean(axis=0)
    assert match_sharpness(densities, offsets, wanted) == pytest.approx(0.4, rel=0.02)
