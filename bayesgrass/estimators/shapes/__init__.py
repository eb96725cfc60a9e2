"""Transformers for observations that are themselves subspaces: shapes and image sets."""

from .appearance import AppearanceFrames
from .coordinates import FrameDistances, TangentCoordinates
from .landmarks import LandmarkFrames

__all__ = ["AppearanceFrames", "FrameDistances", "LandmarkFrames", "TangentCoordinates"]
