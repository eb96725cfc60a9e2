"""Likelihoods and penalties, as terms of a PyMC model."""

from .penalties import covariance_penalty, mean_penalty

__all__ = ["covariance_penalty", "mean_penalty"]
