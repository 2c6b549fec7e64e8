"""Exact constants as the floats that the machine needs."""

from __future__ import annotations

import math
import struct
import sys
from fractions import Fraction

from ncfair.backends.columns.instructions import MADE, ROUNDING, TINY, WHOLE
from ncfair.ir.types import Number, exact

_LARGEST = exact(sys.float_info.max)


def float_bits(number: float) -> int:
    return int.from_bytes(struct.pack("<d", number), "little", signed=True)


def is_cell(number: Number) -> bool:
    """Whether some float cell means exactly this."""
    return -_LARGEST <= number <= _LARGEST and exact(float(number)) == number


def lowest_cell(bound: Number | None, *, strictly: bool = False) -> float:
    """The least float that means at least the bound. Shortest decimals rise with their floats."""
    if bound is None or bound < -_LARGEST:
        return -sys.float_info.max
    if bound > _LARGEST:
        return math.inf
    meant = exact(nearest := float(bound))
    enough = meant > bound if strictly else meant >= bound
    return nearest if enough else math.nextafter(nearest, math.inf)


def highest_cell(bound: Number | None, *, strictly: bool = False) -> float:
    return -lowest_cell(None if bound is None else -bound, strictly=strictly)


def computed_form(number: Fraction, origin: int) -> tuple[float, float, float, float]:
    """The four registers of a computed real."""
    if abs(number) > _LARGEST:
        return math.inf, math.inf, origin, MADE
    value = float(number)
    error = abs(value) * ROUNDING + TINY
    if abs(number.numerator) < WHOLE and number.denominator < WHOLE:
        return value, error * (number.denominator > 1), number.numerator, number.denominator
    return value, error, origin, MADE
