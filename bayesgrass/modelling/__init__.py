"""A model from parts, its predictive law, choosing among models, and saving one.

    table ──ColumnMap──▶ Design ──┐
    arguments ──▶ candidate Specs ┴─▶ select ──▶ Posterior ──▶ predictions, findings, saved file

PyMC is imported only inside the functions that build or sample a model, so a saved fit predicts
and reports without it.
"""
