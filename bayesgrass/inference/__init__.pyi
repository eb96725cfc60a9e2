from .mode import find_map as find_map
from .pointwise import compute_log_likelihood as compute_log_likelihood
from .smc import sample_smc as sample_smc
