"""``bayesgrass fit``: read, say what was read, sample, write, and print the findings."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

import bayesgrass as bg

from ..words import counted, quoted, some
from .folders import DIRECTIONS, FIT_FILES, POSTERIOR, REPORT, check_folder, writing
from .formats import Source
from .inputs import Choices, Inputs, Sample, read_inputs
from .spreadsheets import as_csv
from .terminal import in_flags, library, say, say_json, say_list, say_table

SHOWN_CLASSES = 8


def run(
    data: Source,
    target: Source | None,
    choices: Choices,
    settings: Mapping[str, Any],
    out: Path,
    *,
    overwrite: bool,
    as_json: bool,
) -> None:
    """Fit the files, with these settings of the estimator."""
    check_folder(out, FIT_FILES, overwrite)
    inputs = read_inputs(data, target, choices)
    reading = _reading(inputs)
    if not as_json:
        for sentence in reading:
            say(sentence)
        say_list("In reading the data", inputs.notes)

    with library() as warned:
        estimator = bg.MCADRegressor if inputs.task == "regression" else bg.MCADClassifier
        # The components of shape share a unit, and the small ones are mostly noise.
        usual: dict[str, Any] = {"standardize": "shapes" not in inputs.kept}
        usual |= {"covariates": inputs.covariates or None}
        fit = estimator(**usual | dict(settings)).fit(**inputs.arguments())
        fit._extras |= inputs.kept
        findings = fit.findings()
        with writing(out, overwrite) as draft:
            title = f"{inputs.samples[0].y.name} in {data.path.name}"
            read = pd.DataFrame({"What was read": reading + inputs.notes})
            write_fit(fit, draft, title, {"The data": read.set_axis(read.index + 1)})
    add_warnings(findings, warned)

    if as_json:
        files = {name.partition(".")[0]: str(out / name) for name in FIT_FILES}
        say_json({"task": inputs.task, **findings, "input": _input_data(inputs), "files": files})
    else:
        say_findings(findings)
        say()
        say(f"Wrote {out / REPORT}, with {POSTERIOR} and {DIRECTIONS} beside it.")


def write_fit(fit: Any, folder: Path, title: str, tables: Mapping[str, pd.DataFrame]) -> None:
    """Write the three files of a fit."""
    fit.save(folder / POSTERIOR)
    fit.report(folder / REPORT, title=title, tables=tables)
    (folder / DIRECTIONS).write_bytes(as_csv(directions(fit)))


def directions(fit: Any) -> pd.DataFrame:
    """A row for each feature in each direction of each frame."""
    frames = dict(zip(("source", "target"), fit.frame_names_, strict=False))
    if fit._posterior.design.is_open:
        frames = {"all": fit.frame_names_[0]}
    elif len(set(frames.values())) < len(frames):
        frames = {"both": frames["source"]}
    parts = []
    for domain, name in frames.items():
        table = bg.aligned_loadings(fit, name).rename_axis(["direction", "feature"])
        raw = bg.aligned_loadings(fit, name, units="original")["loading"]
        table.insert(3, "loading_per_unit", raw.to_numpy())
        table = table.reset_index()
        table.insert(0, "domain", domain)
        parts.append(table)
    return pd.concat(parts, ignore_index=True)


def add_warnings(findings: dict[str, Any], warned: list[str]) -> None:
    """Add to the reasons for caution any warning that the findings do not already give."""
    known = {findings["headline"], *findings["distrust"], *findings["notes"]}
    findings["distrust"] += [text for text in warned if text not in known]


def say_findings(findings: Mapping[str, Any]) -> None:
    """Print the verdict, the doubts, the directions and the sampler's diagnostics."""
    say()
    say(findings["headline"])
    for sentence in findings["sentences"]:
        say(sentence, indent="  - ")
    say_list("Take care", map(in_flags, findings["distrust"]))
    for frame in findings["frames"] if findings["found"] else ():
        owner = f"The {frame['domain']}'s features" if frame["domain"] else "Features"
        shown, count = len(frame["leading_features"]), frame["n_features"]
        part = f" (the leading {shown} of {count:,})" if shown < count else ""
        say_table(f"{owner}{part}, with {findings['prob']:.0%} intervals", _feature_table(frame))
    say_list("Diagnostics", map(_diagnostics, findings["frames"]))
    say_list("Notes", map(in_flags, findings["notes"]))


def _feature_table(frame: Mapping[str, Any]) -> pd.DataFrame:
    features = pd.DataFrame(frame["leading_features"]).set_index("feature")

    def cells(column: str, form: str) -> list[str]:
        rows = features[[column, f"{column}_low", f"{column}_high"]].to_numpy()
        return [f"{mean:{form}} ({low:{form}}, {high:{form}})" for mean, low, high in rows]

    # Three directions fill a terminal's width. The rest are in the files.
    shown = [one["direction"] for one in frame["directions"] if one["status"] != "undetermined"]
    loadings = {f"direction {k}": cells(f"loading_{k}", "+.2f") for k in shown[:3]}
    return pd.DataFrame({"importance": cells("importance", ".2f"), **loadings}, features.index)


def _diagnostics(frame: Mapping[str, Any]) -> str:
    owner = f"The {frame['domain']}'s subspace" if frame["domain"] else "The subspace"
    r_hat = "unknown" if frame["r_hat"] is None else f"{frame['r_hat']:.3f}"
    ess = "unknown" if frame["ess"] is None else f"{frame['ess']:,.0f}"
    return f"{owner} has R-hat {r_hat} and an effective sample size of {ess}."


def _reading(inputs: Inputs) -> list[str]:
    """Sentences on the files and the task."""
    roles = ["Data"] if len(inputs.samples) == 1 else ["Source", "Target"]
    found = [f"{role}: {_size(one)}" for role, one in zip(roles, inputs.samples, strict=True)]
    source = inputs.samples[0]
    task = f"Task: {inputs.task} of {quoted(source.y.name)}, {inputs.reason}."
    if inputs.doubtful:
        other = "classification" if inputs.task == "regression" else "regression"
        task += f" If that is wrong, pass --task {other}."
    found.append(task)
    if inputs.task == "classification":
        counts = list(source.y.value_counts().sort_index().items())
        rest = f" and {len(counts) - SHOWN_CLASSES} more" * (len(counts) > SHOWN_CLASSES)
        shown = [f"{some([label])} ({count:,})" for label, count in counts[:SHOWN_CLASSES]]
        found.append(f"Classes: {', '.join(shown)}{rest}.")
    return found


def _size(sample: Sample) -> str:
    unlabelled = int(sample.y.isna().sum())
    rest = f" ({unlabelled:,} with no response, taken as unlabelled)" if unlabelled else ""
    rows, features = counted(len(sample.X), "row"), counted(sample.X.shape[1], "feature")
    return f"{sample.file}, {rows}{rest} and {features}."


def _input_data(inputs: Inputs) -> dict[str, Any]:
    described = {
        role: {
            "file": sample.file,
            "rows": len(sample.X),
            "labelled": int(sample.y.notna().sum()),
            "features": list(sample.X.columns),
        }
        for role, sample in zip(("source", "target"), inputs.samples, strict=False)
    }
    return {"response": inputs.samples[0].y.name, "target": None, "notes": inputs.notes} | described
