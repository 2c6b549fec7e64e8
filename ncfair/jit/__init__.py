"""Compiling and caching numba kernels."""
