"""A home that 0.2.0 wrote, opened by today's code. That release is taken from git's history and really run."""

import io
import json
import subprocess
import sys
import tarfile

import dagster as dg
import pytest

from countpipe.generating.shape_files import write_coco
from countpipe.generating.shapes import ShapeSettings
from countpipe.home import Home
from countpipe.pipeline.instance import open_instance
from countpipe.pipeline.partitions import known_datasets
from countpipe_tests.support.commands import REPOSITORY, environment, succeed
from countpipe_tests.support.homes import schedule_tick, versions
from countpipe_tests.support.launches import launch_job

pytestmark = pytest.mark.slow
RELEASE = "d7cbef8"
SMALL = ["--set=mlp.width=16", "--set=instance.epochs=3", "--set=instance.patches=36"]


@pytest.fixture
def released(tmp_path, home):
    """Runs 0.2.0's command in the home."""
    archive = subprocess.run(["git", "archive", RELEASE, "countpipe"], cwd=REPOSITORY, capture_output=True)
    if archive.returncode:
        pytest.skip(f"needs a clone with the commit {RELEASE}")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(tmp_path / "released", filter="data")

    def command(*arguments):
        line, settings = [sys.executable, "-m", "countpipe.cli", *arguments], environment(home, PYTHONPATH="")
        return subprocess.check_output(list(map(str, line)), cwd=tmp_path / "released", env=settings, text=True)

    return command


def test_it_keeps_its_history_gives_the_same_counts_and_retrains(released, home, tmp_path):
    write_coco(shelf := tmp_path / "shelf", ShapeSettings(train_images=24, test_images=4, image_size=96, seed=3))
    released("run", "--dataset", shelf, *SMALL)
    questions = [
        ("count", shelf / "val2017", "--object=circles", "--object=red triangles", "--format=json", "--model", model)
        for model in ("models:/shelf-instance@champion", "models:/shelf-mlp/1")
    ]

    def counts(command):
        rows = [row for question in questions for row in json.loads(command(*question))]
        return [(row["image"], row["object"], row["count"]) for row in rows]

    before = counts(released)
    assert len({count for *_, count in before}) > 1
    assert counts(succeed) == before
    assert "shelf-instance/1*" in versions(home)
    assert "shelf" in known_datasets()

    (request,) = schedule_tick().run_requests
    assert (request.partition_key, request.tags["reason"]) == ("shelf", "it was last trained by countpipe 0.2")
    retrained = launch_job("retrain", "shelf", request.run_config)
    assert retrained.success
    assert [version.rstrip("*") for version in versions(home) if version.startswith("shelf-instance")] == [
        "shelf-instance/1",
        "shelf-instance/2",
    ]
    assert "unchanged" in schedule_tick().skip_message
    with open_instance(Home()) as instance:
        assert [run.status.value for run in instance.get_runs()] == ["SUCCESS", "SUCCESS"]
        new, old = instance.fetch_materializations(dg.AssetKey("patch_embeddings"), limit=9).records
    assert (old.partition_key, new.partition_key) == (None, "shelf")
    assert new.asset_materialization.metadata["encoder"] == old.asset_materialization.metadata["encoder"]
    assert new.asset_materialization.metadata["shelf: newly embedded"].value == 0
