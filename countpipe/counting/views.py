"""A photo as a counter sees it: fresh from the user, or a dataset's, with its features stored."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from countpipe.counting.regions import window_for
from countpipe.data.photos import Box, Photo
from countpipe.encoders.family import Features
from countpipe.encoders.images import encode
from countpipe.encoders.spec import EncoderSpec
from countpipe.encoders.store import Store, Wanted

Value = TypeVar("Value")


class View:
    given_boxes: tuple[np.ndarray, np.ndarray] | None = None
    """Names and boxes (as shares) from a dataset, for the shape models that are handed their boxes."""

    def __init__(self, photo: Photo, region: Box | None = None) -> None:
        self.photo = photo
        self.region: Box = window_for(region, photo)
        self._kept: dict[Hashable, Any] = {}
        self._making = threading.RLock()

    @property
    def size(self) -> tuple[float, float]:
        return self.region[2] - self.region[0], self.region[3] - self.region[1]

    def kept(self, key: Hashable, make: Callable[[], Value]) -> Value:
        """What ``make`` returned the first time that this view was asked for ``key``."""
        with self._making:
            if key not in self._kept:
                self._kept[key] = make()
            return self._kept[key]

    def features(self, spec: EncoderSpec, detail: int = 1) -> Features:
        return self.kept((spec, detail), lambda: encode(spec, self.photo, detail, self.region))

    def in_shares(self, boxes: list[Box]) -> np.ndarray:
        return ((np.reshape(boxes, (-1, 4)) - np.tile(self.region[:2], 2)) / np.tile(self.size, 2)).clip(0, 1)

    def in_pixels(self, shares: np.ndarray) -> list[Box]:
        corners = shares.astype(float) * np.tile(self.size, 2) + np.tile(self.region[:2], 2)
        return [tuple(box) for box in corners.round(1).tolist()]


class StoredView(View):
    """A row of a dataset's photos. The file is opened only if something is needed that is not stored."""

    def __init__(self, row: Any, store: Store | None, given_boxes: tuple[np.ndarray, np.ndarray] | None = None) -> None:
        self.row, self.store, self.given_boxes = row, store, given_boxes
        self.region = (0, 0, row.width, row.height)
        self._kept, self._making = {}, threading.RLock()

    @cached_property
    def photo(self) -> Photo:  # type: ignore[override]
        return Photo(self.row.path)

    def features(self, spec: EncoderSpec, detail: int = 1) -> Features:
        assert self.store is not None and self.store.spec == spec
        return self.store.features(Wanted(self.row.path, self.row.content, detail))
