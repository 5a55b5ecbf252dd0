import os
import re
import shutil
import signal
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import countpipe
from countpipe.errors import CountpipeError
from countpipe.tracking.recording import Recorder
from countpipe.tracking.registry import Registry
from countpipe_tests.support.commands import PROGRAMS, REPOSITORY, environment, free_port, running, wait_for
from countpipe_tests.support.elections import champion_is_off_by, elect, registered
from countpipe_tests.support.homes import versions
from countpipe_tests.support.pictures import discs
from countpipe_tests.support.s3 import Bucket
from countpipe_tests.support.servers import serving


def test_a_version_is_recorded_as_its_kept_epoch_and_without_the_current_projects_files(
    registry, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    for name in ("uv.lock", "pyproject.toml"):
        (tmp_path / name).write_text("# private")
    curves = [{"epoch": epoch, "validation_mmae": value} for epoch, value in enumerate((0.9, 0.2, 0.5))]
    version = registered(0.1, name="my-shelf", curves=curves, kept_epoch=1)
    run = registry.run_of(version)
    assert run.data.metrics == {"validation_mmae": 0.2, "kept_epoch": 1}
    assert run.info.run_name == "my-shelf-mlp version 1"
    assert not list(registry.home.artifacts.rglob("uv.lock"))

    assert registry.resolve("models:/my shelf-mlp/1").run_id == version.run_id
    with pytest.raises(CountpipeError, match="'my-shelf-mlp' belongs to the dataset 'my-shelf'"):
        registry.prepare("my-shelf-mlp", ["mlp"])
    registry.client.rename_registered_model("my-shelf-mlp", "Zoë's model (old)")
    assert registry.folder("Zoë's model (old)/1").is_dir()


def test_a_registered_model_requires_only_what_a_plain_install_has(registry):
    def names(lines):
        return {re.match(r"[\w-]+", line)[0] for line in lines}

    required = (registry.folder_of(registered(0.1)).parents[1] / "requirements.txt").read_text().splitlines()
    installed = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]["dependencies"]
    assert {"onnxruntime"} < names(required) <= names(installed)


def test_a_damaged_database_is_one_plain_line(registry):
    registry.home.database.write_bytes(registry.home.database.read_bytes()[:5000])
    with pytest.raises(CountpipeError, match=r"^MLflow's database mlflow\.db is damaged .*backup[^\n]*$"):
        registry.versions()


@pytest.mark.parametrize(
    ("variable", "value", "package", "extra"),
    [
        ("MLFLOW_TRACKING_URI", "postgresql+psycopg2://me@127.0.0.1:{port}/db", "psycopg2", "postgres"),
        ("COUNTPIPE_ARTIFACTS", "s3://bucket/models", "boto3", "s3"),
    ],
)
def test_a_missing_driver_is_named_with_its_extra(variable, value, package, extra, registry, monkeypatch):
    monkeypatch.setenv(variable, value.format(port=free_port()))
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(CountpipeError, match=rf"needs the package {package}: .*countpipe\[{extra}\]"):
        registry.prepare("nuts", ["mlp"])


def test_a_database_that_is_down_is_named_at_once_without_its_password(monkeypatch):
    pytest.importorskip("psycopg2", reason="needs the extra postgres")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"postgresql://me:secret@127.0.0.1:{(port := free_port())}/db")
    with pytest.raises(CountpipeError, match=rf"^MLflow at 127\.0\.0\.1:{port} cannot be reached"):
        Registry().prepare("nuts", ["mlp"])


@pytest.mark.slow
def test_a_read_only_home_that_has_moved_is_listed_exported_and_counted_from(registry, home, tmp_path):
    elect(0.1)
    discs(["red"]).save(tmp_path / "photo.png")
    shutil.move(home, moved := tmp_path / "read only")
    subprocess.run(["chmod", "-R", "a-w", moved], check=True)
    as_a_user = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []

    def printed(*arguments):
        line = [*as_a_user, PROGRAMS / "countpipe", *arguments]
        return subprocess.check_output(line, env=environment(moved), cwd=tmp_path, text=True)

    stored = (moved / "mlflow.db").read_bytes()
    try:
        assert "nuts-mlp" in printed("models", "list")
        assert "nut" in printed("count", "photo.png", "--model", "models:/nuts@champion")
        printed("models", "export", "nuts", "exported")
        assert (moved / "mlflow.db").read_bytes() == stored
    finally:
        subprocess.run(["chmod", "-R", "u+w", moved], check=True)
    assert countpipe.load(tmp_path / "exported").only_object == "nut"


@pytest.fixture
def postgres(monkeypatch):
    pytest.importorskip("psycopg2", reason="needs the extra postgres")
    if not (programs := max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)):
        pytest.skip("needs Debian's package postgresql")
    as_a_user = ["setpriv", "--reuid=postgres", "--regid=postgres", "--clear-groups"] if os.geteuid() == 0 else []
    folder, port = subprocess.check_output([*as_a_user, "mktemp", "-d"], text=True).strip(), free_port()
    subprocess.run([*as_a_user, programs / "initdb", "-N", "-U", "me", "-A", "trust", folder], check=True, cwd="/")
    with running(
        *as_a_user, programs / "postgres", "-D", folder, "-h", "127.0.0.1", "-p", port, "-k", "", cwd="/"
    ) as server:
        wait_for(lambda: subprocess.run([programs / "pg_isready", "-qh", "127.0.0.1", "-p", str(port)]).returncode == 0)
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"postgresql://me@127.0.0.1:{port}/postgres")
        yield
        server.send_signal(signal.SIGINT)  # Its fast shutdown, which does not wait for the pool's idle connections.
    shutil.rmtree(folder)


@pytest.mark.slow
def test_the_registry_on_postgresql_with_its_files_on_s3(postgres, home, tmp_path, monkeypatch):
    pytest.importorskip("boto3", reason="needs the extra s3")
    monkeypatch.chdir(tmp_path)
    with serving(bucket := Bucket()) as url:
        settings = {
            "COUNTPIPE_ARTIFACTS": "s3://models/countpipe",
            "MLFLOW_S3_ENDPOINT_URL": url,
            "AWS_ACCESS_KEY_ID": "dummy",
            "AWS_SECRET_ACCESS_KEY": "dummy",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        for name, value in settings.items():
            monkeypatch.setenv(name, value)
        Registry().prepare("nuts", ["mlp"])
        elect(0.2), elect(0.1)
        assert versions(home) == ["nuts/1", "nuts/2*", "nuts-mlp/1", "nuts-mlp/2*"]
        assert champion_is_off_by("nuts") == 0.1
        assert countpipe.load("models:/nuts@champion").count(discs(["red"])).count >= 0
        assert sum(key.endswith("artifacts/counter/weights.safetensors") for key in bucket.objects) == 2
        bucket.is_refusing = True
        with pytest.raises(CountpipeError, match="Failed to list artifacts"):
            Recorder().has_files(Registry().champion("nuts"))
    assert not (home / "mlflow.db").exists()
    assert not (tmp_path / "mlruns").exists()
