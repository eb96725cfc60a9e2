"""Likelihoods and penalties, as terms of a PyMC model."""
