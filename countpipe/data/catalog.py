"""Looking at each labelled photo once: what its content is, its size, and whether it can be read."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import pandas as pd

from countpipe.data.labels import CORNERS
from countpipe.data.photos import Photo
from countpipe.errors import CountpipeError, InputError, listed
from countpipe.files import file_digest
from countpipe.progress import in_threads, progress

THUMBNAIL_SIDE = 12
_FACTS = ["stamp", "content", "width", "height", "orientation", "thumbnail"]


def file_stamp(path: str | Path) -> str:
    """Changes whenever a file does. The change time catches a copy that kept the size and modification time."""
    status = Path(path).stat()
    return f"{status.st_size}-{status.st_mtime_ns}-{status.st_ctime_ns}"


def catalogued(photos: pd.DataFrame, earlier: pd.DataFrame | None = None) -> pd.DataFrame:
    """The photos with their facts. A file that is unchanged since ``earlier`` is not read again."""
    known = {} if earlier is None else dict(zip(earlier["path"], earlier[_FACTS].itertuples(index=False), strict=True))

    def facts(path: str) -> tuple | str:
        try:
            stamp = file_stamp(path)
            if path in known and known[path].stamp == stamp:
                return tuple(known[path])
            photo = Photo(path)
            thumbnail = photo.resized((THUMBNAIL_SIDE, THUMBNAIL_SIDE)).tobytes()
            return stamp, file_digest(Path(path)), *photo.size, photo.orientation, thumbnail
        except (InputError, OSError) as error:
            return str(error)

    rows = list(progress("Checking photos", len(photos), iterable=in_threads(facts, photos["path"]), unit="photo"))
    if problems := [row for row in rows if isinstance(row, str)]:
        raise CountpipeError(f"some labelled photos cannot be used:{listed(problems)}")
    return photos.join(pd.DataFrame(rows, columns=_FACTS, index=photos.index))


def boxes_as_shares(instances: pd.DataFrame, photos: pd.DataFrame) -> pd.DataFrame:
    """Instances with their corners as shares of the upright photo."""
    of = photos.set_index("image").loc[
        instances["image"], ["width", "height", "box_width", "box_height", "orientation"]
    ]
    upright, stated = of[["width", "height"]].to_numpy(float), of[["box_width", "box_height"]].to_numpy(float)
    boxes = instances[CORNERS].to_numpy(float) / np.tile(np.where(stated > 0, stated, upright), 2)
    # A tool that ignores EXIF states the size of the photo as stored, on its side, and boxes it that way.
    sideways = np.sign(np.diff(stated))[:, 0] * np.sign(np.diff(upright))[:, 0] < 0
    orientation = np.where(sideways, of["orientation"], 1)
    boxes = np.where((orientation >= 5)[:, None], boxes[:, [1, 0, 3, 2]], boxes)
    for (start, end), mirrored in (((0, 2), np.isin(orientation, (6, 7))), ((1, 3), np.isin(orientation, (7, 8)))):
        boxes[mirrored, start], boxes[mirrored, end] = 1 - boxes[mirrored, end], 1 - boxes[mirrored, start]
    return instances.assign(**dict(zip(CORNERS, boxes.clip(0, 1).astype(np.float32).T, strict=True)))
