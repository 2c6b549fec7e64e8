"""The widths of lanes, for code that must not import numba."""

from __future__ import annotations

LANES = 64  # rows in one word of a mask
MASK_WORDS = 16  # masks are combined, and so have room for, this many words at a time
SHORT_MIN, SHORT_MAX = -(2**15), 2**15 - 1
