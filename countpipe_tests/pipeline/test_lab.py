import re

import pytest

import countpipe
from countpipe.data.dataset import Dataset
from countpipe.data.readers import read_labels
from countpipe.errors import InputError
from countpipe.generating.shape_files import write_easy_vqa
from countpipe.generating.shapes import ShapeSettings, painted, pictures
from countpipe.kinds import KINDS
from countpipe.kinds.description import Kind
from countpipe.models.box_count import FUSIONS, READS
from countpipe.pipeline.experiments import trials
from countpipe.pipeline.settings import Settings
from countpipe.training.loop import Schedule
from countpipe.training.shapes import ShapeData, fit_shape_model
from countpipe_tests.support.commands import REPOSITORY
from countpipe_tests.support.homes import metrics, run, versions


def lab(images, **more):
    return {"shapes": {"train_images": images, "test_images": 100}, **more}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    write_easy_vqa(folder := tmp_path_factory.mktemp("shapes"), ShapeSettings(train_images=150, test_images=5))
    return ShapeData(Dataset.prepare(read_labels(folder)), crop_size=15)


@pytest.mark.parametrize(
    "options", [*({"fusion": name} for name in FUSIONS), *({"reads": name} for name in READS[1:])], ids=str
)
def test_every_fusion_and_input_learns(data, options):
    curves = fit_shape_model(data, "box-count", options, Schedule(3, 4e-3, 0, 3)).curves
    assert curves[-1]["train_loss"] < curves[1]["train_loss"]


@pytest.mark.slow
def test_box_count_beats_the_baseline_and_counts_a_bare_picture(home):
    run(models=["easy-vqa", "box-count"], lab=lab(2500, big=True))
    scores = metrics(home, report="shapes_report")["trials"]
    assert scores["box-count"]["accuracy"] > 0.97 > scores["easy-vqa"]["accuracy"]
    assert "shapes-box-count/1*" in versions(home)
    counter = countpipe.load("models:/shapes-box-count@champion")
    shapes = max(pictures(ShapeSettings(seed=9, test_images=20), "test"), key=len)
    results = counter.count_objects(painted(shapes, 64), ["shapes", "red"])
    assert [result.count for result in results.values()] == [5, sum(shape.colour == "red" for shape in shapes)]
    with pytest.raises(InputError, match="does not know the word 'dog'"):
        counter.count(painted(shapes, 64), "dogs")


@pytest.mark.slow
def test_comparing_candidates_mends_duplicate_boxes(home):
    run(lab=lab(8000, experiment="duplicates"))
    scores = metrics(home, report="duplicates_experiment")["trials"]
    assert scores["score-and-sum"]["too_high"] > 0.1
    assert scores["compare"]["accuracy"] > 0.95


def test_the_noise_experiment_is_the_write_ups():
    planned = [trial.shapes for trial in trials(Settings.checked({"lab": {"experiment": "noise"}}))]
    expected = [(most, size, noisy, 8000) for most, size in ((5, 64), (7, 72), (10, 80)) for noisy in (False, True)]
    assert [(one.max_shapes, one.image_size, one.noisy_boxes, one.train_images) for one in planned] == expected


@pytest.mark.slow
def test_the_guides_own_model(home, tmp_path, monkeypatch):
    model_file, registry_line = re.findall(
        r"```python\n(.*?)```", (REPOSITORY / "docs/shapes.md").read_text(), re.DOTALL
    )
    (tmp_path / "mean_colour.py").write_text(model_file)
    monkeypatch.setattr("countpipe.models.__path__", [*countpipe.models.__path__, str(tmp_path)])
    kind = Kind(*re.findall('"(.*?)"', registry_line))
    monkeypatch.setitem(KINDS, kind.name, kind)
    run(models=["mean-colour"], lab=lab(1200))
    assert metrics(home, report="shapes_report")["trials"]["mean-colour"]["accuracy"] > 0.7
    assert versions(home) == ["shapes-mean-colour/1*"]
