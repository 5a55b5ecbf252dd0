"""The gate, the reports and the links, through real runs."""

import json

import dagster as dg
import mlflow.artifacts
import pytest
from typer.testing import CliRunner

import countpipe
from countpipe.cli import app
from countpipe.counting.bundle import SHIPPED
from countpipe.data.dataset import Dataset
from countpipe.data.readers import read_labels
from countpipe.data.readers.archives import unpacked_folder
from countpipe.errors import CountpipeError
from countpipe.evaluation.promotion import ignores_object
from countpipe.evaluation.scoring import model_digest
from countpipe.generating.shape_files import write_coco
from countpipe.generating.shapes import ShapeSettings
from countpipe.home import Home
from countpipe.pipeline.instance import open_instance
from countpipe.pipeline.links import announce_servers, mlflow_url
from countpipe.pipeline.locks import live_run
from countpipe.reporting.outcome import read_outcome
from countpipe.tracking.connection import database_uri
from countpipe.tracking.registry import DECISION, Registry
from countpipe_tests.support.homes import metrics, run, versions
from countpipe_tests.support.pictures import coco_json, discs, encoded, write_files


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).output


def test_a_version_has_the_reports_scores_its_decision_and_its_links(first_run):
    registry = Registry(home := Home(first_run[0]))
    version = registry.resolve("shapes-mlp/1")
    data, total = registry.run_of(version).data, metrics(home.root)["counters"]["mlp"]["total"]
    assert {name: data.metrics[f"test_{name}"] for name in total} == total
    assert (data.params["loss"], data.tags["dataset_fingerprint"]) == ("mmae", metrics(home.root)["fingerprint"])
    curve = [point.value for point in registry.client.get_metric_history(version.run_id, "validation_mmae")]
    assert len(curve) > 2
    assert data.metrics["validation_mmae"] == min(curve)
    for part in (
        "[Report](#/experiments/",
        data.tags["dagster.run_url"],
        version.tags[DECISION],
        f"MAE {total['mae']:.3f}",
    ):
        assert part in version.description
    with open_instance(home) as instance:
        assert instance.get_run_by_id(data.tags["dagster.run_id"]).tags["mlflow/shapes-mlp/1"] == version.run_id


def test_the_links_of_earlier_runs_follow_the_ports_that_the_uis_are_given(trained_home):
    with open_instance(Home()) as instance:
        announce_servers(instance, "http://127.0.0.1:3110", "http://127.0.0.1:5110")
        announce_servers(instance, "http://127.0.0.1:3111", "http://127.0.0.1:5111")
        (record,) = instance.fetch_materializations(key := dg.AssetKey("champion"), 9).records
        seen_elsewhere = [instance.get_latest_materialization_event(key), *instance.all_logs(record.run_id)]
    shown = record.asset_materialization.metadata
    assert [
        event.asset_materialization.metadata
        for event in seen_elsewhere
        if event.asset_materialization and event.asset_materialization.asset_key == key
    ] == [shown] * 2
    links = {name: entry.value for name, entry in shown.items()}
    assert links["open the champion"] == "http://127.0.0.1:5111/#/models/shapes/versions/1"
    assert links["open the report"].startswith("http://127.0.0.1:5111/#/experiments/")
    assert mlflow_url() == "http://127.0.0.1:5111"
    assert "(http://127.0.0.1:3111/runs/" in Registry().resolve("shapes-mlp/1").description


def test_a_model_that_is_right_is_not_called_blind_because_the_held_out_photos_are_empty(shipped, tmp_path):
    files = {f"{number}.png": encoded(discs(["white"], cell=60 + number)) for number in range(4)}
    files["full.png"] = encoded(discs(["red"] * 3))
    labels = coco_json(files, [(5, 1)] * 3, ["circle", "dog"])
    dataset = Dataset.prepare(read_labels(write_files(tmp_path / "set", files | {"instances.json": labels})))
    dataset.photos["split"] = dataset.photos["image"].map(lambda name: "train" if "full" in name else "validation")
    assert not ignores_object(shipped, dataset, tmp_path / "features")


@pytest.mark.slow
def test_a_worse_challenger_is_not_promoted_and_each_version_keeps_its_report(trained_home):
    registry, first = Registry(), read_outcome(Home().datasets / "shapes")
    page = first.report.read_text()
    finished = run(models=["instance"], instance={"epochs": 1, "learning_rate": 1e-4})
    assert finished.decisions[0][2].startswith("not promoted: it does not beat shapes-instance version 1")
    assert {"shapes-instance/1*", "shapes-instance/2"} <= set(versions(trained_home))
    second = read_outcome(Home().datasets / "shapes")
    assert (second.promoted, second.champion) == (False, first.champion)
    assert "shapes-instance version 2" in second.headline
    assert first.report.read_text() == page != second.report.read_text()
    assert registry.resolve("shapes-instance/2").run_id in finished.metadata["eval_reports"]["open the report"]
    with pytest.raises(CountpipeError, match="Its versions: 1, 2"):
        command("models", "promote", "shapes-instance", 7)


@pytest.mark.slow
def test_a_model_that_ignores_the_object_is_never_promoted_and_the_dataset_still_counts(trained_home):
    (decision,) = run(name="blind", models=["mlp"], mlp={"epochs": 1, "learning_rate": 1e-9}).decisions
    assert decision[2] == "not promoted: it gives the same count whatever the object"
    assert {"blind/1*", "blind-mlp/1"} <= set(versions(trained_home))
    assert countpipe.load("models:/blind@champion").count(discs(["red"] * 3), "circles").count == 3


@pytest.mark.slow
def test_a_fine_tune_that_gains_nothing_and_then_removing_its_dataset(home, tmp_path, monkeypatch):
    write_coco(folder := tmp_path / "my shelf", ShapeSettings(train_images=18, test_images=4, image_size=128, seed=5))
    files = {path: path.read_bytes() for path in folder.rglob("*.*")}
    tuning = {"epochs": 1, "learning_rate": 1e-9}
    (decision,) = run(dataset=str(folder), models=["instance"], start_from="shipped", instance=tuning).decisions
    assert decision[2].startswith("not promoted: it does not beat the shipped counter")
    for name in ("my shelf", "my-shelf-instance"):
        assert model_digest(countpipe.model_folder(f"models:/{name}@champion")) == model_digest(SHIPPED)
    assert f"{metrics(home, 'my-shelf')['counters']['shipped']['total']['mae']:.3f}" in command(
        "models", "list", "my shelf"
    )
    with monkeypatch.context() as plain_mlflow:  # As `mlflow models serve` finds it.
        plain_mlflow.setenv("MLFLOW_TRACKING_URI", database_uri(Home()))
        served = mlflow.artifacts.download_artifacts("models:/my-shelf@champion", dst_path=str(tmp_path / "served"))
    assert json.loads(next((tmp_path / served).rglob("artifacts/counter/model.json")).read_text())["dataset_objects"]

    assert "the shipped counter" in command("datasets", "list")
    with (
        open_instance(Home()) as instance,
        live_run(Home(), instance, "other"),
        pytest.raises(CountpipeError, match="in progress"),
    ):
        command("datasets", "remove", "my-shelf", "--yes")
    assert "Nothing was removed" in command("datasets", "remove", "my-shelf")
    before = sum(file.stat().st_size for file in Home().embeddings.rglob("*.zip"))
    command("datasets", "remove", "my-shelf", "--yes")
    assert sum(file.stat().st_size for file in Home().embeddings.rglob("*.zip")) < before / 2
    assert "No dataset" in command("datasets", "list")
    assert versions(home) == ["my-shelf/1*", "my-shelf-instance/2*"]
    assert files == {path: path.read_bytes() for path in folder.rglob("*.*")}
    assert countpipe.load("models:/my-shelf@champion").count(discs(["red"] * 3), "circles").count == 3
    with open_instance(Home()) as instance:
        assert "my-shelf" not in instance.get_dynamic_partitions("datasets")


@pytest.mark.parametrize("zip_is_there", [True, False])
def test_a_zips_unpacked_copy_is_removed_unless_it_is_the_only_one(zip_is_there, tmp_path):
    write_files(tmp_path, {"shelf.zip": b"PK"} if zip_is_there else {})
    write_files(Home().datasets / "shelf", {"source.json": {"format": 1, "source": str(tmp_path / "shelf.zip")}})
    copy = write_files(unpacked_folder(tmp_path / "shelf.zip"), {"0.png": 0})
    assert ("unpacked copy" in command("datasets", "remove", "shelf")) == zip_is_there
    assert copy.exists()


def test_a_dataset_is_not_removed_if_a_users_photos_are_in_its_folder(home):
    inside = write_files(Home().datasets / "shelf" / "mine", {"0.png": 0})
    write_files(Home().datasets / "other", {"source.json": {"format": 1, "source": str(inside)}})
    with pytest.raises(CountpipeError, match="photos of the dataset other are inside"):
        command("datasets", "remove", "shelf", "--yes")
    with pytest.raises(CountpipeError, match=r"there is no dataset '\.\.'"):
        command("datasets", "remove", "..", "--yes")
    assert (inside / "0.png").exists()
