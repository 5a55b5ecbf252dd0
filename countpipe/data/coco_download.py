"""The official COCO 2017 files: all of them, or only the photos of a trial."""

from __future__ import annotations

import math
import re
from pathlib import Path

import msgspec

from countpipe.data.downloads import Client, DownloadError, download, remote_size, require_space, unpack
from countpipe.data.json_files import read_json
from countpipe.data.photos import Photo
from countpipe.errors import InputError
from countpipe.files import atomically, digest
from countpipe.progress import in_threads, progress

OFFICIAL_URL = "http://images.cocodataset.org"
PARTS = ("train2017", "val2017")
BYTES_PER_PHOTO = 200_000
# Single photos are fetched in threads, and Ctrl-C has to wait for those.
PHOTO_OUTAGE_SECONDS = 60


class _Image(msgspec.Struct):
    id: int
    file_name: str


class _OfImage(msgspec.Struct):
    image_id: int


class _RawFile(msgspec.Struct):
    images: list[msgspec.Raw]
    annotations: list[msgspec.Raw]
    categories: msgspec.Raw


def download_coco(folder: Path, base_url: str, photo_limit: int | None) -> Path:
    """Fetch what is missing, and return the dataset's folder. A limit is split 4 to 1 between train and val."""
    base_url, whole = base_url.rstrip("/"), folder / "whole"
    with Client() as client:
        archives = {"annotations": f"{base_url}/annotations/annotations_trainval2017.zip"}
        archives |= {} if photo_limit else {part: f"{base_url}/zips/{part}.zip" for part in PARTS}
        archives = {name: url for name, url in archives.items() if not (whole / name).is_dir()}
        if archives:
            sizes = [remote_size(client, url) for url in archives.values()]
            fetched = sum(file.stat().st_size for file in folder.glob("*.zip*"))
            # Each archive is deleted once it is unpacked, so only the largest is ever on disk twice.
            require_space(folder, sum(sizes) + max(sizes) - fetched, "COCO")
        for name, url in archives.items():
            download(client, url, archive := folder / url.rpartition("/")[2])
            unpack(archive, name, whole / name, lambda file: not file.endswith(".json") or "/instances_" in file)
        if not photo_limit:
            return whole
        trial, held_out = folder / f"trial-{photo_limit}", math.ceil(photo_limit / 5)
        for part, count in zip(PARTS, (photo_limit - held_out, held_out), strict=True):
            _download_some(client, f"{base_url}/{part}", whole, trial, part, count)
        return trial


def _download_some(client: Client, url: str, whole: Path, trial: Path, part: str, count: int) -> None:
    labels = Path("annotations", f"instances_{part}.json")
    if (trial / labels).exists():
        return
    content = read_json(whole / labels, _RawFile)
    try:
        # By hash, so that a higher limit keeps the photos of a lower one.
        images = sorted(
            ((msgspec.json.decode(raw, type=_Image), raw) for raw in content.images), key=lambda i: digest(i[0].id)
        )
        chosen = {image.id: image.file_name for image, _ in images[:count]}
        annotations = [raw for raw in content.annotations if msgspec.json.decode(raw, type=_OfImage).image_id in chosen]
    except msgspec.DecodeError as error:
        raise DownloadError(f"{whole / labels} is not an official annotation file: {error}") from None
    require_space(trial, len(chosen) * BYTES_PER_PHOTO, f"{len(chosen)} photos")

    def download_photo(name: str) -> None:
        if not re.fullmatch(r"[\w-]+\.\w+", name):
            raise DownloadError(f"{whole / labels} names a photo outside its folder: {name}")
        download(client, f"{url}/{name}", target := trial / part / name, PHOTO_OUTAGE_SECONDS)
        try:
            Photo(target).fitted(64)
        except InputError:
            target.unlink()
            raise DownloadError(f"{url}/{name} is not a whole photo. Run again to fetch it anew") from None

    list(progress(part, len(chosen), iterable=in_threads(download_photo, chosen.values(), threads=8), unit="photo"))
    with atomically(trial / labels) as draft:
        draft.write_bytes(
            msgspec.json.encode(_RawFile([raw for _, raw in images[:count]], annotations, content.categories))
        )
