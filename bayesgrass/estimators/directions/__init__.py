"""Point estimates of the directions that carry a response."""

from .lad import LAD
from .rld import RLD
from .sir import SIR

__all__ = ["LAD", "RLD", "SIR"]
