"""What a fit says about itself, on a stand-in whose answers are set by hand."""

import json
import re
from html.parser import HTMLParser
from types import SimpleNamespace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import special, stats
from sklearn import config_context
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

import bayesgrass as bg
from bayesgrass.diagnostics.example import example_result
from bayesgrass.diagnostics.fits import Levels
from bayesgrass.estimators.mcad.reporting import ReportingMixin

NAMES = ["<b>", "$x$", "温度", "</svg><i>", "حرارة"]
LABELS = np.array(["$5 to $9", "<u>", "_猫"], dtype=object)
MEAN = np.array([[0.8, 0], [0.6, 0], [0, 0.6], [0, 0], [0, 0.8]])


class StandIn(ReportingMixin, BaseEstimator):
    def __init__(self, n_components=2, prior="<em>"):
        self.n_components, self.prior = n_components, prior

    def fit(self, *, gain=30.0, spread=(0.02, 0.05), classes=False, target=False, sureness=1.0):
        rng, d = np.random.default_rng(0), self.n_components
        options = {"log_evidence": gain, "null": 0.0}
        self.idata_ = example_result(MEAN[:, :d], spread[:d], features=NAMES, **options)
        self.idata_["posterior"].attrs["notes"] = json.dumps(["The scale is taken as known."])
        self.dimensions_, self.transfer_, self.frame_names_ = None, None, ["eta"]
        sizes = {"source": 300}
        if target:
            gamma = example_result(np.eye(4, d), 0.1, features=None, seed=1)["posterior/eta"].values
            dims = ("chain", "draw", "target_feature", "component")
            self.idata_["posterior/gamma"] = xr.DataArray(gamma, dims=dims)
            self.frame_names_, sizes = ["eta", "gamma"], sizes | {"target": 30}
        self.domains_, self._tables = [], []
        for (name, n), frame in zip(sizes.items(), [MEAN, np.eye(4, 2)], strict=False):
            X = rng.normal(size=(n, len(frame)))
            rows = (self._classify if classes else self._regress)(X @ frame, sureness, rng)
            self.domains_.append(bg.Domain(X, rows["observed"]))
            self._tables.append(rows.assign(domain=name))
        return self

    def _regress(self, u, sureness, rng):
        y, law = u[:, 0] + rng.normal(0, 0.5, len(u)), stats.norm(u[:, 0], 0.5 / sureness)
        ends = {"lower": law.ppf(0.05), "upper": law.ppf(0.95)}
        return pd.DataFrame({"observed": y, "predicted": u[:, 0], "pit": law.cdf(y), **ends})

    def _classify(self, u, sureness, rng):
        self.classes_, logits = LABELS, 2 * np.c_[u, -u.sum(axis=1)]
        codes = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
        table = pd.DataFrame(special.softmax(sureness * logits, axis=1)).add_prefix("probability_")
        return table.assign(observed=LABELS[codes], predicted=LABELS[logits.argmax(axis=1)])

    def leave_one_out(self):
        return pd.concat(self._tables, ignore_index=True)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.texts = set(), [], []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for name, value in attrs if name.endswith(("href", "src"))]

    def handle_data(self, data):
        self.texts.append(data.strip())


def said(fit, key="sentences"):
    return " ".join(fit.findings()[key])


def test_findings_are_plain_data_that_name_the_features():
    findings = StandIn().fit().findings()
    assert json.loads(json.dumps(findings, allow_nan=False)) == findings
    assert findings["found"] and findings["headline"] == "2 directions were found."
    assert "<b> (+0.80) and $x$ (+0.60)" in findings["sentences"][1]
    assert findings["distrust"] == [] and findings["notes"][0] == "The scale is taken as known."
    assert "not its axes" in findings["notes"][1]


def test_the_scores_are_those_of_the_left_out_rows():
    fit = StandIn().fit()
    y, score = fit.leave_one_out()["observed"], fit.findings()["leave_one_out"]["source"]
    constant = np.mean([abs(y[i] - y.drop(i).mean()) for i in y.index])
    assert score["constant_mae"] == pytest.approx(constant)
    assert score["mae"] == pytest.approx(0.5 * np.sqrt(2 / np.pi), abs=0.05)
    assert score["coverage"] == pytest.approx(0.9, abs=0.05)


def test_noise_is_reported_as_no_direction_everywhere(tmp_path):
    fit = StandIn(1).fit(gain=-1.0)
    page = fit.report(tmp_path / "report.html").read_text("utf-8")
    for text in [repr(fit.summary()), fit.findings()["headline"], fit._repr_html_(), page]:
        assert "No direction was found" in text
        assert not re.search("(well|roughly) determined", text)
    assert not fit.findings()["found"]


def test_the_choice_of_no_direction_holds_for_a_model_without_evidence():
    fit = StandIn(1).fit(gain=-1.0)
    fit.dimensions_ = bg.compare_evidence({1: fit}, null=0)
    fit.idata_["evidence"].attrs["refusal"] = "A penalty counts the data twice."
    assert not fit.findings()["found"] and "No direction was found" in repr(fit.summary())


def test_rough_leave_one_out_figures_are_flagged():
    fit = StandIn().fit()
    for share, flagged in [(0.05, False), (0.5, True)]:
        fit._tables[0]["pareto_k"] = np.where(np.arange(300) < 300 * share, 0.9, 0.1)
        assert ("may flatter" in said(fit, "distrust")) == flagged


def test_many_directions_are_counted_rather_than_listed():
    fit = StandIn().fit()
    fit.idata_ = example_result(np.eye(20, 6), [0.01] * 5 + [1e6], features=None)
    assert "Direction 4" not in said(fit)
    assert "other directions, 2 are well determined and 1 is undetermined." in said(fit)


def test_without_an_evidence_the_predictions_must_vouch_for_a_direction():
    fit = StandIn().fit()
    del fit.idata_["evidence"]
    assert said(fit, "distrust") == ""
    fit._tables[0]["predicted"] *= 0.001
    assert "may be noise" in said(fit, "distrust")


def test_an_undetermined_target_is_flagged_without_an_evidence():
    fit = StandIn(1).fit(target=True)
    del fit.idata_["evidence"]
    free = example_result(np.zeros((4, 1)), features=None)["posterior/eta"]
    fit.idata_["posterior/gamma"].values[:] = free.values
    assert "one direction in the source and none in the target" in fit.findings()["headline"]
    assert "target's subspace is undetermined" in said(fit, "distrust")


def test_a_verdict_that_the_seed_could_turn_is_flagged():
    assert "another seed" in said(StandIn().fit(gain=1.2), "distrust")


def test_an_undetermined_direction_is_not_counted_or_interpreted():
    fit = StandIn().fit(spread=(0.02, 1e6))
    assert fit.findings()["headline"] == "Of 2 directions fitted, the data determine 1."
    assert "Direction 2 is undetermined. The scores correlate" in said(fit)
    assert "do not interpret" in said(fit, "distrust")


@pytest.mark.parametrize("classes", [False, True])
def test_overconfident_predictions_are_flagged(classes):
    assert said(StandIn().fit(classes=classes), "distrust") == ""
    assert "too sure" in said(StandIn().fit(classes=classes, sureness=5.0), "distrust")


def test_useless_predictions_are_flagged():
    fit = StandIn().fit()
    fit._tables[0]["predicted"] *= -1
    assert "no better than a constant" in said(fit, "distrust")


@pytest.mark.parametrize(
    ("gain", "error", "words"),
    [
        (9.0, 4.0, "source helped: it raises the target's leave-one-out log score by 9.00"),
        (7.0, 4.0, "did not clearly help"),
        (0.0, 0.0, "did not help"),
        (np.nan, np.nan, "was not measured"),
    ],
)
def test_only_a_clear_gain_is_called_help_however_sure_the_tie(gain, error, words):
    fit, helped = StandIn().fit(target=True), gain > 2 * error
    fit.transfer_ = SimpleNamespace(probability=0.999, strength=np.float32(0.5), helped=True)
    table = pd.DataFrame({"gain": gain, "gain_se": error, "helped": helped}, ["source", "target"])
    fit._levels_found = lambda: Levels(table)
    assert words in said(fit) and "tied is over 99%" in said(fit)
    assert ("helped" in said(fit)) == helped
    assert json.loads(json.dumps(fit.findings()))["transfer"]["helped"] == helped


def test_intervals_that_fail_in_one_part_of_the_range_are_named():
    fit = StandIn().fit()
    table = fit._tables[0]
    factor = np.where(table["predicted"] > table["predicted"].quantile(2 / 3), 0.6, 3.0)
    for end in ("lower", "upper"):
        table[end] = table["predicted"] + factor * (table[end] - table["predicted"])
    assert re.search(r"hold overall, but only \d+% .* highest third", said(fit, "distrust"))


def test_the_choice_of_dimension_names_its_rivals():
    fit = StandIn().fit()
    others = {1: example_result(log_evidence=30 - np.log(3)), 2: fit}
    fit.dimensions_ = bg.compare_evidence(others, null=0)
    assert "from 0 to 2, and has posterior probability 75%, against 25% for 1." in said(fit)
    assert [row["d"] for row in fit.findings()["dimensions"]] == [0, 1, 2]


def test_the_summary_is_of_the_domain_asked_for():
    fit = StandIn().fit(target=True)
    assert list(fit.summary().index) == NAMES and len(fit.summary(domain="target")) == 4
    with pytest.raises(ValueError, match="domains are"):
        StandIn().fit().summary(domain="target")


def test_the_page_is_self_contained_and_names_stay_text(tmp_path):
    fit, windows = StandIn().fit(classes=True, target=True), plt.get_fignums()
    extra = pd.DataFrame({"<s>": [1.5, np.nan]}, index=pd.Index(["<q>", "b"], name="<var>"))
    path = fit.report(str(tmp_path / "r.html"), title="<script>", tables={"<kbd>": extra})
    html = path.read_text("utf-8")
    page = Page(html)
    assert not page.tags & {"b", "i", "u", "s", "q", "em", "var", "kbd", "script", "link"}
    assert {"<s>", "<q>", "<var>", "<kbd>", "<script>", "'<em>'", "1.50"} <= set(page.texts)
    assert all(link.startswith(("#", "data:")) for link in page.links)
    figures = html[html.index('id="figures"') : html.index('id="tables"')]
    assert {*NAMES, *LABELS} <= set(Page(figures).texts)
    assert html.index("2 directions were found") < html.index("<svg")
    assert "no direction" not in html.lower()
    assert plt.get_fignums() == windows and list(tmp_path.iterdir()) == [path]


def test_a_failed_write_leaves_the_old_report(tmp_path, monkeypatch):
    path = tmp_path / "report.html"
    path.write_text("old")

    def fill_the_disk(descriptor):
        raise OSError("No space left on device")

    monkeypatch.setattr("bayesgrass.plots.report.report_html", lambda *arguments: "new")
    monkeypatch.setattr("os.fsync", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        StandIn().fit().report(path)
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]


def test_bad_arguments_are_named(tmp_path):
    fit = StandIn().fit()
    with pytest.raises(FileNotFoundError, match="missing does not exist"):
        fit.report(tmp_path / "missing" / "report.html")
    with pytest.raises(IsADirectoryError, match="name a file"):
        fit.report(tmp_path)
    with pytest.raises(TypeError, match="dict of DataFrames"):
        fit.report(tmp_path / "report.html", tables=pd.DataFrame({"a": [1]}))
    for method in [StandIn().summary, StandIn().findings]:
        with pytest.raises(NotFittedError):
            method()


def test_the_notebook_display_before_and_after_fitting():
    assert "sk-" in StandIn()._repr_mimebundle_()["text/html"]
    fit = StandIn().fit()
    page = Page(fit._repr_mimebundle_()["text/html"])
    assert {"2 directions were found.", *NAMES} <= set(page.texts)
    assert not page.tags & {"b", "i", "em"}
    with config_context(display="text"):
        assert list(fit._repr_mimebundle_()) == ["text/plain"]
