"""Write docs/api.md from the docstrings. Run it with `make api`."""

import inspect
import re
import textwrap
from collections.abc import Iterator
from operator import attrgetter
from pathlib import Path
from typing import Any

import bayesgrass as bg

PAGE = Path(__file__).with_name("api.md")
GROUPS = {
    "Geometry": " ".join(f"geometry.{name}" for name in bg.geometry.__all__),
    "Data and priors": "Domain Uniform Procrustean WrappedNormal CoefficientPrior",
    "Likelihoods and penalties": """lad_likelihood rld_likelihood conditional_likelihood
        mean_penalty covariance_penalty projected_logdet""",
    "Inference": "sample_smc find_map compute_log_likelihood",
    "Reading a result": """summary direction_summary aligned_loadings mean_subspace credible_radius
        in_credible_region posterior_angles invariants log_evidence compare_evidence""",
    "Plots": """plot_importance plot_loadings plot_projection plot_angles plot_dimensions
        plot_tempering plot_calibration plot_path plot_deformation""",
    "Bayesian estimators": "MCADRegressor MCADClassifier load",
    "Point estimates of directions": "SIR LAD RLD",
    "Adaptation": """CDE IntermediateSubspaces GeodesicFlowKernel InvariantSubspacePath
        AdaptedClassifier AdaptedRegressor Preprocessed TargetSearchCV""",
    "Shapes and image sets": """LandmarkFrames AppearanceFrames TangentCoordinates FrameDistances
        EDERegressor EDEClassifier EDEwPRegressor EDEwPClassifier""",
    "Warnings": "BayesgrassWarning",
}
OPENING = """# API reference

Every public name, after `import bayesgrass as bg`. `make api` writes this page from the docstrings.

The examples use the names without `bg.`, with NumPy as `np`, pandas as `pd` and PyMC as `pm`.
Methods that come unchanged from scikit-learn or PyMC are left out."""
LISTED_SECTIONS = {"Parameters", "Attributes", "Returns", "Raises", "Warns"}


def signature(name: str, function: Any) -> str:
    """The call, without annotations: the docstrings say more than they do."""
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name not in ("self", "cls")
    ]
    call = f"{name}{inspect.Signature(parameters)}"
    return textwrap.fill(call, 96, subsequent_indent="    ", break_on_hyphens=False)


def prose(text: str) -> str:
    """Escape what Markdown would take for markup, outside code spans and indented blocks."""
    pieces = re.split(r"(``.+?``|`[^`]+`|^    .*$)", text, flags=re.MULTILINE)
    pieces[::2] = [re.sub(r"[*~]|<(?=\w)", r"\\\g<0>", piece) for piece in pieces[::2]]
    return "".join(pieces)


def entries(section: str) -> Iterator[str]:
    """A list item for each ``name : type`` line and the indented text under it."""
    for entry in re.split(r"\n(?=\S)", section):
        head, _, body = entry.partition("\n")
        name, _, kind = head.partition(" : ")
        head = f"`{name}` ({prose(kind)})" if kind else f"`{name}`"
        body = textwrap.indent(prose(textwrap.dedent(body).strip()), "  ")
        if body.startswith("  - "):
            yield f"- {head}\n{body}"
        else:
            yield f"- {head}: {body.lstrip()}" if body else f"- {head}"


def markdown(docstring: str) -> Iterator[str]:
    """The paragraphs of a NumPy-style docstring."""
    opening, *sections = re.split(r"^(\w[\w ]*)\n-{3,}\n", docstring, flags=re.MULTILINE)
    yield prose(opening.strip())
    for title, section in zip(sections[::2], map(str.strip, sections[1::2]), strict=True):
        yield f"**{title}**"
        if title in LISTED_SECTIONS:
            yield "\n".join(entries(section))
        else:
            yield f"```pycon\n{section}\n```" if title == "Examples" else prose(section)


def is_ours(thing: Any) -> bool:
    return (getattr(thing, "__module__", None) or "").startswith("bayesgrass")


def members(cls: type) -> Iterator[tuple[str, Any, bool]]:
    """Our public methods and properties: the name, the function, and whether it is called."""
    for name in sorted(name for name in dir(cls) if not name.startswith("_")):
        member = inspect.getattr_static(cls, name)
        getter = getattr(member, "fget", None) or getattr(member, "func", None)
        function = getter or getattr(cls, name)
        if inspect.isroutine(function) and is_ours(function) and own_docstring(cls, name):
            yield name, function, getter is None


def own_docstring(cls: type, name: str) -> str:
    """A member's docstring, inherited from our own classes only."""
    owners = (owner for owner in cls.__mro__ if is_ours(owner) and name in vars(owner))
    docstrings = (getattr(owner, name).__doc__ for owner in owners)
    return inspect.cleandoc(next(filter(None, docstrings), ""))


def anchor(name: str) -> str:
    return name.lower().replace(".", "")


def describe(name: str, shown: dict[str, str]) -> Iterator[str]:
    """The paragraphs on one public name. `shown` says under which class a member's text stands."""
    thing = attrgetter(name)(bg)
    yield f"### {name}"
    if not inspect.isclass(thing):
        yield f"```python\n{signature(f'bg.{name}', thing)}\n```"
    elif hasattr(thing, "dist"):
        variable = signature(f"bg.{name}", thing.dist).replace("(", "(name, ", 1)
        yield f"```python\n{variable}\n{signature(f'bg.{name}.dist', thing.dist)}\n```"
    elif is_ours(thing.__init__):
        yield f"```python\n{signature(f'bg.{name}', thing.__init__)}\n```"
    yield from markdown(inspect.cleandoc(thing.__doc__))
    if not inspect.isclass(thing) or hasattr(thing, "dist"):
        return
    repeated: dict[str, list[str]] = {}
    for member, function, called in members(thing):
        call = f"```python\n{signature(member, function)}\n```"
        text = "\n\n".join([*[call] * called, *markdown(own_docstring(thing, member))])
        first = shown.setdefault(member + text, name)
        if first == name:
            yield f"#### {name}.{member}\n\n{text}"
        else:
            repeated.setdefault(first, []).append(member)
    for first, names in repeated.items():
        links = ", ".join(f"[`{member}`](#{anchor(first + member)})" for member in names)
        yield f"As in `{first}`: {links}."


def page() -> str:
    rows, paragraphs = ["| Group | Names |", "|---|---|"], []
    shown: dict[str, str] = {}
    for group, names in GROUPS.items():
        links = ", ".join(f"[`{name}`](#{anchor(name)})" for name in names.split())
        rows.append(f"| {group} | {links} |")
        paragraphs.append(f"## {group}")
        for name in names.split():
            paragraphs.extend(describe(name, shown))
    return "\n\n".join([OPENING, "\n".join(rows), *paragraphs]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
