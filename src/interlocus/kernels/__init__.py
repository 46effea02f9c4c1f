"""Arrays in, arrays out: packing, counting and screening, compiled by Numba."""
