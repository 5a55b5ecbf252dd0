"""The one photo loader: whatever was saved comes out as upright 8-bit RGB."""

from __future__ import annotations

import io
import math
import os
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError
from pillow_heif import register_heif_opener

from countpipe.data.levels import to_eight_bits
from countpipe.data.listing import is_special, list_folder
from countpipe.errors import InputError

PhotoSource = str | os.PathLike[str] | bytes | Image.Image | np.ndarray
Box = tuple[float, float, float, float]

MAX_PIXELS = 250_000_000
FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "HEIF", "AVIF", "PPM", "JPEG2000")
SUFFIXES = frozenset(
    f".{suffix}"
    for suffix in "jpg jpeg jpe jfif mpo png webp tif tiff bmp gif heic heif hif avif ppm pgm jp2".split()  # noqa: SIM905
)

register_heif_opener()
# Pillow's own guard would refuse a 200-megapixel phone shot; ours is MAX_PIXELS.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


class Photo:
    """A photo whose header has been read. Pixels are decoded on demand, and no larger than needed."""

    def __init__(self, source: PhotoSource, name: str = "the photo") -> None:
        """``name`` is what errors call a photo that is not a file."""
        self.name = os.fspath(source) if isinstance(source, str | os.PathLike) else name
        self._source = _from_array(source) if isinstance(source, np.ndarray) else source
        self._decoded: dict[int, Image.Image] = {}
        self._decoding = threading.Lock()  # Tiles are cut in several threads.
        with self._opened() as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            if not image.width * image.height:
                raise InputError(f"{self.name} has no pixels")
            self.orientation = _orientation(image)
            self.size: tuple[int, int] = image.size[::-1] if self.orientation in (5, 6, 7, 8) else image.size
            self._is_scalable = image is not self._source and image.format in ("JPEG", "MPO")

    def resized(self, size: tuple[int, int], region: Box | None = None) -> Image.Image:
        """The upright photo, or a region of it, stretched to ``size``."""
        left, top, right, bottom = region or (0, 0, *self.size)
        image = self._decode(min((right - left) / size[0], (bottom - top) / size[1]))
        shrink = 2 ** round(math.log2(max(self.size) / max(image.size)))  # A reduced size is rounded up.
        box = (left / shrink, top / shrink, min(right / shrink, image.width), min(bottom / shrink, image.height))
        return image.resize(size, Image.Resampling.BICUBIC, box, reducing_gap=3)

    def fitted(self, longest: int) -> Image.Image:
        """The whole photo in its own shape, at most ``longest`` pixels either way."""
        scale = min(1, longest / max(self.size))
        return self.resized((max(1, round(self.size[0] * scale)), max(1, round(self.size[1] * scale))))

    def _decode(self, spare: float) -> Image.Image:
        # A JPEG decodes several times faster at a half, a quarter or an eighth of its size.
        shrink = 2 ** min(3, int(math.log2(max(spare, 1)))) if self._is_scalable else 1
        with self._decoding:
            # Each size is kept, since tiles and views of the whole photo take turns.
            if shrink not in self._decoded:
                with self._opened() as image:
                    if self._is_scalable:
                        image.draft(None, (max(1, image.width // shrink), max(1, image.height // shrink)))
                    self._decoded[shrink] = _to_rgb(ImageOps.exif_transpose(image))
            return self._decoded[shrink]

    @contextmanager
    def _opened(self) -> Iterator[Image.Image]:
        source = self._source
        try:
            if isinstance(source, Image.Image):
                yield source
            elif not isinstance(source, bytes) and is_special(source):
                raise InputError(f"{self.name} is a pipe or a device, not a file")
            else:
                with io.BytesIO(source) if isinstance(source, bytes) else Path(source).open("rb") as file:
                    yield _open(file, self.name)
        except InputError:
            raise
        except (Image.DecompressionBombError, Image.DecompressionBombWarning):
            raise InputError(f"{self.name} is over the limit of {MAX_PIXELS // 10**6} megapixels") from None
        except UnidentifiedImageError:
            raise InputError(f"{self.name} is empty, damaged or not a photo") from None
        except FileNotFoundError:
            raise InputError(f"{self.name} does not exist") from None
        except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
            raise InputError(f"{self.name} cannot be read: {error}") from None


def _open(file: BinaryIO, name: str) -> Image.Image:
    start = file.read(26)
    file.seek(0)
    # Pillow cannot open many scientific TIFFs, and keeps only the top 8 bits of 16-bit colour.
    is_deep_colour_png = start.startswith(b"\x89PNG") and start[24:] in (b"\x10\x02", b"\x10\x04", b"\x10\x06")
    if is_deep_colour_png or start.startswith((b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")):
        from countpipe.data import scientific

        image = scientific.open_png(file) if is_deep_colour_png else scientific.open_tiff(file, name)
        if image is not None:
            return image
    return Image.open(file, formats=FORMATS)


def _orientation(image: Image.Image) -> int:
    # Pillow reports a TIFF's size upright already, and would decode a whole PNG to look for late EXIF.
    if image.format == "TIFF" or (image.format == "PNG" and "exif" not in image.info):
        return 1
    return image.getexif().get(ExifTags.Base.Orientation, 1)


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        image = Image.fromarray(to_eight_bits(np.asarray(image)))
    if image.has_transparency_data:
        # What is under a transparent pixel is arbitrary, and viewers show white.
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def _from_array(pixels: np.ndarray) -> Image.Image:
    if pixels.ndim == 3 and pixels.shape[2] == 1:
        pixels = pixels[..., 0]
    is_picture = pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] in (3, 4))
    if not is_picture or not pixels.size or pixels.dtype.kind not in "buif":
        raise InputError(f"an array must be numbers shaped (height, width[, 3 or 4]), not {pixels.shape}")
    return Image.fromarray(to_eight_bits(pixels))


def is_photo(path: Path) -> bool:
    """True for a file named like a photo, so that a damaged one is reported, or holding one under another name."""
    if path.suffix.lower() in SUFFIXES:
        return True
    try:
        return path.is_file() and bool(Photo(path))
    except InputError:
        return False


def find_photos(paths: Iterable[str | os.PathLike[str]]) -> list[Path]:
    """Files as they are named, and the photos under folders. A folder with none stays, to be reported."""
    found: list[Path] = []
    for path in map(Path, paths):
        found += list(filter(is_photo, (path / file for file in list_folder(path).files))) or [path]
    return list(dict.fromkeys(found))
