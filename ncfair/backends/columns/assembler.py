"""Collects instructions, and shares equal ones."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ncfair.backends.columns.constants import float_bits
from ncfair.backends.columns.instructions import EVERYBODY, NOBODY, Do
from ncfair.backends.columns.routine import MASK, SHORT, Routine, assemble
from ncfair.ir.types import INT_MAX, INT_MIN
from ncfair.jit.widths import SHORT_MAX, SHORT_MIN


def invert(mask: int) -> int:
    return mask ^ 1


def is_short(constant: int) -> bool:
    return SHORT_MIN < constant < SHORT_MAX


class Assembler:
    """Masks and registers are even numbers here, and get their places in the end."""

    def __init__(self) -> None:
        self._instructions: list[tuple[int, ...]] = []
        self._widths = [MASK]
        self._tests: dict[tuple[int, ...], int] = {}
        self._shorts: dict[int, int] = {}  # by register, its values clamped
        self._selected: dict[int, int] = {}  # the shorts that nothing was clamped for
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
            mask = self._tests[key] = self.compute(do, *operands, width=MASK)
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
            return self._against(register, low, Do.EXACTLY, Do.SHORT_EXACTLY)
        below = self._at_most(register, low - 1) if low > INT_MIN else NOBODY
        within = self._at_most(register, high) if high < INT_MAX else EVERYBODY
        return self.both(invert(below), within)

    def _at_most(self, register: int, constant: int) -> int:
        return self._against(register, constant, Do.AT_MOST, Do.SHORT_AT_MOST)

    def _against(self, register: int, constant: int, of_int: Do, of_short: Do) -> int:
        if is_short(constant) and register in self._shorts:
            return self.test(of_short, self._shorts[register], constant)
        return self.test(of_int, register, constant)

    def select(self, branches: Sequence[int], constants: Sequence[int]) -> int:
        """A register with each constant on the rows of its branch, and the first elsewhere."""
        short = all(map(is_short, constants))
        target = self.new(SHORT if short else 1)
        for rows, constant in zip([EVERYBODY, *branches[1:]], constants, strict=False):
            self.emit(Do.FILL_SHORT if short else Do.FILL, target, rows, constant)
        if not short:
            return target
        register = self.compute(Do.LENGTHEN, target)
        self._shorts[register] = self._selected[register] = target
        return register

    def real_between(self, register: int, low: float, high: float) -> int:
        bounds = self.constants(map(float_bits, (low, high)))
        return self.compute(Do.REAL_BETWEEN, register, bounds, width=MASK)

    def look_up(self, register: int, table: Sequence[int]) -> int:
        return self.compute(Do.LOOK_UP, register, self.constants(table), len(table))

    def load(self, slot: int, codes: int) -> int:
        """The column is read as a short too. Whichever form goes unused is left out in the end."""
        register = self.compute(Do.LOAD, slot, codes, 8)
        self._shorts[register] = self.compute(Do.LOAD, slot, codes, 2, width=SHORT)
        return register

    def store(self, slot: int, register: int) -> None:
        short = self._selected.get(register)
        self.emit(Do.STORE, slot, *((register, 8) if short is None else (short, 2)))

    def finish(self) -> Routine:
        return assemble(self._instructions, self._widths, self._constants, careful=self.careful)
