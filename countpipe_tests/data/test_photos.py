import io
import os
import struct
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from countpipe.data.catalog import verified_photo
from countpipe.data.photos import Photo, find_photos
from countpipe.errors import CountpipeError, InputError
from countpipe.files import file_digest
from countpipe_tests.support.pictures import encoded, patchwork, write_files

PLAIN = patchwork(1, (160, 120))
GREY = PLAIN.convert("L")
STORED_AS = {
    2: "FLIP_LEFT_RIGHT",
    3: "ROTATE_180",
    4: "FLIP_TOP_BOTTOM",
    5: "TRANSPOSE",
    6: "ROTATE_90",
    7: "TRANSVERSE",
    8: "ROTATE_270",
}


def difference(source, expected):
    photo = Photo(source)
    assert photo.size == expected.size
    return np.abs(np.asarray(photo.resized(expected.size), float) - np.asarray(expected.convert("RGB"))).mean()


def grey_as(dtype, white):
    return Image.fromarray((np.asarray(GREY) / 255 * white).astype(dtype))


FORMS = {
    "greyscale": (lambda: encoded(GREY), GREY),
    "palette": (lambda: encoded(PLAIN.quantize()), PLAIN),
    "gif": (lambda: encoded(PLAIN, "GIF"), PLAIN),
    "opaque alpha": (lambda: encoded(PLAIN.convert("RGBA")), PLAIN),
    "cmyk jpeg": (lambda: encoded(PLAIN.convert("CMYK"), "JPEG", quality=95), PLAIN),
    "cmyk tiff": (lambda: encoded(PLAIN.convert("CMYK"), "TIFF"), PLAIN),
    "16-bit png": (lambda: encoded(grey_as(np.uint16, 65535)), GREY),
    "12 bits in 16": (lambda: encoded(grey_as(np.uint16, 4095), "TIFF"), GREY),
    "float to 1": (lambda: encoded(grey_as(np.float32, 1), "TIFF"), GREY),
    "float to 255": (lambda: encoded(grey_as(np.float32, 255), "TIFF"), GREY),
    "heic": (lambda: encoded(PLAIN, "HEIF", quality=95), PLAIN),
    "webp": (lambda: encoded(PLAIN, "WEBP", quality=95), PLAIN),
    "multi-picture jpeg": (lambda: encoded(PLAIN, "MPO", save_all=True, append_images=[patchwork(2)]), PLAIN),
    "pil image": (lambda: PLAIN, PLAIN),
    "array": (lambda: np.asarray(PLAIN), PLAIN),
    "float array": (lambda: np.asarray(PLAIN) / 255, PLAIN),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_plain_photo(form):
    make, expected = FORMS[form]
    assert difference(make(), expected) < 5


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "HEIF"])
@pytest.mark.parametrize("orientation", STORED_AS)
def test_exif_rotation_is_applied_once(kind, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    content = encoded(PLAIN.transpose(Image.Transpose[STORED_AS[orientation]]), kind, exif=exif.tobytes())
    assert difference(content, PLAIN) < 5
    assert difference(Image.open(io.BytesIO(content)), PLAIN) < 5


def test_what_is_under_transparency_is_white():
    assert difference(encoded(Image.new("RGBA", (20, 20), (255, 0, 0, 0))), Image.new("RGB", (20, 20), "white")) == 0


def test_a_reduced_decode_shows_the_same_region():
    large = patchwork(3, (1603, 1201))
    region = (400, 300, 1200, 900)
    seen = Photo(encoded(large, "JPEG", quality=95)).resized((80, 60), region)
    assert difference(seen, large.resize((80, 60), box=region)) < 2


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "HEIF"])
def test_a_truncated_file_is_an_error_that_names_it(kind, tmp_path):
    content = encoded(PLAIN, kind)
    (file := tmp_path / "cut.jpg").write_bytes(content[: len(content) * 2 // 3])
    with pytest.raises(InputError, match=r"cut\.jpg"):
        Photo(file).fitted(64)


def test_too_many_pixels_are_refused_from_the_header_alone():
    content = bytearray(encoded(PLAIN))
    content[16:24] = struct.pack(">II", 30_000, 30_000)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    with pytest.raises(InputError, match="250 megapixels"):
        Photo(bytes(content))


@given(st.sampled_from(["JPEG", "PNG", "WEBP", "GIF", "BMP"]), st.integers(0, 600), st.binary(min_size=1, max_size=6))
def test_a_damaged_file_decodes_or_raises_our_error(kind, place, noise):
    content = encoded(patchwork(4), kind)
    try:
        assert Photo(content[:place] + noise + content[place + len(noise) :]).resized((8, 8)).mode == "RGB"
    except InputError as error:
        assert "the photo" in str(error)


def test_a_search_finds_photos_by_content_and_passes_over_system_files(tmp_path):
    wanted = ["A.JPG", "café, 2.png", "no extension", "nested/deep/b.dat"]
    junk = {".hidden.jpg": 1, "__MACOSX/._A.JPG": 1, "Thumbs.db": 1, "notes.txt": "text", ".git/c.jpg": 1}
    write_files(tmp_path, dict.fromkeys(wanted, 1) | junk)
    (tmp_path / "nested" / "loop").symlink_to(tmp_path)
    assert [path.relative_to(tmp_path).as_posix() for path in find_photos([tmp_path])] == wanted


def test_a_pipe_is_passed_over_in_a_folder_and_refused_by_name(tmp_path):
    write_files(tmp_path, {"a.png": 1})
    os.mkfifo(tmp_path / "pipe.jpg")
    assert find_photos([tmp_path]) == [tmp_path / "a.png"]
    with pytest.raises(InputError, match="is a pipe"):
        Photo(tmp_path / "pipe.jpg")


def test_tiles_cut_in_threads_between_whole_views_are_the_tiles_cut_alone():
    content = encoded(patchwork(5, (1600, 1200)), "JPEG")
    regions = [region for left in range(0, 1500, 100) for region in ((left, 0, left + 100, 100), None)]
    photo = Photo(content)
    with ThreadPoolExecutor(4) as pool:
        tiles = list(pool.map(lambda region: photo.resized((100, 100), region), regions))
    assert tiles[-2:] == [Photo(content).resized((100, 100), region) for region in regions[-2:]]


def test_a_photo_that_was_replaced_is_not_taken_for_the_one_that_was_hashed(tmp_path):
    file = write_files(tmp_path, {"a.png": 1}) / "a.png"
    content_hash = file_digest(file)
    photo = verified_photo(str(file), content_hash)
    write_files(tmp_path, {"a.png": 2})
    assert photo.resized((64, 48)) == patchwork(1)
    with pytest.raises(CountpipeError, match=r"a\.png changed"):
        verified_photo(str(file), content_hash)
