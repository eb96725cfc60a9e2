"""What the estimators that wrap a two-domain estimator share."""

from collections.abc import Callable
from typing import Any

from sklearn.utils.validation import has_fit_parameter

from .inputs import PREFIXES

LAYOUT = [prefix + name for prefix in PREFIXES for name in ("n_features_in_", "feature_names_in_")]


def target_arguments(estimator: Any, X_target: Any, y_target: Any) -> dict[str, Any]:
    """The keywords that give ``estimator.fit`` the target; none if there is no target."""
    if X_target is None:
        if y_target is not None:
            raise ValueError("y_target was given without X_target.")
        return {}
    if not has_fit_parameter(estimator, "X_target"):
        raise TypeError(
            f"{type(estimator).__name__} is for one domain: its fit takes no X_target. Use an "
            "estimator for two, and wrap it in Preprocessed where you would use a Pipeline."
        )
    return {"X_target": X_target} | ({} if y_target is None else {"y_target": y_target})


def domain_argument(method: Callable[..., Any], domain: str | None) -> dict[str, str]:
    """The keyword that names the domain, for a bound method of an estimator that has two."""
    if has_fit_parameter(method.__self__, "X_target"):  # type: ignore[attr-defined]
        return {} if domain is None else {"domain": domain}
    if domain not in (None, "source"):
        raise ValueError(f"This fit has only domain='source'; got {domain!r}.")
    return {}


def copy_attributes(wrapper: Any, inner: Any, names: list[str]) -> None:
    """Give the wrapper those of ``names`` that ``inner`` has, and drop the others."""
    for name in names:
        vars(wrapper).pop(name, None)
        if hasattr(inner, name):
            setattr(wrapper, name, getattr(inner, name))
