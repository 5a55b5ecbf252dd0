"""Two datasets in one home, each with its own lineage."""

import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import dagster as dg
import pytest

from countpipe.errors import CountpipeError
from countpipe.generating.shape_files import write_coco
from countpipe.generating.shapes import ShapeSettings
from countpipe.home import Home
from countpipe.pipeline import code_versions, watching
from countpipe.pipeline.instance import open_instance
from countpipe.pipeline.locks import dataset_holder, dataset_lock
from countpipe.pipeline.partitions import DATASETS, add_partitions
from countpipe.pipeline.saved_settings import saved_values
from countpipe_tests.support.commands import REPOSITORY, wait_for
from countpipe_tests.support.homes import run, schedule_tick
from countpipe_tests.support.launches import launch_job, launchpad, made, materialize
from countpipe_tests.support.pictures import discs

SMALL = {"models": ["mlp"], "mlp": {"width": 8, "epochs": 1}}
TABLES = ("coco_download", "count_table", "instances")


def write_dataset(folder, seed=0):
    write_coco(folder, ShapeSettings(train_images=8, test_images=2, seed=seed))
    return str(folder)


def partitions():
    with open_instance(Home()) as instance:
        return instance.get_dynamic_partitions(DATASETS.name)


def runs():
    with open_instance(Home()) as instance:
        return instance.get_runs()


@pytest.fixture(scope="module")
def shelf_home(tmp_path_factory):
    """A home in which ``shelf`` has been trained and ``tray`` has been added. Their folders are inside it."""
    folder = tmp_path_factory.mktemp("two-datasets")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("COUNTPIPE_HOME", str(folder))
        run(dataset=write_dataset(folder / "shelf"), **SMALL)
        new = {"ops": {"new_dataset": {"config": {"dataset": write_dataset(folder / "tray", seed=1)}}}}
        assert launch_job("add_dataset", config=new).success
    return folder


@pytest.fixture
def two_datasets(shelf_home, home, monkeypatch):
    """That home, as it was, in its own place. Tests take turns at it."""
    shutil.copytree(shelf_home, home)
    monkeypatch.setenv("COUNTPIPE_HOME", str(shelf_home))
    yield shelf_home
    shutil.rmtree(shelf_home)
    shutil.copytree(home, shelf_home)


def test_one_asset_and_its_checks_run_on_their_partition_with_its_saved_settings(two_datasets):
    assert partitions() == ["shelf", "tray"]
    result = materialize("shelf", "eval_reports")
    (report,) = made(result).values()
    assert (report.partition, report.metadata["dataset"].value) == ("shelf", "shelf")
    assert isinstance(report.metadata["shelf: mlp test mae"].value, float)
    assert {check.partition for check in result.get_asset_check_evaluations()} == {"shelf"}
    assert runs()[0].tags["dataset"] == "shelf"
    assert not materialize("tray", "eval_reports").success


@pytest.mark.slow
def test_materialize_all_records_no_skipped_model_and_leaves_countbench_alone(two_datasets, monkeypatch, caplog):
    monkeypatch.setenv("COUNTPIPE_COUNTBENCH", str(two_datasets / "no such folder"))  # Reading it would fail.
    result = materialize("shelf")
    assert result.success
    assert set(made(result)) == {
        *TABLES,
        "balanced_pairs",
        "clip_embeddings",
        "trained_mlp",
        "eval_reports",
        "champion",
    }
    assert {check.asset_key.to_user_string() for check in result.get_asset_check_evaluations()} <= set(made(result))
    assert "will proceed" not in caplog.text
    assert launch_job(None, assets=["countbench_download"], tags={"dagster/backfill": "all"}).success
    assert not materialize(None, "countbench_download").success


def test_data_versions_follow_the_content(two_datasets):
    def version(name):
        (event,) = launch_job(None, name, assets=["coco_download"]).get_asset_materialization_events()
        return event.materialization.tags["dagster/data_version"]

    first = version("shelf")
    assert version("shelf") == first != version("tray")
    discs(["red"]).resize((64, 64)).save(two_datasets / "shelf/train2017/train-0.png")
    assert version("shelf") != first


@pytest.mark.parametrize("partition", ["shelf", None])
def test_the_launchpads_dataset_gets_a_partition_of_its_own(two_datasets, tmp_path, partition):
    config = launchpad(dataset=write_dataset(tmp_path / "crate", seed=2), seed=4)
    assert made(launch_job("retrain", partition, config, ["coco_download"]))["coco_download"].partition == "crate"
    assert runs()[0].tags["dagster/partition"] == "crate"
    assert (saved_values("crate")["seed"], saved_values("shelf")["seed"]) == (4, 0)


@pytest.mark.parametrize("settings", [{"dataset": "/no/such/folder"}, {"mlp": {"epochs": 0}}, {"models": ["resnet"]}])
def test_bad_values_are_refused_before_a_run_is_made(two_datasets, settings):
    before = len(runs())
    with pytest.raises(dg.DagsterInvalidConfigError):
        materialize("shelf", **settings)
    with pytest.raises(CountpipeError):
        run(**settings)
    assert (len(runs()), partitions()) == (before, ["shelf", "tray"])


def test_a_partition_with_no_folder_says_so_and_trains_on_nothing_else(two_datasets):
    with open_instance(Home()) as instance:
        add_partitions(instance, "typed")
    result = materialize("typed", "coco_download")
    assert "typed has no folder yet" in "".join(str(event.event_specific_data) for event in result.all_events)
    assert not made(result)


def test_a_run_waits_only_for_its_own_dataset_and_says_for_what(two_datasets, monkeypatch):
    said = []
    monkeypatch.setattr(watching, "STEP_WATCHERS", [said.append])

    def long_run():
        with dataset_lock(Home(), "shelf", "a long run"):
            wait_for(lambda: said and said[-1].startswith("Waiting for a long run (since"), 60)
            time.sleep(1)
            return said[-1]

    # The runs stay in the main thread: from another, Dagster can take a minute to stop its log readers.
    with ThreadPoolExecutor() as pool:
        last_said_while_held = pool.submit(long_run)
        wait_for(lambda: dataset_holder(Home(), "shelf"))
        assert materialize("tray", "coco_download").success
        assert dataset_holder(Home(), "shelf")
        assert materialize("shelf", "coco_download").success
    assert last_said_while_held.result().endswith("to finish with the dataset shelf")


def test_the_schedule_gives_each_datasets_reason(two_datasets):
    def reasons():
        return {request.partition_key: request.tags["reason"] for request in schedule_tick().run_requests}

    saved = Home().datasets / "shelf/settings.yaml"
    saved.write_text(saved.read_text().replace("loss: mmae", "loss: mae"))
    os.utime(two_datasets / "shelf/train2017/train-0.png")
    assert reasons() == {
        "shelf": "its photos or labels changed and its settings changed (mlp.loss)",
        "tray": "no run of it has finished yet",
    }
    with dataset_lock(Home(), "shelf", "a long run"):
        assert list(reasons()) == ["tray"]
        shutil.rmtree(two_datasets / "tray")
        skipped = schedule_tick().skip_message
    assert "shelf: a long run" in skipped
    assert f"tray: the dataset {two_datasets / 'tray'} does not exist" in skipped


def test_a_run_that_never_started_blocks_its_dataset_only_for_a_while(two_datasets, monkeypatch):
    with open_instance(Home()) as instance:
        stuck = dg.DagsterRun("retrain", tags={"dagster/partition": "tray"}, status=dg.DagsterRunStatus.STARTING)
        instance.add_run(stuck)
    assert "tray" not in [request.partition_key for request in schedule_tick().run_requests]
    monkeypatch.setattr("countpipe.pipeline.locks.SECONDS_TO_START", 0)
    assert "tray" in [request.partition_key for request in schedule_tick().run_requests]
    assert runs()[0].status == dg.DagsterRunStatus.FAILURE


@pytest.mark.slow
def test_a_change_to_the_code_reuses_no_report_and_no_prediction(two_datasets, tmp_path):
    shutil.copytree(REPOSITORY / "countpipe", tmp_path / "countpipe")
    with (tmp_path / "countpipe/counting/counter.py").open("a") as source:
        source.write("\nCHANGED = True\n")
    workspace = Home().datasets / "shelf"
    predictions, report = (
        len(list(workspace.glob("predictions/*"))),
        (workspace / "stamps/eval_reports.json").read_text(),
    )
    script = "from countpipe_tests.support.launches import *; assert materialize('shelf', 'eval_reports').success"
    subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(REPOSITORY)}, check=True
    )
    assert len(list(workspace.glob("predictions/*"))) > predictions
    assert (workspace / "stamps/eval_reports.json").read_text() != report


def test_every_package_in_a_code_version_exists():
    assert all((REPOSITORY / "countpipe" / name).is_dir() for name in code_versions.REPORTING)
