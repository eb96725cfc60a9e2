from .conditional import conditional_likelihood as conditional_likelihood
from .inverse import lad_likelihood as lad_likelihood
from .inverse import rld_likelihood as rld_likelihood
from .penalties import covariance_penalty as covariance_penalty
from .penalties import mean_penalty as mean_penalty
