import numpy as np
import pytest

import bayesgrass as bg
from bayesgrass.diagnostics.example import example_result


def result(value, null=np.nan, **attrs):
    tree = example_result(shape=(1, 4), log_evidence=value, null=null)
    tree["evidence"].attrs |= attrs
    return tree


def test_probabilities_follow_bayes_rule_at_any_level():
    models = {"a": result(-9000.0), "b": result(-9000 + np.log(3))}
    table = bg.compare_evidence(models)
    assert table["probability"].to_dict() == pytest.approx({"b": 0.75, "a": 0.25})
    assert table.loc["a", "difference_se"] == pytest.approx(0.1 * np.sqrt(2))
    # The delta method: p(1 - p) times the error of the difference.
    assert table.loc["a", "probability_se"] == pytest.approx(0.1875 * 0.1 * np.sqrt(2), rel=0.05)
    table = bg.compare_evidence(models, prior={"b": 1, "a": 6})
    assert table["probability"].to_dict() == pytest.approx({"a": 2 / 3, "b": 1 / 3})


def test_the_model_with_no_direction_can_join_the_table():
    table = bg.compare_evidence({1: result(-5.0, -4.0), 2: result(-7.0, -4.0)}, null=0)
    assert table["difference"].to_dict() == {0: 0, 1: -1, 2: -3}
    with pytest.raises(ValueError, match="no direction"):
        bg.compare_evidence({1: result(-5.0)}, null=0)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (result(0.0, family="inverse"), "score different things"),
        (result(0.0, data="other"), "different data"),
        (result(0.0, refusal="it counts the data twice."), "counts the data twice"),
        (result(np.nan), "not finite"),
        (example_result(shape=(1, 4)), "bg.sample_smc"),
    ],
)
def test_evidences_that_cannot_be_compared_are_refused(other, message):
    with pytest.raises(ValueError, match=message):
        bg.compare_evidence({"one": result(0.0), "other": other})


def test_a_refused_evidence_decides_nothing():
    tree = example_result(log_evidence=-9.0, null=0.0)
    tree["evidence"].attrs["refusal"] = "it counts the data twice."
    assert bg.summary(tree).attrs["found"]
    with pytest.raises(ValueError, match="twice"):
        bg.log_evidence(tree)


@pytest.mark.parametrize("prior", [[1], [1, -1], [0, 0], {"a": 1, "c": 1}])
def test_a_bad_prior_is_refused(prior):
    with pytest.raises(ValueError, match="prior must"):
        bg.compare_evidence({"a": result(0.0), "b": result(0.0)}, prior=prior)
