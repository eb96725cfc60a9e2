"""The hot loops, in numba. Each takes a batch of particles on the first axis.

Sizes are run-time values, so one compilation, cached on disk, serves every data shape. A singular
or non-finite particle gives NaN for that particle and never raises.
"""
