import json
import shutil

import dagster as dg
import pytest

from countpipe.generating.shape_files import write_coco
from countpipe.generating.shapes import ShapeSettings
from countpipe.home import Home
from countpipe.pipeline.instance import open_instance
from countpipe_tests.support.commands import PROGRAMS, environment, free_port, running, wait_for
from countpipe_tests.support.homes import run, schedule_tick, versions


def test_the_schedule_skips_what_is_unchanged_or_has_damaged_settings(trained_home):
    assert schedule_tick().skip_message == "shapes: its photos, labels and settings are unchanged"
    (Home().datasets / "shapes/settings.yaml").write_text("mlp: [")
    assert "not valid YAML" in schedule_tick().skip_message


@pytest.mark.slow
def test_the_real_daemon_retrains_on_new_photos_and_keeps_the_champion_on_bad_labels(home, tmp_path):
    folder, grown = tmp_path / "herd", tmp_path / "grown"
    for target, photos in ((folder, 70), (grown, 80)):
        write_coco(target, ShapeSettings(train_images=photos, test_images=8, image_size=96))
    run(dataset=str(folder), models=["mlp"])
    assert "herd/1*" in versions(home)

    port, settings = free_port(), environment(home, COUNTPIPE_SENSOR_SECONDS=3)
    ui = (PROGRAMS / "countpipe", "ui", "--retrain", "--dagster-port", port, "--mlflow-port", free_port())
    with (
        running(*ui, url=f"http://127.0.0.1:{port}/server_info", env=settings, cwd=tmp_path),
        open_instance(Home()) as instance,
    ):

        def finished():
            return [one.status.value for one in instance.get_runs(dg.RunsFilter(job_name="retrain")) if one.is_finished]

        shutil.copytree(grown, folder, dirs_exist_ok=True)
        assert wait_for(finished, 400, pause=1) == ["SUCCESS"]
        retrained = versions(home)
        assert sum(version.startswith("herd-mlp/") for version in retrained) == 2
        assert instance.get_runs(limit=1)[0].tags["reason"] == "its photos or labels changed"

        (folder / "annotations/instances_train2017.json").write_text(json.dumps({"images": "damaged"}))
        wait_for(lambda: len(finished()) > 1, 400, pause=1)
        assert finished() == ["FAILURE", "SUCCESS"]
    assert versions(home) == retrained
