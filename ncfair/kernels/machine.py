"""The one kernel that runs every rule: it steps through instructions for a block of rows at a time.

Registers and masks lie in one scratch area. Masks grow downward from `base`, and registers upward.
"""

from __future__ import annotations

from typing import Any

from numpy.typing import NDArray

from ncfair.kernels import reals
from ncfair.kernels.instructions import (
    ADDRESS,
    ITEM_BYTES,
    LANES,
    LENGTH,
    MASK_BYTES,
    REAL_REGISTERS,
    REGISTER_BYTES,
    Do,
)
from ncfair.kernels.jit import kernel
from ncfair.kernels.lanes import (
    bools_at,
    copy_bytes,
    int8s_at,
    int16s_at,
    int32s_at,
    ints_at,
    mask_at,
    put,
    real_at,
    reals_at,
    size,
    to_bools,
    to_int8s,
    to_int16s,
    to_int32s,
    to_reals,
    where,
    word_at,
)

_SAFE_PRODUCT = 9.2e18
_SHORT_TABLE = 8


@kernel
def _mask(base: int, operand: int) -> int:
    return base - MASK_BYTES * (1 + (operand >> 1))


@kernel
def _word(base: int, operand: int, word: int) -> int:
    bits: int = word_at(_mask(base, operand) + 8 * word)
    return bits ^ -(operand & 1)


@kernel
def _load(target: int, source: int, item: int, rows: int, spare: int) -> None:
    for row in range(0, rows, LANES):
        at = source + row * item
        if rows - row < LANES:
            copy_bytes(spare, at, (rows - row) * item)
            at = spare
        if item == 8:
            put(target + 8 * row, ints_at(at))
        elif item == 1:
            put(target + 8 * row, int8s_at(at))
        elif item == 2:
            put(target + 8 * row, int16s_at(at))
        else:
            put(target + 8 * row, int32s_at(at))


@kernel
def _store(target: int, source: int, item: int, rows: int, spare: int) -> None:
    for row in range(0, rows, LANES):
        at = spare if rows - row < LANES else target + row * item
        values = ints_at(source + 8 * row)
        if item == 8:
            put(at, values)
        elif item == 1:
            put(at, to_int8s(values))
        elif item == 2:
            put(at, to_int16s(values))
        else:
            put(at, to_int32s(values))
        if at == spare:
            copy_bytes(target + row * item, spare, (rows - row) * item)


@kernel
def _look_up(target: int, source: int, table: int, length: int, plane: int) -> None:
    """A code that is out of bounds takes the table's last entry."""
    last = length - 1
    if length > _SHORT_TABLE:
        for offset in range(0, plane, 8):
            code = word_at(source + offset)
            put(target + offset, word_at(table + 8 * (code if 0 <= code < last else last)))
        return
    for offset in range(0, plane, REGISTER_BYTES):
        codes = ints_at(source + offset)
        found = (codes ^ codes) + word_at(table + 8 * last)
        for code in range(last):
            found = where(codes == code, word_at(table + 8 * code), found)
        put(target + offset, found)


@kernel
def _calendar(days: int) -> int:
    """Days since 1970 as the number yyyymmdd. Years count from March, so a leap day ends one."""
    era, day_of_era = divmod(days + 719_468, 146_097)
    year = (day_of_era - day_of_era // 1460 + day_of_era // 36_524 - day_of_era // 146_096) // 365
    day_of_year = day_of_era - (365 * year + year // 4 - year // 100)
    month = (5 * day_of_year + 2) // 153
    day = day_of_year - (153 * month + 2) // 5 + 1
    return (400 * era + year) * 10_000 + (month + 3 if month < 10 else month + 91) * 100 + day


@kernel
def _int_arithmetic(do: int, at: int, a: int, b: int) -> int:
    """One word of rows. Returns those that may have left 64 bits."""
    x, y = ints_at(a), ints_at(b)
    safe: int
    if do == Do.ADD:
        result = x + y
        safe = (x ^ result) & (y ^ result) >= 0
    elif do == Do.SUBTRACT:
        result = x - y
        safe = (x ^ y) & (x ^ result) >= 0
    else:
        result = x * y
        safe = size(to_reals(x) * to_reals(y)) < _SAFE_PRODUCT
    put(at, result)
    return ~safe


@kernel
def _arithmetic(code: Any, step: int, base: int, plane: int, careful: bool, word: int) -> int:
    """One word of rows. Returns those left in doubt."""
    do, start = code[step, 0], base + word * REGISTER_BYTES
    at, a = start + code[step, 1] * plane, start + code[step, 2] * plane
    b = start + code[step, 3] * plane
    if do <= Do.MULTIPLY:
        return _int_arithmetic(do, at, a, b) & _word(base, code[step, 4], word)
    if do == Do.YEARS:
        for offset in range(0, REGISTER_BYTES, 8):
            elapsed = _calendar(word_at(b + offset)) - _calendar(word_at(a + offset))
            put(at + offset, elapsed // 10_000)
    elif do == Do.FROM_CELL:
        reals.from_cell(at, a, plane, careful)
    elif do == Do.FROM_INT:
        reals.from_int(at, a, plane, careful, step)
    elif do == Do.REAL_ADD or do == Do.REAL_SUBTRACT:
        reals.add(at, a, b, 1.0 if do == Do.REAL_ADD else -1.0, plane, careful, step)
    elif do == Do.REAL_MULTIPLY:
        reals.multiply(at, a, b, plane, careful, step)
    elif do == Do.REAL_DIVIDE:
        return reals.divide(at, a, b, plane, careful, step) & _word(base, code[step, 4], word)
    elif do == Do.REAL_ABS:
        put(at, size(reals_at(a)))
        if code[step, 3]:
            reals.absolute(at, a, plane, careful, step)
    elif do == Do.FLOOR:
        return reals.round_down(at, a, plane, careful) & _word(base, code[step, 3], word)
    elif do == Do.DOUBT_ORDER:
        return reals.doubt_order(at, a, plane, careful) & _word(base, code[step, 3], word)
    elif do == Do.DOUBT_VALUE:
        return reals.doubt_value(at, plane) & _word(base, code[step, 2], word)
    return 0


@kernel
def _compare(do: int, mask: int, a: int, b: int, words: int) -> None:
    for word in range(words):
        x, y = a + word * REGISTER_BYTES, b + word * REGISTER_BYTES
        if do == Do.LESS:
            bits = ints_at(x) < ints_at(y)
        elif do == Do.EQUAL:
            bits = ints_at(x) == ints_at(y)
        elif do == Do.REAL_LESS:
            bits = reals_at(x) < reals_at(y)
        else:
            bits = reals_at(x) == reals_at(y)
        put(mask + 8 * word, bits)


@kernel
def _fill(target: int, base: int, mask: int, bits: int, words: int) -> None:
    for word in range(words):
        at = target + word * REGISTER_BYTES
        put(at, where(_word(base, mask, word), bits, ints_at(at)))


@kernel
def _transfer(
    code: Any, step: int, slots: Any, base: int, plane: int, first: int, rows: int
) -> None:
    """Moves a block between an array and the scratch area, never touching rows past the end."""
    do, target, source = code[step, 0], code[step, 1], code[step, 2]
    slot = source if do < Do.STORE else target
    address, item, spare = slots[slot, ADDRESS], slots[slot, ITEM_BYTES], base
    at = address + first * item
    if do == Do.LOAD:
        _load(base + target * plane, at, item, rows, spare)
    elif do == Do.STORE:
        _store(at, base + source * plane, item, rows, spare)
    elif do == Do.RECODE:
        if address:
            codes = base + target * plane
            _look_up(codes, codes, address, slots[slot, LENGTH], plane)
    elif do == Do.STORE_BITS:
        for row in range(0, rows, LANES):
            put(address + (first + row) // 8, _word(base, source, row // LANES))
    elif do == Do.STORE_MASK:
        for row in range(0, rows, LANES):
            put(spare if rows - row < LANES else at + row, to_bools(_word(base, source, row >> 6)))
        copy_bytes(at + rows - rows % LANES, spare, rows % LANES)
    elif address:
        copy_bytes(spare, at + rows - rows % LANES, rows % LANES)
        for row in range(0, rows, LANES):
            put(_mask(base, target) + row // 8, bools_at(spare if rows - row < LANES else at + row))
    else:
        put(_mask(base, target), mask_at(_mask(base, 0)) ^ code[step, 3])


@kernel
def _run_block(
    code: Any,
    constants: int,
    slots: Any,
    doubts: Any,
    base: int,
    first: int,
    rows: int,
    careful: bool,
) -> int:
    """Returns 0 if no row is left in doubt."""
    words = (rows + LANES - 1) // LANES
    plane, doubted = words * REGISTER_BYTES, 0
    for step in range(len(code)):
        do, target, a, b = code[step, 0], code[step, 1], code[step, 2], code[step, 3]
        if do == Do.BOTH:
            left, right = mask_at(_mask(base, a)) ^ -(a & 1), mask_at(_mask(base, b)) ^ -(b & 1)
            put(_mask(base, target), left & right)
        elif do == Do.AT_MOST:
            for word in range(words):
                values = ints_at(base + a * plane + word * REGISTER_BYTES)
                put(_mask(base, target) + 8 * word, values <= b)
        elif do == Do.EXACTLY:
            for word in range(words):
                values = ints_at(base + a * plane + word * REGISTER_BYTES)
                put(_mask(base, target) + 8 * word, values == b)
        elif do == Do.FILL:
            _fill(base + target * plane, base, a, b, words)
        elif do == Do.REAL_BETWEEN:
            low, high = real_at(constants + 8 * b), real_at(constants + 8 * b + 8)
            for word in range(words):
                cells = reals_at(base + a * plane + word * REGISTER_BYTES)
                put(_mask(base, target) + 8 * word, (low <= cells) & (cells <= high))
        elif do <= Do.REAL_EQUAL:
            _compare(do, _mask(base, target), base + a * plane, base + b * plane, words)
        elif do == Do.FILL_REAL:
            for part in range(REAL_REGISTERS if careful else 2):
                bits = word_at(constants + 8 * (b + part))
                _fill(base + (target + part) * plane, base, a, bits, words)
        elif do == Do.COPY:
            for part in range(code[step, 4] if careful else min(code[step, 4], 2)):
                for word in range(words):
                    start = base + part * plane + word * REGISTER_BYTES
                    at, chosen = start + target * plane, ints_at(start + b * plane)
                    put(at, where(_word(base, a, word), chosen, ints_at(at)))
        elif do == Do.LOOK_UP:
            table = constants + 8 * b
            _look_up(base + target * plane, base + a * plane, table, code[step, 4], plane)
        elif do <= Do.STORE_BITS:
            _transfer(code, step, slots, base, plane, first, rows)
        else:
            for word in range(words):
                doubt = _arithmetic(code, step, base, plane, careful, word)
                doubts[first // LANES + word] |= doubt
                doubted |= doubt
    return doubted


@kernel
def run(
    code: NDArray[Any],
    constants: int,
    slots: NDArray[Any],
    doubts: NDArray[Any],
    base: int,
    rows: int,
    block: int,
    careful: bool,
) -> None:
    """Sets a bit of `doubts` for each row that needs exact arithmetic or may overflow."""
    for first in range(0, rows, block):
        count = min(block, rows - first)
        for attempt in range(int(careful), 2):
            for word in range(first // LANES, (first + count + LANES - 1) // LANES):
                doubts[word] = 0
            if not _run_block(code, constants, slots, doubts, base, first, count, attempt > 0):
                break
