"""The priors, likelihoods and couplings that a `Spec` is made of. Each is a frozen dataclass."""
