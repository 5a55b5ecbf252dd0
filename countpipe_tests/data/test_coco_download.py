import io
import json
import shutil
import zipfile
from types import SimpleNamespace

import pytest

from countpipe.data import downloads
from countpipe.data.coco_download import download_coco
from countpipe.data.readers import read_labels
from countpipe.errors import CountpipeError
from countpipe_tests.support.commands import free_port
from countpipe_tests.support.pictures import coco_json, encoded, patchwork
from countpipe_tests.support.servers import serving

TRAIN_ZIP = "/zips/train2017.zip"


def zipped(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, value in files.items():
            archive.writestr(name, value)
    return content.getvalue()


class Mirror:
    """The official layout, with faults to switch on."""

    def __init__(self):
        self.files, self.requests, self.cuts, self.honours_range = {}, [], 0, True
        labels = {"annotations/captions_val2017.json": "{}"}
        for part, numbers in (("train2017", range(12)), ("val2017", range(12, 16))):
            photos = {f"{number:012}.jpg": encoded(patchwork(number), "JPEG") for number in numbers}
            self.files |= {f"/{part}/{name}": content for name, content in photos.items()}
            self.files[f"/zips/{part}.zip"] = zipped({f"{part}/{name}": content for name, content in photos.items()})
            labels[f"annotations/instances_{part}.json"] = json.dumps(
                coco_json(photos, [(n + 1, 1) for n in range(len(photos))])
            )
        self.files["/annotations/annotations_trainval2017.zip"] = zipped(labels)

    def __call__(self, request):
        if (body := self.files.get(request.path)) is None:
            return request.reply(status=404)
        status, headers, asked = 200, {}, request.headers["Range"]
        if request.command == "GET":
            self.requests.append((request.path, asked))
        if asked and self.honours_range:
            start = int(asked[6:-1])
            status, headers, body = 206, {"Content-Range": f"bytes {start}-{len(body) - 1}/{len(body)}"}, body[start:]
        is_cut = request.command == "GET" and request.path == TRAIN_ZIP and self.cuts > 0
        self.cuts -= is_cut
        return request.reply(body[:1000] if is_cut else body, status, headers, length=len(body))


@pytest.fixture
def mirror():
    with serving(server := Mirror()) as server.url:
        yield server


def assert_whole(folder, mirror):
    photos = read_labels(folder).photos
    assert len(photos) == 16
    assert all((folder / name[1:]).read_bytes() == body for name, body in mirror.files.items() if name.endswith(".jpg"))
    assert not list(folder.parent.glob("*.zip*"))


def test_everything_is_fetched_once(mirror, tmp_path):
    assert_whole(download_coco(tmp_path, mirror.url, None), mirror)
    download_coco(tmp_path, mirror.url, None)
    assert len(mirror.requests) == 3


@pytest.mark.parametrize("honours_range", [True, False])
def test_a_cut_connection_is_resumed(honours_range, mirror, tmp_path):
    mirror.cuts, mirror.honours_range = 2, honours_range
    assert_whole(download_coco(tmp_path, mirror.url, None), mirror)
    ranges = [asked for path, asked in mirror.requests if path == TRAIN_ZIP]
    assert ranges == [None, "bytes=1000-", "bytes=2000-" if honours_range else "bytes=1000-"]


@pytest.fixture
def clock(monkeypatch):
    """Time that passes only while a download sleeps."""
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    clock.sleep = lambda seconds: setattr(clock, "now", clock.now + seconds)
    monkeypatch.setattr(downloads, "time", clock)
    return clock


def test_an_outage_is_waited_out_for_a_quarter_of_an_hour(clock, tmp_path, capsys):
    mirror, back_at = Mirror(), 20 * 60

    def respond(request):
        return request.reply(status=503) if request.path == TRAIN_ZIP and clock.now < back_at else mirror(request)

    with serving(respond) as url:
        with pytest.raises(CountpipeError, match=r"HTTP 503\. Run again to resume"):
            download_coco(tmp_path, url, None)
        assert clock.now == pytest.approx(15 * 60)
        assert_whole(download_coco(tmp_path, url, None), mirror)
    assert "Trying again for 15 more minutes" in capsys.readouterr().err


def test_a_server_that_never_answered_is_given_up_at_once(clock, tmp_path):
    with pytest.raises(CountpipeError, match="could not be downloaded"):
        download_coco(tmp_path, f"http://127.0.0.1:{free_port()}", None)
    assert clock.now < 5


@pytest.mark.parametrize("damage", ["flipped byte", "not a zip", "escaping path"])
def test_a_corrupt_archive_is_named_leaves_nothing_and_is_fetched_anew(damage, mirror, tmp_path):
    good = mirror.files[TRAIN_ZIP]
    mirror.files[TRAIN_ZIP] = {
        "flipped byte": good[:3000] + bytes([good[3000] ^ 255]) + good[3001:],
        "not a zip": b"<html>",
        "escaping path": zipped({"train2017/../../../escaped.jpg": "x"}),
    }[damage]
    with pytest.raises(CountpipeError, match=r"train2017\.zip is corrupt"):
        download_coco(tmp_path / "coco", mirror.url, None)
    assert not list(tmp_path.rglob("*.jpg"))
    mirror.files[TRAIN_ZIP] = good
    assert_whole(download_coco(tmp_path / "coco", mirror.url, None), mirror)


def test_a_limit_fetches_only_those_photos(mirror, tmp_path):
    labels = read_labels(download_coco(tmp_path, mirror.url, 5))
    assert labels.photos["given_split"].tolist() == ["train"] * 4 + ["val"]
    assert (len(labels.instances), labels.missing, len(mirror.requests)) == (5, [], 6)


def test_a_missing_file_is_named(mirror, tmp_path):
    del mirror.files[TRAIN_ZIP]
    with pytest.raises(CountpipeError, match=r"train2017\.zip could not be downloaded: HTTP 404"):
        download_coco(tmp_path, mirror.url, None)


def test_free_disk_is_checked_before_anything_is_fetched(mirror, tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    with pytest.raises(CountpipeError, match="GB of disk"):
        download_coco(tmp_path, mirror.url, None)
    assert mirror.requests == []
