"""Keep the API reference complete, and to bayesgrass's own names."""

import inspect
from operator import attrgetter

from sphinx.util import logging

import bayesgrass as bg

PUBLIC = [name for name in bg.__all__ if name != "geometry"]
PUBLIC += [f"geometry.{name}" for name in bg.geometry.__all__]


def skip_foreign(app, what, name, member, skip, options):
    """Leave out attributes, which a class's docstring lists, and other libraries' methods."""
    function = getattr(member, "fget", None) or getattr(member, "func", None) or member
    is_ours = (getattr(function, "__module__", None) or "").startswith("bayesgrass")
    return None if inspect.isroutine(function) and is_ours else True


def check_complete(app, env):
    for name in PUBLIC:
        if f"bayesgrass.{name}" not in env.domains["py"].objects:
            logging.getLogger(__name__).warning("Add %s to docs/reference/api.rst.", name)
        if not attrgetter(name)(bg).__doc__:
            logging.getLogger(__name__).warning("%s has no docstring.", name)


def setup(app):
    app.connect("autodoc-skip-member", skip_foreign)
    app.connect("env-check-consistency", check_complete)
    return {"parallel_read_safe": True}
