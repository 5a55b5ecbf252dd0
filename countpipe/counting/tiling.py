"""When a photo is crowded enough to be looked at in tiles, and in how many."""

from __future__ import annotations

import math

from countpipe.encoders.spec import EncoderSpec
from countpipe.encoders.tiling import finest_detail

CROWDED = 20
OBJECTS_PER_TILE = 25
MAX_DETAIL = 8
# A look that is too coarse undercounts, so tiles are chosen for more than it expects: for far more once
# the whole photo has so many that a patch may hold several.
HEADROOM, SATURATED, SATURATED_HEADROOM = 1.3, 100, 2.5


def detail_for(count: float, size: tuple[float, float], spec: EncoderSpec) -> int:
    """Tiles a side for about ``count`` objects. It stops where smaller tiles would show nothing new."""
    if count < CROWDED:
        return 1
    return min(max(2, math.ceil(math.sqrt(count / OBJECTS_PER_TILE))), finest_detail(size, spec), MAX_DETAIL)


def next_detail(expected: float, detail: int, size: tuple[float, float], spec: EncoderSpec) -> int:
    """The detail that a look at ``detail`` calls for, having found about ``expected`` objects."""
    return detail_for(expected * (SATURATED_HEADROOM if detail == 1 and expected > SATURATED else HEADROOM), size, spec)
