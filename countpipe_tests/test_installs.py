"""The package as others get it: installed outside the checkout."""

import json
import shutil
import subprocess
import sys

import pytest

from countpipe_tests.support.commands import REPOSITORY, answers, environment, free_port, running, wait_for
from countpipe_tests.support.pictures import discs

pytestmark = pytest.mark.slow
SMALL = ["--set=shapes.train_images=12", "--set=shapes.test_images=3", "--set=mlp.width=8", "--set=mlp.epochs=1"]


def users_environment(home):
    """Nothing may lead Python or uv back to the checkout."""
    leaks = ("PYTHONPATH", "VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT", "UV_CONSTRAINT")
    return {name: value for name, value in environment(home).items() if name not in leaks}


def call(*line, cwd):
    result = subprocess.run(
        list(map(str, line)), cwd=cwd, env=users_environment(cwd), capture_output=True, text=True, timeout=1200
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_run_count_and_ui_work_when_installed(source, tmp_path):
    clone, desk, programs = tmp_path / "clone", tmp_path / "my desk", tmp_path / "venv" / "bin"
    for name in call("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=REPOSITORY).splitlines():
        (clone / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(REPOSITORY / name, clone / name)
    if source == "wheel":
        call("uv", "build", "--wheel", cwd=clone)
        (package,) = (clone / "dist").glob("*.whl")
    else:
        for step in (
            ["init"],
            ["add", "."],
            ["-c", "user.name=test", "-c", "user.email=test@example.org", "commit", "-m", "Copy"],
        ):
            call("git", *step, cwd=clone)
        package = f"git+{clone.as_uri()}"
    # No lock file and no constraints: a user gets the newest versions that resolve.
    call("uv", "venv", "--python", sys.executable, programs.parent, cwd=tmp_path)
    call("uv", "pip", "install", "--python", programs / "python", package, cwd=tmp_path)
    shutil.rmtree(clone)

    desk.mkdir()
    discs(["red"] * 3).save(desk / "photo.jpg")
    # No model has met this name, so it goes through the tokenizer and the text encoder.
    counted = call(programs / "countpipe", "count", "photo.jpg", "--object", "red discs", "--format", "json", cwd=desk)
    assert json.loads(counted)[0]["count"] == 3
    assert "shapes-mlp version 1" in call(programs / "countpipe", "run", "--model", "mlp", *SMALL, cwd=desk)
    dagster, mlflow = free_port(), free_port()
    ui = (programs / "countpipe", "ui", "--dagster-port", dagster, "--mlflow-port", mlflow)
    with running(*ui, url=f"http://127.0.0.1:{dagster}/server_info", cwd=desk, env=users_environment(desk)):
        assert wait_for(
            lambda: answers(f"http://127.0.0.1:{mlflow}/api/2.0/mlflow/registered-models/get?name=shapes-mlp")
        )
