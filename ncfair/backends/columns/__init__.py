"""The IR run over columns, with numba."""
