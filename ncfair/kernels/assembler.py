"""Collects instructions, shares equal ones, and fits their values into a small scratch area."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ncfair.ir.types import INT_MAX, INT_MIN
from ncfair.kernels.instructions import (
    EVERYBODY,
    LANES,
    MASK_BYTES,
    MASK_WORDS,
    NOBODY,
    OPERANDS,
    REGISTER_BYTES,
    Do,
)
from ncfair.kernels.jit import KernelByName
from ncfair.kernels.numbers import float_bits

_SOURCES = ("instructions.py", "lanes.py", "reals.py", "machine.py")
_run = KernelByName("ncfair.kernels.machine", "run", [*map(Path(__file__).with_name, _SOURCES)])

# Blocks shrink so that the registers of a rule with very many live values fit in this.
_SCRATCH_BYTES = 1 << 24
_ALIGNMENT = 64

# The positions, in each instruction, of its masks and registers.
_NAMED: dict[int, tuple[int, ...]] = {
    **dict.fromkeys(Do, (1, 2)),
    **dict.fromkeys((Do.LOAD, Do.LOAD_MASK, Do.RECODE), (1,)),
    **dict.fromkeys((Do.STORE, Do.STORE_MASK, Do.STORE_BITS), (2,)),
    **dict.fromkeys((Do.BOTH, Do.LESS, Do.EQUAL, Do.REAL_LESS, Do.REAL_EQUAL), (1, 2, 3)),
    **dict.fromkeys((Do.COPY, Do.YEARS, Do.FLOOR, Do.DOUBT_ORDER), (1, 2, 3)),
    **dict.fromkeys((Do.REAL_ADD, Do.REAL_SUBTRACT, Do.REAL_MULTIPLY), (1, 2, 3)),
    **dict.fromkeys((Do.ADD, Do.SUBTRACT, Do.MULTIPLY, Do.REAL_DIVIDE), (1, 2, 3, 4)),
}


def invert(mask: int) -> int:
    return mask ^ 1


@dataclass(frozen=True)
class Routine:
    """Instructions ready to run, from any number of threads at once."""

    code: NDArray[np.int64]
    constants: NDArray[np.int64]
    masks: int
    registers: int
    careful: bool

    def run(self, arrays: list[NDArray[Any] | None], rows: int) -> NDArray[np.int64]:
        """`arrays` fills the slots. Returns a bit for each row, set if it is left in doubt."""
        slots = [
            (0, 0, 0) if array is None else (array.ctypes.data, array.itemsize, len(array))
            for array in arrays
        ]
        doubts = bits_for(rows)
        fitting = _SCRATCH_BYTES // (self.registers * REGISTER_BYTES)
        words = max(1, min(MASK_WORDS, len(doubts), fitting))
        below = self.masks * MASK_BYTES + _ALIGNMENT
        scratch = np.zeros(below + self.registers * words * REGISTER_BYTES, np.uint8)
        base = (scratch.ctypes.data + below) // _ALIGNMENT * _ALIGNMENT
        constants, table = self.constants.ctypes.data, np.array(slots, np.int64)
        _run(self.code, constants, table, doubts, base, rows, words * LANES, self.careful)
        return doubts


def bits_for(rows: int) -> NDArray[np.int64]:
    return np.empty(-(-rows // LANES), np.int64)


def unpack(bits: NDArray[np.int64], rows: int) -> NDArray[np.bool_] | None:
    """The bits as bools, or None if none is set."""
    if rows % LANES:
        bits[-1] &= (1 << rows % LANES) - 1
    if not bits.any():
        return None
    return np.unpackbits(bits.view(np.uint8), count=rows, bitorder="little").view(bool)


class Assembler:
    """Masks and registers are even numbers here, and get their places in `finish`."""

    def __init__(self) -> None:
        self._instructions: list[tuple[int, ...]] = []
        self._widths = [0]  # in registers; 0 for a mask
        self._tests: dict[tuple[int, ...], int] = {}
        self._constants: list[int] = []
        self.careful = False

    def new(self, width: int = 1) -> int:
        self._widths.append(width)
        return 2 * (len(self._widths) - 1)

    def emit(self, do: Do, *operands: int) -> None:
        self._instructions.append((do, *operands))

    def compute(self, do: Do, *operands: int, width: int = 1) -> int:
        target = self.new(width)
        self._instructions.append((do, target, *operands))
        return target

    def test(self, do: Do, *operands: int) -> int:
        """The mask that an instruction gives, computed once."""
        key = (do, *operands)
        if (mask := self._tests.get(key)) is None:
            mask = self._tests[key] = self.compute(do, *operands, width=0)
        return mask

    def constants(self, words: Iterable[int]) -> int:
        start = len(self._constants)
        self._constants += words
        return start

    def both(self, a: int, b: int) -> int:
        if a > b:
            a, b = b, a
        if a in (EVERYBODY, b):
            return b
        if a in (NOBODY, invert(b)):
            return NOBODY
        return self.test(Do.BOTH, a, b)

    def either(self, a: int, b: int) -> int:
        return invert(self.both(invert(a), invert(b)))

    def between(self, register: int, low: int, high: int) -> int:
        """Bounds are tested one by one, so that `x <= 3` and `x >= 4` are one test."""
        if low > min(high, INT_MAX) or high < INT_MIN:
            return NOBODY
        if low == high:
            return self.test(Do.EXACTLY, register, low)
        below = self.test(Do.AT_MOST, register, low - 1) if low > INT_MIN else NOBODY
        within = self.test(Do.AT_MOST, register, high) if high < INT_MAX else EVERYBODY
        return self.both(invert(below), within)

    def real_between(self, register: int, low: float, high: float) -> int:
        bounds = self.constants(map(float_bits, (low, high)))
        return self.compute(Do.REAL_BETWEEN, register, bounds, width=0)

    def look_up(self, register: int, table: Sequence[int]) -> int:
        return self.compute(Do.LOOK_UP, register, self.constants(table), len(table))

    def finish(self) -> Routine:
        last_use = [0] * len(self._widths)
        for step, instruction in enumerate(self._instructions):
            for position in _NAMED[instruction[0]]:
                last_use[instruction[position] >> 1] = step
        # Mask 0 stays empty, and register 0 is the machine's own.
        places = [0] + [-1] * len(last_use)
        last_use[0] = -1
        masks = registers = 1
        free: dict[int, list[int]] = {width: [] for width in set(self._widths)}
        code: list[int] = []
        for step, instruction in enumerate(self._instructions):
            row = [*instruction, *[0] * (OPERANDS + 1 - len(instruction))]
            done = set()
            for position in _NAMED[row[0]]:
                name = row[position] >> 1
                width = self._widths[name]
                if places[name] < 0:
                    if free[width]:
                        places[name] = free[width].pop()
                    elif width:
                        places[name], registers = registers, registers + width
                    else:
                        places[name], masks = masks, masks + 1
                row[position] = places[name] if width else 2 * places[name] + (row[position] & 1)
                if last_use[name] == step:
                    done.add(name)
            for name in done:
                free[self._widths[name]].append(places[name])
            code += row
        table = np.array(code, np.int64).reshape(-1, OPERANDS + 1)
        return Routine(table, np.array(self._constants, np.int64), masks, registers, self.careful)
