import base64
import html
import io
import re
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pytest
from PIL import Image, ImageColor, ImageSequence

from countpipe.data.dataset import Dataset
from countpipe.data.readers import read_labels
from countpipe.evaluation.metrics import summary
from countpipe.reporting import sentences, tables
from countpipe.reporting.evaluation_report import Evaluated, Evaluation, scored_up_to, write_evaluation_report
from countpipe.reporting.gallery import ANSWER_INK, FAULT_INK, LABEL_INK, gallery
from countpipe.reporting.gif import counting_gif
from countpipe.reporting.page import Verdict
from countpipe.reporting.tables import Table
from countpipe_tests.support.browser import browser_page
from countpipe_tests.support.crowds import centres, crowd, write_points
from countpipe_tests.support.pictures import coco_json, encoded, write_files

SCRIPT = "<script>document.title='ran'</script>"


def dataset_of(folder, annotations, names, **photos):
    files = {f"{number}.png": number for number in range(12)} | photos
    return Dataset.prepare(
        read_labels(write_files(folder, files | {"instances.json": coco_json(files, annotations, names)}))
    )


def test_the_gif_lights_each_kind_by_its_masks_or_else_its_boxes(tmp_path):
    whole = {"bbox": [0, 0, 64, 48]}
    annotations = [(13, 1, whole | {"segmentation": [[0, 48, 64, 48, 0, 0]]}), (13, 2, whole)]
    dataset = dataset_of(tmp_path, annotations, ["ramp", "wall"], white=encoded(Image.new("RGB", (64, 48), "white")))
    frames = [frame.convert("L") for frame in ImageSequence.Iterator(Image.open(io.BytesIO(counting_gif(dataset))))]
    lit = [[frame.getpixel(point) > 150 for point in ((40, 320), (440, 60))] for frame in frames]
    assert lit == [[True, False], [True, True]]


def test_names_stay_text_in_dagsters_markdown():
    assert Table(["a"], [["![x](y) | <b>"]]).markdown().splitlines()[-1] == r"| \!\[x\](y) \| \<b\> |"


def all_for_test(dataset):
    return replace(dataset, photos=dataset.photos.assign(split="test"))


def answered(dataset, split, predicted):
    rows = dataset.known_pairs(split)
    rows = rows.assign(predicted=predicted(rows), low=0, high=2, needs_review=False)
    return rows.assign(points=[np.float32([[48, 36]] * count).tobytes() for count in rows["predicted"]], boxes=b"")


def report(folder, dataset, rows):
    curves = [{"epoch": epoch, "validation_loss": 1 / (epoch + 1)} for epoch in range(3)]
    model = Evaluated("set-mlp version 3", datetime(2027, 1, 2, 9, tzinfo=UTC), None, rows, curves, "promoted")
    others, verdict = {"shipped": rows.assign(predicted=rows["count"] + 9)}, Verdict("It is better.", "good")
    evaluation = Evaluation("set", dataset, {"mlp": model}, others, verdict, 0.15, had="shipped")
    return write_evaluation_report(folder, evaluation), html.unescape((folder / "report.html").read_text())


@pytest.fixture(scope="module")
def dense(tmp_path_factory):
    """Twelve photos of 8, 20, 30 ... 120 nuts, all labelled at one place."""
    annotations = [(image, 1) for image in range(1, 13) for _ in range(image * 10 if image > 1 else 8)]
    return dataset_of(tmp_path_factory.mktemp("dense"), annotations, ["nut"])


def test_a_dense_report_opens_with_plain_sentences_and_leaves_no_count_out(dense, tmp_path):
    rows = answered(all_for_test(dense), "test", lambda rows: rows["count"] - rows["count"] // 10)
    metrics, page = report(tmp_path, all_for_test(dense), rows)
    assert metrics["counters"]["mlp"]["total"]["n"] == 12
    *parts, total = tables.by_count(metrics["counters"]).rows
    assert sum(row[1] for row in parts) == total[1] == 12
    said = [
        "It is better.",
        "set-mlp version 3 was trained on 2027-01-02 at 09:00 UTC",
        "within 15% of the truth 100% of the time, and exactly right 8.3% of the time.",
        "On average it is off by 6.4, where the true count averages 65.",
        "It tends to undercount: where the object is present, it finds 9.9% fewer",
        "With 12 test photos there are too few to tell",
        "what you had before (shipped) is exactly right 0% of the time, and off by 9.0",
        "Predicted against true",
        "The worst undercounts",
        "Each count",
    ]
    assert sorted(said, key=page.index) == said
    assert "Confusion" not in page


def test_with_no_test_photos_the_report_claims_no_score(dense, tmp_path):
    dataset = replace(dense, photos=dense.photos.head(1).assign(split="train"))
    metrics, page = report(tmp_path, dataset, answered(dataset, "train", lambda rows: rows["count"]))
    assert metrics["counters"] == {}
    assert "too few to tell" in page
    assert "On the photos that it learned from" in page
    assert "exactly right" not in page


def test_only_coco_is_scored_by_the_papers_limit(dense):
    coco = replace(dense, photos=dense.photos.assign(path="/data/val2017/1.jpg"), objects=list(map(str, range(80))))
    assert (scored_up_to(coco), scored_up_to(replace(coco, photos=dense.photos))) == (9, None)


def test_the_weakest_object_is_named(tmp_path):
    dataset = all_for_test(dataset_of(tmp_path, [(n, kind) for n in range(1, 13) for kind in (1, 2)], ["cat", "dog"]))
    rows = answered(dataset, "test", lambda rows: np.where(rows["object"] == "dog", 3, 1))
    assert "It is weakest on dog (off by 2.0 on average, 12 photos)." in sentences.performance(summary(rows), dataset)


def picture_of(card):
    return Image.open(io.BytesIO(base64.b64decode(card["picture"].partition(",")[2])))


def test_among_many_things_the_missed_label_and_the_false_find_are_red(tmp_path):
    picture, boxes = crowd(0, 14, 14, empty_share=0)
    labels = centres(boxes["disc"])
    blank = Image.new("RGB", picture.size, "grey")
    dataset = all_for_test(Dataset.prepare(read_labels(write_points(tmp_path, [(blank, boxes)]))))
    found = np.float32([*labels[2:], (280, 280)])
    rows = answered(dataset, "test", lambda rows: len(found)).assign(points=[found.tobytes()])
    drawn = np.array(picture_of(gallery(rows, dataset, 1)["The worst undercounts"][0]), int)
    red = np.argwhere((abs(drawn - ImageColor.getrgb(FAULT_INK)) < 50).all(-1))[:, ::-1]
    is_near = np.linalg.norm(red[:, None] - np.array([*labels[:2], found[-1]]), axis=-1) < 14
    assert is_near.any(0).all() and is_near.any(1).all()


def test_a_large_undercount_is_not_crowded_out_by_false_alarms_and_is_drawn_with_its_labels(tmp_path):
    dataset = all_for_test(dataset_of(tmp_path, [(1, 1)] * 13 + [(2, 1)] * 2 + [(3, 2)], ["cat", "dog"]))
    cards = gallery(answered(dataset, "test", lambda rows: np.where(rows["count"] > 0, 1, 3)), dataset, 4)
    assert [(card["predicted"], card["count"]) for card in cards["The worst undercounts"]] == [(1, 13), (1, 2)]
    assert [(card["predicted"], card["count"]) for card in cards["The worst overcounts"]] == [(3, 0)] * 4
    picture = picture_of(cards["The worst undercounts"][0])
    scale = picture.width / 64
    assert picture.width >= 500
    for place, ink in (((8 * scale + 1, 12 * scale), LABEL_INK), ((48 * scale, 36 * scale), ANSWER_INK)):
        assert picture.getpixel(place) == pytest.approx(ImageColor.getrgb(ink), abs=60)


@pytest.mark.slow
def test_the_report_is_self_contained_fits_a_phone_and_an_object_named_script_stays_text(tmp_path):
    annotations = [(image, 1) for image in range(1, 13) for _ in range(image)]
    dataset = all_for_test(dataset_of(tmp_path / "set", annotations, [SCRIPT, "cat"]))
    report(tmp_path, dataset, answered(dataset, "test", lambda rows: 1))
    with browser_page() as page:
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.set_viewport_size({"width": 360, "height": 700})
        page.goto(url := (tmp_path / "report.html").as_uri())
        assert page.title() == "countpipe: set"
        assert page.locator("script").count() == 0
        assert page.get_by_text(re.compile(re.escape(SCRIPT[:-9]))).first.is_visible()
        assert page.get_by_text("Higher counts").is_visible()
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        assert page.locator("figure img").first.bounding_box()["width"] > 300
        assert page.evaluate(
            "document.images.length > 8 && [...document.images].every(image => image.naturalWidth > 0)"
        )
        assert [request for request in requests if not request.startswith("data:")] == [url]
