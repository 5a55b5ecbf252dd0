import io

import pytest
from PIL import Image, ImageSequence

from countpipe.data.dataset import Dataset
from countpipe.data.readers import read_labels
from countpipe.evaluation.promotion import Contest
from countpipe.reporting.evaluation_report import Evaluated, write_evaluation_report
from countpipe.reporting.figures import count_distributions
from countpipe.reporting.pictures import counting_gif
from countpipe.reporting.tables import Table
from countpipe_tests.support.browser import browser_page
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


@pytest.mark.slow
def test_the_report_is_self_contained_and_an_object_named_script_stays_text(tmp_path):
    dataset = dataset_of(
        tmp_path / "set", [(image, 1) for image in range(1, 13) for _ in range(image)], [SCRIPT, "cat"]
    )
    rows = dataset.known_pairs("train").assign(predicted=1, low=0, high=2)
    curves = [{"epoch": epoch, "validation_loss": 1 / (epoch + 1)} for epoch in range(3)]
    models, plot = {"mlp": Evaluated(rows, curves, Contest(0.2, False))}, count_distributions({"pairs": rows})
    write_evaluation_report(tmp_path, "set", dataset, models, {}, plot)
    with browser_page() as page:
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(url := (tmp_path / "report.html").as_uri())
        assert page.title() == "countpipe: set"
        assert page.locator("script").count() == 0
        assert page.get_by_text(SCRIPT).first.is_visible()
        assert page.get_by_text("Higher counts").is_visible()
        assert page.evaluate(
            "document.images.length > 8 && [...document.images].every(image => image.naturalWidth > 0)"
        )
        assert [request for request in requests if not request.startswith("data:")] == [url]
