"""Looking at each labelled photo once: what its content is, its size, and whether it can be read."""

from __future__ import annotations

import hashlib
from pathlib import Path

import numpy as np
import pandas as pd

from countpipe.data.labels import CORNERS
from countpipe.data.listing import is_special
from countpipe.data.photos import Photo
from countpipe.errors import CountpipeError, InputError, listed
from countpipe.progress import in_threads, progress

THUMBNAIL_SIDE = 12
_MOST_OUTSIDE = 0.2
_FACTS = ["stamp", "content", "width", "height", "orientation", "thumbnail"]


def file_stamp(path: str | Path) -> str:
    """Changes whenever a file does. The change time catches a copy that kept the size and modification time."""
    status = Path(path).stat()
    return f"{status.st_size}-{status.st_mtime_ns}-{status.st_ctime_ns}"


def _content_hash(content: bytes) -> str:
    """Equal to ``file_digest`` of a file with this content."""
    return hashlib.sha256(content).hexdigest()[:32]


def verified_photo(path: str, content_hash: str) -> Photo:
    """The photo as it was catalogued. Anything that is stored under its hash must be made from this."""
    try:
        content = b"" if is_special(path) else Path(path).read_bytes()
    except OSError as error:
        raise CountpipeError(f"{path} can no longer be read: {error.strerror}") from None
    if _content_hash(content) != content_hash:
        raise CountpipeError(f"{path} changed while the run was reading it; run again")
    return Photo(content, name=path)


def catalogued(photos: pd.DataFrame, earlier: pd.DataFrame | None = None) -> pd.DataFrame:
    """The photos with their facts. A file that is unchanged since ``earlier`` is not read again."""
    known = {} if earlier is None else dict(zip(earlier["path"], earlier[_FACTS].itertuples(index=False), strict=True))

    def facts(path: str) -> tuple | str:
        try:
            stamp = file_stamp(path)
            if path in known and known[path].stamp == stamp:
                return tuple(known[path])
            photo = Photo(content := Path(path).read_bytes(), name=path)  # Read once, so that the facts agree.
            thumbnail = photo.resized((THUMBNAIL_SIDE, THUMBNAIL_SIDE)).tobytes()
            return stamp, _content_hash(content), *photo.size, photo.orientation, thumbnail
        except (InputError, OSError) as error:
            return str(error)

    rows = list(progress("Checking photos", len(photos), iterable=in_threads(facts, photos["path"]), unit="photo"))
    if problems := [row for row in rows if isinstance(row, str)]:
        raise CountpipeError(f"some labelled photos cannot be used:{listed(problems)}")
    return photos.join(pd.DataFrame(rows, columns=_FACTS, index=photos.index))


def boxes_as_shares(instances: pd.DataFrame, photos: pd.DataFrame) -> pd.DataFrame:
    """Instances with their corners as shares of the upright photo."""
    shares = _unclipped_shares(instances, photos).clip(0, 1).astype(np.float32)
    return instances.assign(**dict(zip(CORNERS, shares.T, strict=True)))


def refuse_labels_outside(instances: pd.DataFrame, photos: pd.DataFrame) -> None:
    """A few strays are moved to the edge. Many mean that the photos were reduced after they were labelled."""
    shares = _unclipped_shares(instances, photos)
    outside = instances["image"][(shares[:, :2] > 1.02).any(1) | (shares[:, 2:] < -0.02).any(1)]
    if len(outside) > len(instances) * _MOST_OUTSIDE:
        raise CountpipeError(
            f"{len(outside):,} of {len(instances):,} labels lie outside their photos; were the photos resized after "
            f"they were labelled? Such labels are in:{listed(list(outside.unique()))}"
        )


def _unclipped_shares(instances: pd.DataFrame, photos: pd.DataFrame) -> np.ndarray:
    of = photos.set_index("image").loc[
        instances["image"], ["width", "height", "box_width", "box_height", "orientation"]
    ]
    upright, stated = of[["width", "height"]].to_numpy(float), of[["box_width", "box_height"]].to_numpy(float)
    corners = instances[CORNERS].to_numpy(float)
    frames = _frames_drawn_in(corners, np.where(stated > 0, stated, upright), upright, of["orientation"] >= 5)
    boxes = corners / np.tile(frames, 2)
    # A tool that ignores EXIF shows the photo as stored, on its side, and the boxes are drawn that way.
    orientation = np.where(_is_sideways(frames, upright), of["orientation"], 1)
    boxes = np.where((orientation >= 5)[:, None], boxes[:, [1, 0, 3, 2]], boxes)
    for (start, end), mirrored in (((0, 2), np.isin(orientation, (6, 7))), ((1, 3), np.isin(orientation, (7, 8)))):
        boxes[mirrored, start], boxes[mirrored, end] = 1 - boxes[mirrored, end], 1 - boxes[mirrored, start]
    return boxes


def _is_sideways(sizes: np.ndarray, upright: np.ndarray) -> np.ndarray:
    return np.sign(np.diff(sizes))[:, 0] * np.sign(np.diff(upright))[:, 0] < 0


def _frames_drawn_in(corners: np.ndarray, stated: np.ndarray, upright: np.ndarray, is_turned: pd.Series) -> np.ndarray:
    """The stated sizes, with width and height swapped for photos whose boxes fit only that way.

    Some tools show a photo upright but state its size as stored, and others do the reverse.
    """
    in_doubt = is_turned.to_numpy() | _is_sideways(stated, upright)
    if not in_doubt.any():
        return stated
    as_stated, swapped = (
        ~pd.Series((corners[:, 2:] > size * 1.02).any(1), is_turned.index).groupby(level=0).transform("any").to_numpy()
        for size in (stated, stated[:, ::-1])
    )
    swap = in_doubt & swapped & ~as_stated
    # One tool made all of the labels, so the photos that show its habit speak for those that fit both ways.
    if swap.any() and not (in_doubt & as_stated & ~swapped).any():
        swap = in_doubt & swapped
    return np.where(swap[:, None], stated[:, ::-1], stated)
