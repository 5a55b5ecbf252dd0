"""Any photo as JPEG for a browser: a thumbnail, an overview, and tiles of the full picture for zooming in."""

from __future__ import annotations

import io
import threading
from functools import lru_cache
from pathlib import Path

from PIL import Image

from countpipe.app.collection import NotFound
from countpipe.data.photos import Photo

THUMBNAIL_SIDE, OVERVIEW_SIDE, TILE_SIDE = 128, 2048, 1024

_decoding = threading.Lock()


def jpeg(picture: Image.Image, quality: int = 90) -> bytes:
    picture.save(file := io.BytesIO(), "JPEG", quality=quality, subsampling=0)
    return file.getvalue()


def thumbnail(path: Path) -> bytes:
    return jpeg(Photo(path).fitted(THUMBNAIL_SIDE), 75)


def overview(path: Path) -> bytes:
    return jpeg(Photo(path).fitted(OVERVIEW_SIDE))


def tile(path: Path, content: str, level: int, column: int, row: int) -> bytes:
    """Level 0 has the photo's own pixels, and each level above it has half as many each way."""
    with _decoding:
        picture, shrink = _whole(path, content), 2**level
    left, top = column * TILE_SIDE * shrink, row * TILE_SIDE * shrink
    if left >= picture.width or top >= picture.height:
        raise NotFound("that tile lies outside the photo")
    box = (left, top, min(left + TILE_SIDE * shrink, picture.width), min(top + TILE_SIDE * shrink, picture.height))
    return jpeg(picture.reduce(shrink, box))


@lru_cache(maxsize=1)
def _whole(path: Path, content: str) -> Image.Image:
    photo = Photo(path)
    return photo.resized(photo.size)
