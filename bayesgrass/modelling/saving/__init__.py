"""A fit as one netCDF file. `docs/saved-fits.md` gives the formats."""
