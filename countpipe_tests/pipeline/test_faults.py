"""After each fault, the next run must finish as if nothing had happened."""

import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import countpipe
from countpipe.home import Home
from countpipe.pipeline.instance import open_instance
from countpipe.tracking.registry import Registry
from countpipe_tests.support.commands import (
    PROGRAMS,
    REPOSITORY,
    TINY,
    environment,
    free_port,
    refuse,
    running,
    succeed,
)
from countpipe_tests.support.homes import metrics, run, versions
from countpipe_tests.support.pictures import discs

pytestmark = pytest.mark.slow

# In the order of the lineage. Each run is killed further on than the last, in the middle of that stage's writing.
STAGES = [
    "mlflow.store.db.utils:_initialize_tables",
    "countpipe.generating.shape_files:_write_pictures",
    "pandas:DataFrame.to_parquet",
    "countpipe.data.labels:count_table",
    "countpipe.pipeline.assets.tables:count_distributions",
    "zipfile:ZipFile.writestr",
    "countpipe.encoders.store:embed_shard",
    "countpipe.training.loop:_run_epoch",
    "countpipe.training.saving:export_graph",
    "countpipe.reporting.page:write_json",
    "mlflow:MlflowClient.log_batch",
    "mlflow:MlflowClient.create_model_version",
    "mlflow:MlflowClient.set_registered_model_alias",
]


def faulty_run(fault, where, *arguments):
    line = [
        sys.executable,
        "-P",
        REPOSITORY / "countpipe_tests/support/faulty_run.py",
        fault,
        where,
        "run",
        *TINY,
        *arguments,
    ]
    return subprocess.run(line, env=environment(), capture_output=True, text=True, timeout=900)


def assert_undisturbed(home, first_run):
    assert versions(home) == versions(first_run[0])
    assert metrics(home)["counters"] == metrics(first_run[0])["counters"]
    assert not list(home.rglob(".partial-*"))
    registry = Registry(Home(home))
    runs = registry.client.search_runs([registry.client.get_experiment_by_name("shapes").experiment_id])
    assert [one.info.status for one in runs] == ["FINISHED"] * 3
    assert all(version.tags["countpipe.decision"].startswith("promoted") for version in registry.versions())


def test_kill_9_in_every_stage(home, first_run):
    for stage in STAGES:
        result = faulty_run("kill", stage)
        assert result.returncode == -signal.SIGKILL, stage + result.stderr
    run()
    assert_undisturbed(home, first_run)
    with open_instance(Home()) as instance:
        assert [one.status.value for one in instance.get_runs()] == ["SUCCESS"] + ["FAILURE"] * len(STAGES)


def test_a_full_disk(home, first_run):
    for stage in ("countpipe.encoders.store:pack", "countpipe.training.loop:_run_epoch"):
        result = faulty_run("full", stage)
        assert result.returncode == 1, result.stderr
        assert "Traceback" not in result.stderr
        assert "disk" in result.stderr
    run()
    assert_undisturbed(home, first_run)


def test_two_runs_started_together_in_a_new_home(home, first_run):
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda _: succeed("run", *TINY), range(2)))
    assert_undisturbed(home, first_run)


def test_a_truncated_shard(trained_home, first_run):
    for shard in Home().embeddings.rglob("*.zip"):
        shard.write_bytes(shard.read_bytes()[:-100])
    assert run().metadata["patch_embeddings"]["newly embedded"] == 82
    assert_undisturbed(trained_home, first_run)


def test_a_changed_encoder_setting_embeds_anew_and_changing_it_back_does_not(trained_home):
    changed = run(models=["instance"], instance={"patches": 36})
    assert changed.metadata["patch_embeddings"]["newly embedded"] == 82
    assert countpipe.load("models:/shapes-instance/2").spec.patches == 36
    back = run(models=["instance"])
    assert (
        back.metadata["patch_embeddings"]["newly embedded"],
        {name: n for name, n, _ in back.decisions}["shapes-instance"],
    ) == (0, 1)
    assert sum(version.startswith("shapes-instance/") for version in versions(trained_home)) == 2


def test_an_mlflow_server_that_is_down_and_then_up(trained_home, first_run, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", url := f"http://127.0.0.1:{(port := free_port())}")
    assert f"127.0.0.1:{port} cannot be reached" in refuse("run", *TINY)
    (tmp_path / "server").mkdir()
    server = (PROGRAMS / "mlflow", "server", "--host", "127.0.0.1", "--port", port, "--workers", 1)
    with running(
        *server,
        url=f"{url}/health",
        cwd=tmp_path / "server",
        env=environment(MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false"),
    ):
        run()
        assert_undisturbed(trained_home, first_run)
        assert versions(trained_home) == ["shapes/1*", "shapes-instance/1*", "shapes-mlp/1*"]
        assert countpipe.load("models:/shapes-instance@champion").count(discs(["red"]), "dogs").low == 0
    assert list((tmp_path / "server").rglob("weights.safetensors"))


def test_a_default_run_with_a_warm_cache_opens_no_outside_connection(first_run):
    result = faulty_run("offline", "-")
    assert result.returncode == 0, result.stderr
