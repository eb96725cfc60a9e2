"""Reading a result: summaries of draws of subspaces, their convergence, and evidences.

Every function takes a DataTree, from `sample_smc` or ``pm.sample``, or a fitted estimator.
Nothing here depends on the basis in which a draw happens to be stored.
"""

from .convergence import invariants
from .evidence import compare_evidence, log_evidence
from .regions import credible_radius, in_credible_region, mean_subspace, posterior_angles
from .tables import aligned_loadings, direction_summary, summary

__all__ = [
    "aligned_loadings",
    "compare_evidence",
    "credible_radius",
    "direction_summary",
    "in_credible_region",
    "invariants",
    "log_evidence",
    "mean_subspace",
    "posterior_angles",
    "summary",
]
