"""How a person's edits and a model's suggestions make the dots of a photo."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from itertools import compress

import numpy as np

from countpipe.app.schema import Edit, LayerEdit, LayerState, Summary, Tally
from countpipe.app.stored import Layer, Outline, Plan, Point, Suggestion, Work
from countpipe.counting.regions import Region, checked_region, holds

Size = tuple[int, int]


def region_of(plan: Plan, work: Work, size: Size) -> Outline:
    if work.region is not None:
        return work.region
    return [(round(x * size[0], 1), round(y * size[1], 1)) for x, y in plan.region]


def as_region(outline: Outline) -> Region | None:
    """An outline as a counter takes it: an upright rectangle is a box."""
    if not outline:
        return None
    xs, ys = (sorted(set(values)) for values in zip(*outline, strict=True))
    is_box = len(set(outline)) == 4 and len(xs) == len(ys) == 2
    return checked_region((xs[0], ys[0], xs[1], ys[1]) if is_box else outline)


def as_dots(places: Iterable[Sequence[float]], size: Size) -> list[Point]:
    """Places rounded and kept inside the photo. A dot is known by its place, so one that is taken is moved a little."""
    dots: dict[Point, None] = {}
    for place in places:
        x, y = (round(min(max(float(value), 0), limit), 1) for value, limit in zip(place, size, strict=False))
        step = 0.1 if x < size[0] / 2 else -0.1
        while (x, y) in dots:
            x = round(x + step, 1)
        dots[x, y] = None
    return list(dots)


def _are_inside(points: Sequence[Point], outlines: Sequence[Outline]) -> np.ndarray:
    places, found = np.reshape(points, (-1, 2)), np.zeros(len(points), bool)
    for outline in outlines:
        found |= holds(tuple(outline), places) if outline else True
    return found


def inside(points: Sequence[Point], outline: Outline) -> list[Point]:
    return list(compress(points, _are_inside(points, [outline]))) if outline else list(points)


def _uncovered(points: Sequence[Point], layer: Layer) -> list[Point]:
    return list(compress(points, ~_are_inside(points, layer.covered)))


def _covers(layer: Layer, region: Outline) -> bool:
    return region in layer.covered or [] in layer.covered


def is_checked(plan: Plan, work: Work) -> bool:
    """A photo that was checked before an object was added is not checked, since nobody looked for that object."""
    return bool(plan.objects) and all(one.id in work.checked_for for one in plan.objects)


def layer_states(plan: Plan, work: Work, region: Outline, suggestions: Mapping[int, Suggestion]) -> list[LayerState]:
    states = []
    for one in plan.objects:
        layer, suggestion = work.layers.get(one.id, Layer()), suggestions.get(one.id)
        is_corrected = _covers(layer, region)
        counted = suggestion.counted if suggestion and not is_corrected else []
        own, suggested = inside(layer.dots, region), _uncovered(counted, layer)
        states.append(
            LayerState(object=one.id, own=own, suggested=suggested, is_corrected=is_corrected, suggestion=suggestion)
        )
    return states


def summarized(layers: Sequence[LayerState], checked: bool, error: str | None) -> Summary:
    if not layers or not all(layer.is_corrected or layer.suggestion for layer in layers):
        return Summary(status="failed" if error else "waiting", error=error)
    tallies = [_tally(layer, None if checked else layer.suggestion) for layer in layers]
    widths = [(tally.high - tally.low) / (tally.high + 1) + (tally.reason is not None) for tally in tallies]
    is_edited = any(layer.is_corrected or layer.own for layer in layers)
    status = "checked" if checked else "edited" if is_edited else "counted"
    return Summary(status=status, tallies=tallies, doubt=round(max(widths), 3))  # type: ignore[arg-type]


def _tally(layer: LayerState, suggestion: Suggestion | None) -> Tally:
    """Until a photo is checked, the model's range and doubts stand, stretched to hold the person's count."""
    count = len(layer.dots)
    low, high, reason = (suggestion.low, suggestion.high, suggestion.reason) if suggestion else (count, count, None)
    return Tally(object=layer.object, count=count, low=min(low, count), high=max(high, count), reason=reason)


def apply_edit(edit: Edit, plan: Plan, work: Work, size: Size, suggestions: Mapping[int, Suggestion]) -> None:
    region = region_of(plan, work, size)
    for change in edit.layers:
        _change_layer(work.layers.setdefault(change.object, Layer()), change, region, suggestions.get(change.object))
        work.region = region  # From now on, the plan's region does not move this photo's.

    if edit.checked:
        layers = layer_states(plan, work, region, suggestions)
        if all(layer.is_corrected and len(layer.own) == edit.seen.get(layer.object) for layer in layers):
            work.checked_for = sorted({*work.checked_for, *(one.id for one in plan.objects)})
    elif edit.checked is False:
        work.checked_for = []

    # Dots that are the model's again, as after undoing everything, go back to following the model.
    for object_id, suggestion in suggestions.items():
        layer = work.layers.get(object_id)
        is_free = layer and object_id not in work.checked_for and layer.covered == [region]
        if layer and is_free and set(layer.dots) == set(suggestion.counted):
            del work.layers[object_id]

    if edit.region is not None:
        work.region = edit.region
        if edit.region != region:
            work.checked_for = []


def _change_layer(layer: Layer, change: LayerEdit, region: Outline, suggestion: Suggestion | None) -> None:
    if not _covers(layer, region):
        latest = suggestion.counted if suggestion else []
        layer.dots += _uncovered(latest if change.accept is None else change.accept, layer)
        layer.covered.append(region)
    removed = set(change.remove)
    layer.dots = list(dict.fromkeys([*(dot for dot in layer.dots if dot not in removed), *change.add]))
