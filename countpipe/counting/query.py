"""What a counter is asked: a name or some examples, in the whole photo or a region."""

from __future__ import annotations

import reprlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from countpipe.counting.regions import Region, as_numbers, checked_region
from countpipe.data.photos import Box, Photo, PhotoSource
from countpipe.errors import InputError

MAX_EXAMPLES = 10


@dataclass(frozen=True, eq=False, init=False)
class Examples:
    """Boxes around some of the things to count, in pixels of an upright photo, which need not be the one counted."""

    photo: Photo
    boxes: tuple[Box, ...]

    def __init__(self, photo: Photo | PhotoSource, boxes: Iterable[Box | str]) -> None:
        photo = photo if isinstance(photo, Photo) else Photo(photo)
        given: list[Any] = list(boxes) if isinstance(boxes, Iterable) and not isinstance(boxes, str) else [boxes]
        if len(given) == 4 and all(isinstance(value, int | float | np.number) for value in given):
            given = [given]  # One box on its own.
        if not 1 <= len(given) <= MAX_EXAMPLES:
            raise InputError(f"give from 1 to {MAX_EXAMPLES} example boxes, not {len(given)}")
        object.__setattr__(self, "photo", photo)
        object.__setattr__(self, "boxes", tuple(_checked_example(box, photo) for box in given))


@dataclass(frozen=True)
class Query:
    name: str | None
    """Canonical by the time a counter's ``answer`` reads it. With examples, it is only a label."""
    examples: Examples | None = None
    region: Region | None = None
    """``Look`` applies it, by choosing the view and keeping the points inside. A counter answers for its whole view."""

    def __post_init__(self) -> None:
        if self.region is not None:
            object.__setattr__(self, "region", checked_region(self.region))


def names_of(queries: Iterable[Query]) -> list[str]:
    """The names asked of a counter that counts only by name."""
    names = []
    for query in queries:
        if query.name is None or query.examples is not None:
            raise InputError("this model counts by name, and not by example")
        names.append(query.name)
    return names


def _checked_example(box: Any, photo: Photo) -> Box:
    """The box cut to the photo. It may overhang an edge, as a box drawn by hand does, while its centre is inside."""
    numbers = as_numbers(box)
    if numbers is None or numbers.shape != (4,):
        raise InputError(f"an example is four numbers in pixels, left,top,right,bottom, not {reprlib.repr(box)}")
    shown, start, end = ",".join(f"{number:g}" for number in numbers), numbers[:2], numbers[2:]
    if (end - start).min() <= 1:
        raise InputError(f"the example {shown} is empty: it is left,top,right,bottom, in pixels")
    centre = (start + end) / 2
    if (centre < 0).any() or (centre > photo.size).any():
        raise InputError(
            f"the example {shown} lies outside {photo.name}, which is {photo.size[0]} by {photo.size[1]} pixels"
        )
    left, top, right, bottom = numbers.clip(0, photo.size * 2).tolist()
    return left, top, right, bottom
