"""The inner loops, compiled by Numba and cached on disk."""
