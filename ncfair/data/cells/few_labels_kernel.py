"""The kernel that numbers the distinct texts of a column that has few."""

from __future__ import annotations

from typing import Any

from ncfair.jit.kernel import kernel
from ncfair.jit.lanes import word_at

_MIXER = 0x61C8864680B583EB


@kernel(forceinline=True)
def _word(address: int, length: int, start: int, size: int) -> int:
    """Of up to 8 bytes, without reading past `length`. Shifts go by halves, as 64 is undefined."""
    place = min(start, length - 8)
    skipped, kept = 4 * (start - place), 4 * min(size, 8)
    word: int = word_at(address + place)
    return (word >> skipped >> skipped) & ~(-1 << kept << kept)


@kernel
def number_texts(
    address: int, length: int, offsets: Any, slots: Any, known: Any, codes: Any, found: Any
) -> None:
    """Each row of `known` is a text's first row, size, first word and last. `slots` start as -1.

    `found[0]` becomes the number of texts, or stays 0 if `known` is too short for them.
    """
    count, first = 0, offsets[0]
    for row in range(len(codes)):
        start, size = offsets[row] - first, offsets[row + 1] - offsets[row]
        head = _word(address, length, start, size)
        tail = _word(address, length, start + max(size - 8, 0), size)
        slot = ((head * _MIXER + tail + size) * _MIXER >> 52) & (len(slots) - 1)
        code = slots[slot]
        while code >= 0:
            differs = (known[code, 1] ^ size) | (known[code, 2] ^ head) | (known[code, 3] ^ tail)
            if not differs and size > 16:
                other = address + offsets[known[code, 0]] - first
                for at in range(8, size - 8, 8):
                    differs |= word_at(address + start + at) ^ word_at(other + at)
            if not differs:
                break
            slot = (slot + 1) & (len(slots) - 1)
            code = slots[slot]
        if code < 0:
            if count == len(known):
                return
            code, slots[slot] = count, count
            known[code, 0], known[code, 1], known[code, 2], known[code, 3] = row, size, head, tail
            count += 1
        codes[row] = code
    found[0] = count
