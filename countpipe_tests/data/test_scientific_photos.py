import io

import imagecodecs
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st

from countpipe.data.photos import Photo
from countpipe.errors import InputError
from countpipe_tests.support.pictures import discs, patchwork

SPOTS = np.asarray(discs(["black"] * 5, cell=24).convert("L")) < 128
COLOUR = np.asarray(patchwork(1, (80, 60)))


def tiff(*arrays, **options):
    with tifffile.TiffWriter(file := io.BytesIO(), imagej=options.pop("imagej", False)) as writer:
        for array in arrays:
            writer.write(array, **options)
    return file.getvalue()


def seen(source):
    photo = Photo(source)
    return np.asarray(photo.resized(photo.size), float)


def spots(dark, bright, dtype, odd_pixel=None):
    pixels = np.where(SPOTS, bright, dark).astype(dtype)
    if odd_pixel is not None:
        pixels[1, 1] = odd_pixel
    return pixels


def with_border(value):
    pixels = spots(20, 23, np.float32)
    pixels[:4] = value
    return pixels


SPOTTED = {
    "a hot pixel": lambda: tiff(spots(100, 400, np.uint16, 65535)),
    "an offset": lambda: tiff(spots(32768, 33000, np.uint16)),
    "an offset and a dead pixel": lambda: tiff(spots(32768, 33000, np.uint16, 0)),
    "negative numbers": lambda: tiff(spots(-900, -200, np.int16)),
    "32 bits": lambda: tiff(spots(2e6, 3e6, np.uint32)),
    "tiny floats": lambda: tiff(spots(1e-6, 4e-6, np.float64, np.inf)),
    "half floats": lambda: tiff(spots(0, 1, np.float16, np.nan)),
    "a border with no data": lambda: tiff(with_border(-9999), extratags=[(42113, "s", 0, "-9999")]),
    "white is zero": lambda: tiff(spots(4000, 100, np.uint16), photometric="miniswhite"),
    "compressed tiles": lambda: tiff(spots(100, 400, np.uint16), compression="lzw", tile=(16, 16)),
    "the last of a microscope's channels": lambda: tiff(
        np.stack([spots(0, 0, np.uint16)] * 3 + [spots(100, 400, np.uint16)]), imagej=True, metadata={"axes": "CYX"}
    ),
    "an array with a hot pixel": lambda: spots(100, 400, np.uint16, 65535),
}
DEEP = COLOUR.astype(np.uint16) * 4
COLOURED = {
    "10 bits in 16": lambda: tiff(DEEP, photometric="rgb"),
    "10 bits in a png": lambda: imagecodecs.png_encode(DEEP),
    "floats": lambda: tiff(COLOUR / np.float32(255), photometric="rgb"),
    "a plane for each band": lambda: tiff(np.moveaxis(DEEP, 2, 0), photometric="minisblack", planarconfig="separate"),
    "three 8-bit bands": lambda: tiff(COLOUR, photometric="minisblack", planarconfig="contig"),
    "five bands": lambda: tiff(np.dstack([DEEP, DEEP[..., :2]]), photometric="minisblack", planarconfig="contig"),
    "five unmarked bands": lambda: tiff(np.dstack([DEEP, DEEP[..., :2]])),
    "infrared marked as alpha": lambda: tiff(np.dstack([COLOUR, COLOUR[..., 0]]), photometric="rgb"),
    "opaque alpha": lambda: tiff(np.dstack([DEEP, np.full((60, 80), 65535, np.uint16)]), photometric="rgb"),
    "on its side": lambda: tiff(np.rot90(DEEP), photometric="rgb", extratags=[(274, "H", 1, 6)]),
}


@pytest.mark.parametrize("form", SPOTTED)
def test_objects_stand_out_whatever_the_range(form):
    grey = seen(SPOTTED[form]()).mean(2)
    assert np.median(grey[SPOTS]) - np.median(grey[~SPOTS]) > 60


@pytest.mark.parametrize("form", COLOURED)
def test_deep_colour_gives_the_plain_photo(form):
    assert np.abs(seen(COLOURED[form]()) - COLOUR).mean() < 2


def test_one_small_object_is_not_taken_for_a_hot_pixel():
    pixels = np.random.default_rng(0).normal(500, 5, (600, 600)).astype(np.uint16)
    pixels[10:14, 10:14] = 3000
    picture = seen(tiff(pixels))
    assert picture[11, 11, 0] > 150 and picture[100:].std() < 3


@pytest.mark.parametrize(
    "make",
    [
        lambda: tiff(np.stack([spots(0, 255, np.uint8)] * 2), imagej=True, metadata={"axes": "ZYX"}),
        lambda: tiff(COLOUR, COLOUR, metadata=None),
        lambda: tiff(COLOUR, spots(0, 9, np.uint16)),
    ],
)
def test_a_stack_is_refused_with_its_number_of_pages(make):
    with pytest.raises(InputError, match="stack of 2 pages"):
        Photo(make())


def test_a_thumbnail_is_not_a_page():
    with tifffile.TiffWriter(file := io.BytesIO()) as writer:
        writer.write(COLOUR[::7, ::7], subfiletype=1, metadata=None)
        writer.write(COLOUR, metadata=None)
    assert np.array_equal(seen(file.getvalue()), COLOUR)


@given(st.integers(4, 260), st.binary(min_size=1, max_size=2))
def test_a_damaged_tiff_decodes_or_raises_our_error(place, noise):
    content = tiff(DEEP[:8, :8], photometric="rgb")
    try:
        assert Photo(content[:place] + noise + content[place + len(noise) :]).resized((8, 8)).mode == "RGB"
    except InputError as error:
        assert "the photo" in str(error)
