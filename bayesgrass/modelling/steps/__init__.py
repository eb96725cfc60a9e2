"""Steps outside the model, before or after sampling. Each leaves a row in ``fit.choices_``."""
