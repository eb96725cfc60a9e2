"""Laws of a response given the link's values. They need NumPy alone."""

from .base import Family, Law
from .classes import Classes
from .count import Count
from .normal import Normal
from .ordered import Ordered
from .positive import Positive
from .student import Student

FAMILIES: dict[str, type[Family]] = {
    family.name: family for family in (Normal, Student, Positive, Count, Classes, Ordered)
}

__all__ = [
    "FAMILIES",
    "Classes",
    "Count",
    "Family",
    "Law",
    "Normal",
    "Ordered",
    "Positive",
    "Student",
]
