"""When the instance counter looks again in tiles, in how many, and which look it then believes."""

from __future__ import annotations

import math

import numpy as np

from countpipe.counting.policy import Crowds, Policy, SmallThings
from countpipe.counting.verdict import Verdict
from countpipe.data.photos import Box
from countpipe.encoders.spec import EncoderSpec
from countpipe.encoders.tiling import MARGIN, finest_detail


def detail_for(count: float, size: tuple[float, float], spec: EncoderSpec, crowds: Crowds) -> int:
    """Tiles a side for about ``count`` objects."""
    if count < crowds.crowded:
        return 1
    return min(max(2, math.ceil(math.sqrt(count / crowds.per_tile))), finest_detail(size, spec), crowds.most_detail)


def next_detail(verdict: Verdict, spec: EncoderSpec, policy: Policy) -> int:
    """The detail that a look calls for. If that is no more than its own, it is the last."""
    return max(_for_crowd(verdict, spec, policy.crowds), _for_small_things(verdict, policy))


def _for_crowd(verdict: Verdict, spec: EncoderSpec, crowds: Crowds) -> int:
    # A few are probably there, or hundreds just might be, or the photo is full of things too small to name.
    is_full = len(verdict.rows) > crowds.full_share * len(verdict.patches.meanings)
    if not is_full and verdict.presence * verdict.expected <= crowds.worth_a_look:
        return 1
    size, detail = verdict.patches.tiling
    is_saturated = detail == 1 and verdict.expected > crowds.saturated
    headroom = crowds.saturated_headroom if is_saturated else crowds.headroom
    return detail_for(verdict.expected * headroom, size, spec, crowds)


def _for_small_things(verdict: Verdict, policy: Policy) -> int:
    if not (rule := policy.small_things) or not _are_small(verdict, rule):
        return 1
    tiling = verdict.patches.tiling
    zoom = min(rule.wanted_size / verdict.find_size, verdict.patches.pixels_per_patch / rule.spare_pixels * 2)
    margin = 1 if tiling.is_tiled else 1 + MARGIN
    return min(math.ceil(tiling.detail * zoom * margin), policy.crowds.most_detail)


def _are_small(verdict: Verdict, rule: SmallThings) -> bool:
    """Several things are there, each about a patch across, and the photo has pixels that this look did not use."""
    return (
        verdict.presence * verdict.expected >= rule.fewest
        and verdict.patches.pixels_per_patch > rule.spare_pixels
        and verdict.find_size < rule.small
    )


def reconciled(coarse: Verdict, close: Verdict, crowds: Crowds) -> Verdict:
    """One look can be too far off to show what a thing is, and another so close that it cuts things in pieces."""
    # Crowds are undercounted, so a closer look that finds far fewer has lost some. A look that expects nearly
    # as many as it has candidates is only guessing.
    seen = min(coarse.expected, len(coarse.rows) / 2)
    is_coarse_better = seen > max(close.expected * crowds.far_more, crowds.surely_a_crowd)
    kept = coarse._replace(other_look=close.expected) if is_coarse_better else close
    absence = min(coarse.chances[0], close.chances[0])
    return kept._replace(chances=np.append(absence, kept.chances[1:] * (1 - absence) / kept.chances[1:].sum()))


def is_unresolved(verdict: Verdict, policy: Policy) -> bool:
    """Whether the whole photo seems to show a surface or clumps, which might be a mass of tiny things."""
    rule = policy.small_things
    if not (rule and policy.surfaces and policy.handover) or verdict.patches.tiling.detail > 1:
        return False
    if verdict.objectness >= rule.clear or verdict.name_scores.max() >= policy.surfaces.telling_score:
        return False
    patches = verdict.patches
    return patches.is_featureless or (patches.pixels_per_patch > rule.spare_pixels and verdict.expected >= rule.fewest)


def shows_things(verdict: Verdict, rule: SmallThings) -> bool:
    return verdict.objectness > rule.clear and verdict.expected >= rule.fewest


def shows_examples(verdict: Verdict, rule: SmallThings) -> bool:
    return shows_things(verdict, rule) and verdict.presence > 0.5 and verdict.sureness >= rule.sure


def spots(verdict: Verdict, window: Box, rule: SmallThings) -> list[Box]:
    """Ever smaller squares around the most promising find, for as long as the photo has pixels to spare."""
    patches = verdict.patches
    # In a featureless photo every name gets the same spots, which are then encoded once.
    rows = np.arange(len(patches.objectness)) if patches.is_featureless else verdict.finds
    best = patches.features["boxes"][rows[patches.objectness[rows].argmax()]]
    origin, size = np.array(window[:2]), np.subtract(window[2:], window[:2])
    centre, squares, seen = (best[:2] + best[2:]) / 2 * size, [], 1.0
    sharpest = max(patches.pixels_per_patch / rule.spare_pixels, rule.least_spot_zoom / 2)
    for zoom in rule.spot_zooms:
        if seen < sharpest:
            seen = min(zoom, 2 * sharpest)
            extent = np.minimum(math.sqrt(size.prod()) / seen, size)
            corner = origin + (centre - extent / 2).clip(0, size - extent)
            squares.append(tuple(np.concatenate([corner, corner + extent]).tolist()))
    return squares
