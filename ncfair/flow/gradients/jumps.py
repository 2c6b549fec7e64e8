"""Whether a model changes along an axis in a way that no gradient would lead people to."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ncfair.models.structure import Floats

_PIECES, _ZOOMS = 32, 4
_JUMP = 0.01  # in logits, within a millionth of the axis


@np.errstate(all="ignore")
def outruns_slope(
    people: int, along: Callable[[Floats], tuple[Floats, Floats]], low: float, high: float
) -> bool:
    """`along` gives values and slopes at a row of places for each person.

    Each round zooms in on the piece that the slopes explain worst. A kink fades; a jump stays.
    """
    starts, width = np.full(people, low), high - low
    for zoom in range(_ZOOMS):
        width /= _PIECES
        places = (starts[:, None] + width * np.arange(_PIECES + 1)).clip(low, high)
        if not zoom:
            places[:, -1] = high
        values, slopes = along(places)
        rises = np.nan_to_num(np.diff(values), posinf=0, neginf=0)
        if not zoom and not slopes.any():
            return bool(np.abs(rises).sum(axis=1).max() > _JUMP)
        unexplained = np.abs(rises - width * (slopes[:, 1:] + slopes[:, :-1]) / 2)
        worst = np.arange(people), np.nan_to_num(unexplained).argmax(axis=1)
        starts = places[worst]
    return bool(np.any(np.minimum(unexplained, np.abs(rises))[worst] > _JUMP))
