"""Counting, uploading, opening labels and taking results away, through the API."""

import csv
import io
import json
import os
import zipfile

import numpy as np
import pytest
from PIL import Image

from countpipe.counting.point_counter import example_counter
from countpipe.data.labels import count_table
from countpipe.data.readers import read_labels
from countpipe_tests.support.app import Api, served, write_beans
from countpipe_tests.support.commands import wait_for
from countpipe_tests.support.pictures import coco_json, encoded, patchwork, write_files


def table(response):
    return list(csv.DictReader(io.StringIO(response.content.decode("utf-8-sig"))))


def fingerprint(folder):
    return {file: (file.stat().st_ctime_ns, file.is_file() and file.read_bytes()) for file in folder.rglob("*")}


def test_it_counts_as_the_library_does_and_a_bad_photo_costs_its_own_row(tmp_path):
    folder = tmp_path / "trays"
    layouts = write_beans(folder, {"a.jpg": 5, "more/b.heic": 3}, (280, 220))
    write_files(folder, {"broken.jpg": b"no photo", "cut.png": encoded(patchwork(1, (300, 200)))[:3000]})
    before, boxes = fingerprint(folder), [bean.box for bean in layouts["a.jpg"][:2]]
    with served(folder) as client:
        trays = Api(client, "trays")
        trays.send("POST", "objects", name="beans")
        trays.send("PUT", "objects/1/examples", photo=1, boxes=boxes)
        (layer,) = trays.send("POST", "photos/1/count")["layers"]
        expected = example_counter(False).count(folder / "a.jpg", examples=boxes)
        assert np.allclose(sorted(layer["suggested"]), sorted(expected.points), atol=0.06)

        wait_for(lambda: not trays.send("GET")["waiting"])
        rows = {row["image"]: row for row in table(trays.send("GET", "counts.csv"))}
        assert [rows["a.jpg"][key] for key in ("count", "low", "high")] == ["5", str(expected.low), str(expected.high)]
        assert (rows["more/b.heic"]["count"], rows["more/b.heic"]["status"]) == ("3", "counted")
        for name in ("broken.jpg", "cut.png"):
            assert (rows[name]["count"], rows[name]["status"], rows[name]["error"].split()[0]) == ("", "failed", name)
        totals = table(trays.send("GET", "totals.csv"))
        assert [(row["folder"], row["count"], row["not_counted"]) for row in totals] == [
            (".", "5", "2"),
            ("more", "3", "0"),
        ]
    assert fingerprint(folder) == before


@pytest.fixture
def labelled(tmp_path):
    """Three photos with COCO boxes. The second is empty, and the third has a crowd."""
    names = ["=café.png", "sub/b.png", "sub/c.png"]
    boxes = [(1, 1), (1, 2, {"bbox": [40, 20, 10, 10]}), (3, 1), (3, 1, {"iscrowd": 1})]
    labels = coco_json(names, boxes, ("cat", "=1+1"))
    folder = write_files(tmp_path / "pets", {name: seed for seed, name in enumerate(names)} | {"labels.json": labels})
    with served(folder) as client:
        yield Api(client, "pets"), folder


def test_labels_open_as_dots_and_never_replace_corrections(labelled):
    pets, _ = labelled
    assert pets.send("GET")["has_label_files"]
    assert pets.send("POST", "labels", checked=True) == {"photos": 3, "dots": 3, "kept": 0, "left_out": []}
    assert [layer["own"] for layer in pets.photo("=café.png")["layers"]] == [[[16, 12]], [[45, 25]]]
    assert [row["summary"]["status"] for row in pets.rows().values()] == ["checked", "checked", "edited"]
    pets.edit("=café.png", layers=[{"object": 1, "add": [[3, 3]]}])
    assert pets.send("POST", "labels", checked=False)["kept"] == 3
    assert pets.photo("=café.png")["layers"][0]["own"] == [[16, 12], [3, 3]]


def test_the_start_page_knows_a_folder_that_is_new(tmp_path):
    with served(write_files(tmp_path / "trays", {"a.png": 1, "b.png": 2})) as client:
        assert client.get("/api/welcome").json()["collections"] == [{"name": "trays", "photos": 2}]


def test_downloads(labelled, tmp_path):
    pets, folder = labelled
    pets.send("POST", "labels", checked=True)
    first = table(pets.send("GET", "counts.csv"))[1]
    assert [first[key] for key in ("image", "object", "count", "status")] == ["'=café.png", "'=1+1", "1", "checked"]
    assert [(total["folder"], total["count"], total["checked"]) for total in pets.send("GET", "totals")][2] == (
        "sub",
        1,
        1,
    )

    archive = zipfile.ZipFile(io.BytesIO(pets.send("GET", "pictures.zip?only_checked=true").content))
    assert archive.namelist() == ["=café-counted.jpg", "sub/b-counted.jpg"]
    red, green, blue = Image.open(archive.open("=café-counted.jpg")).getpixel((16, 12))
    assert min(red, green) > 180 > 80 > blue

    (folder / "labels.json").write_text(json.dumps(pets.send("GET", "labels.json")))
    counts = count_table(read_labels(folder))
    assert counts.groupby("image")["count"].sum().to_dict() == {"=café.png": 2, "sub/b.png": 0, "sub/c.png": 1}


def test_uploads_never_replace_one_another(home):
    with served() as client:
        name = client.post("/api/collections", json={"name": "../shapes/"}).json()["name"]
        assert name == "shapes-2"  # The built-in dataset has that name.
        for seed in (1, 2, 1):
            content = encoded(patchwork(seed), "TIFF")
            assert client.put(
                f"/api/collections/{name}/files?path=day%001/9%E2%80%AFAM.tif", content=content
            ).is_success
        (uploaded := Api(client, name)).send("POST", "rescan")
        assert sorted(uploaded.rows()) == ["day_1/9\u202fAM-2.tif", "day_1/9\u202fAM.tif"]
    with served() as client:
        assert client.get("/api/welcome").json()["collections"] == [{"name": name, "photos": 2}]


def test_pictures_are_upright_and_tiles_fit_together(tmp_path):
    picture, exif = patchwork(1, (1100, 300)), Image.Exif()
    exif[0x0112] = 6
    folder = write_files(tmp_path / "wide", {os.fsdecode(b"caf\xe9.jpg"): encoded(picture, "JPEG", exif=exif)})
    with served(folder) as client:
        wide = Api(client, "wide")
        assert [wide.photo("caf\\xe9.jpg")[key] for key in ("width", "height")] == [300, 1100]
        parts = ("overview", "tiles/0/0/0", "tiles/0/0/1", "tiles/1/0/0")
        whole, top, bottom, half = (
            Image.open(io.BytesIO(wide.send("GET", f"photos/1/{part}").content)) for part in parts
        )
        upright = np.asarray(picture.transpose(Image.Transpose.ROTATE_270), float)
        assert np.abs(np.vstack([top, bottom]) - upright).mean() < 3
        assert (np.abs(whole - upright).mean() < 3, half.size) == (True, (150, 550))
        assert client.get(f"{wide.base}/photos/1/tiles/0/1/0").status_code == 404
