"""Figures and the HTML report. Every plot takes ``ax`` and returns its figure."""

from .angles import plot_angles
from .calibration import plot_calibration
from .deformation import plot_deformation
from .dimensions import plot_dimensions
from .domains import plot_domains
from .effects import plot_effects
from .features import plot_importance, plot_loadings
from .link import plot_link
from .path import plot_path
from .projection import plot_projection
from .tempering import plot_tempering

__all__ = [
    "plot_angles",
    "plot_calibration",
    "plot_deformation",
    "plot_dimensions",
    "plot_domains",
    "plot_effects",
    "plot_importance",
    "plot_link",
    "plot_loadings",
    "plot_path",
    "plot_projection",
    "plot_tempering",
]
