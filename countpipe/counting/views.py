"""A photo as a counter sees it: fresh from the user, or a dataset's, with its features stored."""

from __future__ import annotations

import math
from functools import cached_property
from typing import Any

import numpy as np

from countpipe.data.photos import Box, Photo
from countpipe.encoders.images import Features, encode
from countpipe.encoders.spec import EncoderSpec
from countpipe.encoders.store import Store, Wanted
from countpipe.errors import InputError


class View:
    given_boxes: tuple[np.ndarray, np.ndarray] | None = None
    """Names and boxes (as shares) from a dataset, for the shape models that are handed their boxes."""

    def __init__(self, photo: Photo, region: Box | None = None) -> None:
        self.photo = photo
        self.region: Box = (0, 0, *photo.size) if region is None else _inside(region, photo)

    @property
    def size(self) -> tuple[float, float]:
        return self.region[2] - self.region[0], self.region[3] - self.region[1]

    def features(self, spec: EncoderSpec, detail: int = 1) -> Features:
        return encode(spec, self.photo, detail, self.region)

    def in_pixels(self, shares: np.ndarray) -> list[Box]:
        corners = shares.astype(float) * np.tile(self.size, 2) + np.tile(self.region[:2], 2)
        return [tuple(box) for box in corners.round(1).tolist()]


class StoredView(View):
    """A row of a dataset's photos. The file is opened only if something is needed that is not stored."""

    def __init__(self, row: Any, store: Store | None, given_boxes: tuple[np.ndarray, np.ndarray] | None = None) -> None:
        self.row, self.store, self.given_boxes = row, store, given_boxes
        self.region = (0, 0, row.width, row.height)

    @cached_property
    def photo(self) -> Photo:  # type: ignore[override]
        return Photo(self.row.path)

    def features(self, spec: EncoderSpec, detail: int = 1) -> Features:
        assert self.store is not None and self.store.spec == spec
        return self.store.features(Wanted(self.row.path, self.row.content, detail))


def checked_region(region: Any) -> Box:
    try:
        left, top, right, bottom = (
            float(value) for value in (region.split(",") if isinstance(region, str) else region)
        )
    except (TypeError, ValueError):
        raise InputError(f"a region is four numbers in pixels, left,top,right,bottom, not {region!r}") from None
    if not (math.isfinite(left + top + right + bottom) and right - left >= 2 and bottom - top >= 2):
        raise InputError(f"the region {region!r} is empty: it is left,top,right,bottom, in pixels")
    return left, top, right, bottom


def _inside(region: Box, photo: Photo) -> Box:
    left, top, right, bottom = np.clip(checked_region(region), 0, photo.size * 2).tolist()
    if right - left < 1 or bottom - top < 1:
        raise InputError(f"the region lies outside {photo.name}, which is {photo.size[0]} by {photo.size[1]} pixels")
    return left, top, right, bottom
