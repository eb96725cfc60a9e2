"""Checked rows, slices of a response, class moments and simulation designs."""

from .domain import Domain, match_domains

__all__ = ["Domain", "match_domains"]
