"""Depth-first branch and bound over boxes of pairs of people.

A leaf has a gain in each channel. A box's total in a channel is at most the sum, over the sets of
leaves, of the best leaf that it meets. With a plain sum there is one channel. Otherwise each margin
has three: its change, the second person's margin, and minus the first's.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ncfair.jit.kernel import kernel

PLAIN, LOGISTIC, CURVES = range(3)
FINISHED, PAUSED, SOLVED, FULL = range(4)
# The entries of `state`.
THRESHOLD, TOLERANCE, BEST, HEIGHT, WORK, CAP = range(6)
# The rows of `scratch`.
_TOTAL, _SLACK, _WEIGHT, _LEAST = range(4)
_REACH, _NUDGE = 32.0, 0.25


@kernel(inline="always")
def _along(curves: Any, margin: int, row: int, x: float) -> float:
    """Lines through the points in rows `row` and `row + 1`."""
    low, high = 0, curves.shape[2] - 1
    if x <= curves[margin, row, low] or x >= curves[margin, row, high]:
        return float(curves[margin, row + 1, low if x <= curves[margin, row, low] else high])
    while high - low > 1:
        middle = (low + high) >> 1
        low, high = (middle, high) if curves[margin, row, middle] <= x else (low, middle)
    share = (x - curves[margin, row, low]) / (curves[margin, row, high] - curves[margin, row, low])
    return float(curves[margin, row + 1, low] * (1 - share) + curves[margin, row + 1, high] * share)


@kernel(inline="always")
def _bound(scratch: Any, link: int, curves: Any, cap: float) -> float:
    """The most that the value can rise, given the totals. It is exact where they are."""
    if link == PLAIN:
        return float(scratch[_TOTAL, 0])
    count = scratch.shape[1] // 3
    rise, change, above, below = 0.0, -math.inf, 0.0, 0.0
    for margin in range(count):
        own, high = scratch[_TOTAL, margin], scratch[_TOTAL, count + margin]
        low = -scratch[_TOTAL, 2 * count + margin]
        if link == CURVES:
            most = _along(curves, margin, 0, high) - _along(curves, margin, 0, low)
            rise += min(most, _along(curves, margin, 2, own)) / count
        else:
            change = max(change, own)
            above += math.exp(min(max(-high, -600.0), 600.0))
            below += math.exp(min(max(-low, -600.0), 600.0))
    if link == CURVES:
        return rise
    high, low = -math.log(above), -math.log(below)
    change = min(change, high - low, cap)
    # A sigmoid is steepest at 0, so a change counts for most when it is centred there.
    start = min(max(-change / 2, low), high - change)
    return 1 / (1 + math.exp(-start - change)) - 1 / (1 + math.exp(-start))


@kernel
def search(
    masks: Any, gains: Any, sets: Any, fields: Any, reach: Any, link: int, curves: Any, boxes: Any,
    sums: Any, frames: Any, pool: Any, tops: Any, scratch: Any, words: Any, changed: Any,
    state: Any, accepts: bool,
) -> int:  # fmt: skip
    """Goes on with the boxes on the stack. A solved one is left in the first row of `words`.

    A field has its first word, its end, its partner, and where its rows start in `reach`.
    A frame has the span in `pool` of its parent's leaves, and the field in which it differs.
    Unless the search `accepts` solved boxes, it stops at each.
    """
    channels, width, height = gains.shape[1], masks.shape[1], int(state[HEIGHT])
    while height > 0:
        state[HEIGHT] = height
        if state[WORK] <= 0:
            return PAUSED
        top = height - 1
        source, end, count = frames[top, 0], frames[top, 1], 0
        if 2 * end - source > len(pool) or height >= len(frames):
            return FULL
        first, height = end, top
        for field in range(len(fields)):
            changed[field] = field == frames[top, 2] or frames[top, 2] < 0
        is_open, is_settled = True, False
        while is_open and not is_settled:
            state[WORK] -= end - source + 50
            # What one person's cells rule out for the other.
            for field in range(len(fields)):
                other = fields[field, 2]
                if changed[field] and other >= 0:
                    start, size = fields[other, 0], fields[other, 1] - fields[other, 0]
                    for word in range(size):
                        words[1, word] = 0
                    for cell in range(64 * size):
                        if boxes[top, fields[field, 0] + (cell >> 6)] >> np.uint64(
                            cell & 63
                        ) & np.uint64(1):
                            for word in range(size):
                                words[1, word] |= reach[fields[field, 3] + cell * size + word]
                    for word in range(size):
                        if boxes[top, start + word] & ~words[1, word]:
                            boxes[top, start + word] &= words[1, word]
                            changed[other] = 1
            count = 0
            for field in range(len(fields)):
                if changed[field]:
                    changed[field], changed[len(fields) + count] = 0, field
                    count += 1
            # The leaves that the box still meets, and each set's best.
            at, last, found, expected = first, -1, 0, 0
            for channel in range(channels):
                scratch[_TOTAL, channel] = sums[top, channel]
            for position in range(source, end):
                leaf = pool[position]
                expected += sets[leaf] != last
                last = sets[leaf]
                meets = True
                for listed in range(count):
                    field, shared = changed[len(fields) + listed], np.uint64(0)
                    for word in range(fields[field, 0], fields[field, 1]):
                        shared |= masks[leaf, word] & boxes[top, word]
                    if not shared:
                        meets = False
                        break
                if meets:
                    is_new = at == first or sets[pool[at - 1]] != last
                    found += is_new
                    for channel in range(channels):
                        gain = gains[leaf, channel]
                        tops[found - 1, channel] = (
                            gain if is_new else max(gain, tops[found - 1, channel])
                        )
                    pool[at] = leaf
                    at += 1
            source, end = first, at
            for number in range(found):
                for channel in range(channels):
                    scratch[_TOTAL, channel] += tops[number, channel]
            bound = _bound(scratch, link, curves, state[CAP])
            if found < expected or bound <= state[THRESHOLD]:
                is_open = False
                break
            # How much each channel can lose before the box is of no interest, and its weight.
            scratch[_SLACK, 0], scratch[_WEIGHT, 0] = bound - state[THRESHOLD], 1
            for channel in range(channels if link != PLAIN else 0):
                total, near, far = scratch[_TOTAL, channel], 0.0, _REACH
                for step in range(16):
                    loss = _NUDGE if step == 0 else far if step == 1 else (near + far) / 2
                    scratch[_TOTAL, channel] = total - loss
                    lowered = _bound(scratch, link, curves, state[CAP])
                    if step == 0:
                        scratch[_WEIGHT, channel] = (
                            bound - lowered + (1e-6 if 3 * channel < channels else 1e-9)
                        )
                    elif lowered <= state[THRESHOLD]:
                        far = loss
                    elif step == 1:
                        far = math.inf
                        break
                    else:
                        near = loss
                scratch[_TOTAL, channel], scratch[_SLACK, channel] = total, far
            # Leaves that lose more are dropped, and the box shrinks to those that are left.
            is_settled, at, position = True, first, first
            chosen, widest = -1, -1.0
            for number in range(found):
                start, own, dropped = at, sets[pool[position]], False
                best, most, least = -1, -math.inf, math.inf
                while position < end and sets[pool[position]] == own:
                    leaf, stays, merit = pool[position], True, 0.0
                    position += 1
                    for channel in range(channels):
                        stays &= (
                            tops[number, channel] - gains[leaf, channel] < scratch[_SLACK, channel]
                        )
                        merit += scratch[_WEIGHT, channel] * gains[leaf, channel]
                    if not stays:
                        dropped = True
                        continue
                    pool[at] = leaf
                    at += 1
                    if merit > most:
                        best, most = leaf, merit
                    least = min(least, merit)
                if at == start:
                    is_open = False
                    break
                if dropped or at == start + 1:
                    for word in range(width):
                        words[1, word] = 0
                    for listed in range(start, at):
                        for word in range(width):
                            words[1, word] |= masks[pool[listed], word]
                    for field in range(len(fields)):
                        left = np.uint64(0)
                        for word in range(fields[field, 0], fields[field, 1]):
                            if boxes[top, word] & ~words[1, word]:
                                boxes[top, word] &= words[1, word]
                                changed[field], is_settled = 1, False
                            left |= boxes[top, word]
                        is_open &= left != 0
                if at == start + 1:
                    at = start
                    for channel in range(channels):
                        sums[top, channel] += gains[best, channel]
                    continue
                spread = most - least
                if link != PLAIN:
                    # A leaf that raises both people's margins has no merit, yet may matter.
                    spread = 0.0
                    for channel in range(channels):
                        scratch[_LEAST, channel] = math.inf
                        for listed in range(start, at):
                            scratch[_LEAST, channel] = min(
                                scratch[_LEAST, channel], gains[pool[listed], channel]
                            )
                        spread += scratch[_WEIGHT, channel] * (
                            tops[number, channel] - scratch[_LEAST, channel]
                        )
                if spread > widest:
                    chosen, widest = best, spread
            end = at
        if not is_open:
            continue
        if end == first:
            for channel in range(channels):
                scratch[_TOTAL, channel] = sums[top, channel]
            value = _bound(scratch, link, curves, math.inf)
            if value > state[THRESHOLD]:
                state[BEST], state[HEIGHT] = value, height
                for word in range(width):
                    words[0, word] = boxes[top, word]
                if not accepts:
                    return SOLVED
                state[THRESHOLD] = value + state[TOLERANCE]
            continue
        # The part of the box in the chosen leaf's next field is searched first.
        along = -1
        for field in range(len(fields)):
            for word in range(fields[field, 0], fields[field, 1]):
                if along < 0 and boxes[top, word] & ~masks[chosen, word]:
                    along = field
        for word in range(width):
            boxes[top + 1, word] = boxes[top, word]
        for word in range(fields[along, 0], fields[along, 1]):
            boxes[top + 1, word] &= masks[chosen, word]
            boxes[top, word] &= ~masks[chosen, word]
        for channel in range(channels):
            sums[top + 1, channel] = sums[top, channel]
        for frame in range(top, top + 2):
            frames[frame, 0], frames[frame, 1], frames[frame, 2] = first, end, along
        height = top + 2
    state[HEIGHT] = 0
    return FINISHED
