"""Every call that a released program could make is still accepted.

`released_signatures.json` is `signatures()` at commit 46eabda. Add to it at a release, and never
take from it.
"""

import inspect
import json
from functools import reduce
from pathlib import Path

import pytest

import bayesgrass as bg

RELEASED = Path(__file__).with_name("released_signatures.json")
# Defaults that now leave the choice to the data.
NOW_AUTO = {("MCADRegressor", "sandwich"), ("MCADRegressor", "prior"), ("MCADClassifier", "prior")}
# "constant" means what None did, and None is still taken.
RENAMED = {("conditional_likelihood", "spread")}


def parameters(function):
    """The name, kind and default of each. None for an attribute that cannot be called."""
    if not callable(function):
        return None
    return [
        [one.name, one.kind.name, None if one.default is one.empty else repr(one.default)]
        for one in inspect.signature(function).parameters.values()
    ]


def signatures():
    found = {}
    for name in [*bg.__all__, *(f"geometry.{one}" for one in bg.geometry.__all__)]:
        thing = named(name)
        if not inspect.ismodule(thing) and thing is not bg.BayesgrassWarning:
            found[name] = parameters(thing)
        for owner in thing.__mro__ if inspect.isclass(thing) else []:
            if owner.__module__.startswith("bayesgrass"):
                public = [key for key in vars(owner) if not key.startswith(("_", "set_"))]
                found |= {f"{name}.{key}": parameters(member(thing, key)) for key in public}
    return found


def member(owner, key):
    try:
        return getattr(owner, key)
    except AttributeError:  # a method that only some instances offer
        return inspect.getattr_static(owner, key)


def named(name):
    return reduce(member, name.split("."), bg)


def breaks(name, old, new):
    positional = [one for one in old if one[1].startswith("POSITIONAL")]
    if [one[:2] for one in new[: len(positional)]] != [one[:2] for one in positional]:
        yield "the positional arguments moved"
    now = {key: (kind, default) for key, kind, default in new}
    for key, kind, default in old:
        if key not in now:
            yield f"{key} is gone"
        elif default not in (None, now[key][1]) and (name, key) not in NOW_AUTO | RENAMED:
            yield f"the default of {key} changed"
        elif now[key][0] not in (kind, "POSITIONAL_OR_KEYWORD"):
            yield f"{key} is passed in another way"
    for key in now.keys() - {one[0] for one in old}:
        if now[key][1] is None and not now[key][0].startswith("VAR"):
            yield f"{key} is new and required"


def test_released_calls_still_work():
    for name, old in json.loads(RELEASED.read_text(encoding="utf-8")).items():
        new = parameters(named(name))
        assert old is None or not list(breaks(name, old, new)), name


@pytest.mark.parametrize(
    "changed",
    [
        lambda b, a=1, *, c=2: None,
        lambda a, b=1: None,
        lambda a, b=3, *, c=2: None,
        lambda a, b=1, *, c=2, d: None,
    ],
)
def test_each_kind_of_break_is_caught(changed):
    old = parameters(lambda a, b=1, *, c=2: None)
    assert list(breaks("f", old, parameters(changed)))
