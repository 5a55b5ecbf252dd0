"""Pictures that Pillow cannot open in full: deep colour, floats, many bands and many pages."""

from __future__ import annotations

import logging
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import numpy as np
import tifffile
from PIL import ExifTags, Image
from tifffile import EXTRASAMPLE, PHOTOMETRIC

from countpipe.data.levels import to_eight_bits
from countpipe.errors import InputError

MAX_VALUES = 1_000_000_000
_MOST_UNMARKED_BANDS = 16

logging.getLogger("tifffile").addHandler(logging.NullHandler())  # Damage is reported once, as our error.


class _DeferredImage(Image.Image):
    """An image whose size is known, and whose pixels another library decodes when they are first needed."""

    def __init__(self, size: tuple[int, int], exif: Image.Exif, decode: Callable[[], np.ndarray]) -> None:
        super().__init__()
        self._size, self._mode, self.info["exif"] = size, "RGBA", exif.tobytes()
        self._decode: Callable[[], np.ndarray] | None = decode

    def load(self) -> Any:
        if self._decode is not None:
            with _as_damage():
                image = Image.fromarray(self._decode())
            self.im, self._mode, self._decode = image.im, image.mode, None
        return super().load()


@contextmanager
def _as_damage() -> Iterator[None]:
    # A damaged header can make the decoders raise nearly anything.
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        hint = "; run `pip install imagecodecs`" if "imagecodecs" in str(error) else ""
        raise OSError(f"{error}{hint}") from error


def open_png(file: BinaryIO) -> Image.Image:
    header = Image.open(file, formats=["PNG"])
    exif = header.getexif() if "exif" in header.info else Image.Exif()

    def decode() -> np.ndarray:
        import imagecodecs

        file.seek(0)
        bands = imagecodecs.png_decode(file.read())
        return _shown(bands, has_alpha=bands.shape[2] in (2, 4))

    return _DeferredImage(header.size, exif, decode)


def open_tiff(file: BinaryIO, name: str) -> Image.Image | None:
    """None for an ordinary TIFF, which Pillow reads with its palette and colour model."""
    with _as_damage():
        tiff = tifffile.TiffFile(file, name="photo.tif", _multifile=False)  # It may name other files; read none.
        series, axes = _only_picture(tiff, name)
        page, sizes = series.keyframe, dict(zip(axes, series.shape, strict=True))
        band_count = math.prod(series.shape) // max(1, sizes["X"] * sizes["Y"])
        if band_count == page.samplesperpixel and page.index == 0 and _is_ordinary(page):
            return None
        if math.prod(series.shape) > MAX_VALUES:
            raise InputError(f"{name} is over the limit of {MAX_VALUES:,} values in all of its bands")
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = int(page.tags.valueof("Orientation", 1))

    def decode() -> np.ndarray:
        bands = np.moveaxis(series.asarray(), [axes.index("Y"), axes.index("X")], [0, 1])
        bands = bands.reshape(sizes["Y"], sizes["X"], band_count)
        if "GDAL_NODATA" in page.tags and bands.dtype != np.uint8:
            bands = np.where(bands == page.nodata, np.float32("nan"), bands)
        if "C" in axes:
            return _overlaid(bands)
        has_alpha = page.extrasamples[-1:] in ((EXTRASAMPLE.ASSOCALPHA,), (EXTRASAMPLE.UNASSALPHA,))
        shown = _shown(bands, has_alpha)
        return 255 - shown if page.photometric == PHOTOMETRIC.MINISWHITE and band_count == 1 else shown

    return _DeferredImage((sizes["X"], sizes["Y"]), exif, decode)


def _only_picture(tiff: tifffile.TiffFile, name: str) -> tuple[Any, str]:
    """The file's one picture and its axes. Thumbnails, masks and the smaller levels of a pyramid are not pictures."""
    pictures = [one for one in tiff.series if not (one.keyframe.is_reduced or one.keyframe.is_mask)] or tiff.series[:1]
    if not pictures:
        raise OSError("it holds no picture")
    axes, shape = pictures[0].axes, pictures[0].shape
    if axes == "QYX" and shape[2] <= _MOST_UNMARKED_BANDS < min(shape[:2]):
        axes = "YXS"  # An array of height, width and bands that was saved without saying so.
    page_count = sum(
        math.prod(size for axis, size in zip(one_axes, one.shape, strict=True) if axis not in "YXSC")
        for one, one_axes in zip(pictures, [axes, *(other.axes for other in pictures[1:])], strict=True)
    )
    if page_count > 1:
        raise InputError(f"{name} is a stack of {page_count} pages: save each page, or a projection, as its own file")
    return pictures[0], axes


def _is_ordinary(page: Any) -> bool:
    if page.photometric not in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.RGB):
        return True
    colour_bands = 3 if page.photometric == PHOTOMETRIC.RGB else 1
    return page.dtype in (np.uint8, np.bool_) and page.samplesperpixel == colour_bands


def _shown(bands: np.ndarray, has_alpha: bool) -> np.ndarray:
    """One band as grey, or the first three as red, green and blue."""
    colour = to_eight_bits(np.ascontiguousarray((bands[..., :-1] if has_alpha else bands)[..., :3]))
    if colour.shape[2] == 2:
        colour = np.dstack([colour, np.zeros_like(colour[..., 0])])
    # Writers mark any fourth band as alpha, so one that is mostly half clear is a measurement.
    if has_alpha and _is_mostly_clear_or_opaque(alpha := bands[..., -1]):
        return np.dstack([colour, to_eight_bits(alpha)])
    return colour[..., 0] if colour.shape[2] == 1 else colour


def _is_mostly_clear_or_opaque(alpha: np.ndarray) -> bool:
    opaque = np.iinfo(alpha.dtype).max if alpha.dtype.kind in "ui" else np.nanmax(alpha)
    return bool((alpha == opaque).any() and ((alpha == 0) | (alpha == opaque)).mean() > 0.5)


def _overlaid(channels: np.ndarray) -> np.ndarray:
    """A microscope's channels, each scaled alone, in red, green, blue, white, cyan, magenta and yellow."""
    inks = np.array([(1, 0, 0), (0, 1, 0), (0, 0, 1), (1, 1, 1), (0, 1, 1), (1, 0, 1), (1, 1, 0)], np.uint8)
    picture = np.zeros((*channels.shape[:2], 3), np.uint8)
    for index in range(channels.shape[2]):
        np.maximum(picture, to_eight_bits(channels[..., index])[..., None] * inks[index % len(inks)], out=picture)
    return picture
