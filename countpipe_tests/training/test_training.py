import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch

import countpipe
from countpipe.counting.bundle import read_manifest
from countpipe.data.dataset import Dataset
from countpipe.data.readers import read_labels
from countpipe.files import file_digest
from countpipe.generating.shape_files import write_coco
from countpipe.generating.shapes import ShapeSettings
from countpipe.models.mlp import CountMlp
from countpipe.training import shipped
from countpipe.training.loop import Schedule, fit
from countpipe.training.ranges import calibrate_crowds
from countpipe_tests.support.homes import metrics, run
from countpipe_tests.support.pictures import discs, encoded, write_files


def fitted(errors, seed=0):
    """Train on noise while validation reports a fixed story. Returns the result and the weights at each epoch."""
    random, seen = np.random.default_rng(0), []
    batch = {name: random.normal(size=(8, 512)).astype(np.float32) for name in ("photo", "text")}
    batch |= {"count": np.ones(8, np.float32), "lower_bound": np.zeros(8, bool)}

    def validate(model):
        seen.append(model.first[0].weight.detach().cpu().clone())
        return {"error": errors[len(seen) - 1]}

    return fit(
        lambda: CountMlp(width=8), lambda _: [0, 1], lambda _: batch, validate, Schedule(9, 0.01, 0, 2, seed)
    ), seen


def test_training_stops_early_and_keeps_its_best_epoch():
    trained, weights = fitted([5, 3, 1, 2, 2, 0])
    assert (trained.best_epoch, len(trained.curves)) == (2, 5)
    assert torch.equal(trained.model.first[0].weight, weights[2])
    assert not torch.equal(weights[2], weights[4])


def test_a_seed_fixes_the_weights():
    first, again, other = (fitted([2, 1, 1, 1], seed)[0].model.first[0].weight for seed in (1, 1, 2))
    assert torch.equal(first, again)
    assert not torch.equal(first, other)


@pytest.mark.slow
def test_bare_counts_teach_the_shipped_counter_a_new_meaning_and_it_still_says_none(home, tmp_path):
    """To this user, only the red discs are tokens."""
    random, files, rows = np.random.default_rng(0), {}, ["image,object,count"]
    for number in range(60):
        colours = ["red"] * random.integers(1, 5) + list(
            random.choice(["blue", "green", "purple"], random.integers(1, 5))
        )
        files[f"{number}.png"] = encoded(discs(list(random.permutation(colours)), cell=36))
        rows.append(f"{number}.png,tokens,{colours.count('red')}")
    write_files(tmp_path / "game", files | {"counts.csv": "\n".join(rows)})
    run(dataset=str(tmp_path / "game"), models=["instance"], start_from="shipped", instance={"epochs": 20})
    errors = {name: scores["all_counts"]["mae"] for name, scores in metrics(home, "game")["counters"].items()}
    assert errors["instance"] < errors["shipped"] / 2
    assert countpipe.load("models:/game-instance@champion").count(discs(["red"] * 4), "elephants").count == 0


@pytest.mark.parametrize(("tail", "widening"), [(0.1, 2), (0.002, 1)])
def test_with_few_crowds_to_judge_by_a_wide_range_is_not_widened_again(tmp_path, tail, widening):
    write_coco(tmp_path / "coco", ShapeSettings(train_images=20, test_images=3))
    manifest = read_manifest(model := shutil.copytree(countpipe.model_folder(None), tmp_path / "model"))
    manifest.calibration |= {"tail": tail, "crowd_widening": 9}
    manifest.save(model)
    calibrate_crowds(model, Dataset.prepare(read_labels(tmp_path / "coco")), tmp_path / "store")
    assert read_manifest(model).calibration["crowd_widening"] == widening


@pytest.mark.slow
@pytest.mark.skipif(not shipped.DEBIAN_FONT.exists(), reason="needs Noto Color Emoji")
def test_the_shipped_recipe_runs_and_never_embeds_a_test_photo(home, tmp_path):
    write_coco(
        tmp_path / "coco",
        ShapeSettings(train_images=30, test_images=3, image_size=160, min_shape_size=75, max_shapes=1),
    )
    shutil.copytree(countpipe.model_folder(None), tmp_path / "model")
    options = [tmp_path / "coco", "--output", tmp_path / "model", "--scenes=20", "--epochs=1"]
    subprocess.run([sys.executable, "-m", shipped.__name__, *options], check=True)
    assert "circle" in countpipe.load(tmp_path / "model").manifest.config["names"]

    stored = b"".join(shard.read_bytes() for shard in home.rglob("*.zip"))
    assert file_digest(tmp_path / "coco/train2017/train-0.png").encode() in stored
    assert file_digest(tmp_path / "coco/val2017/test-0.png").encode() not in stored
