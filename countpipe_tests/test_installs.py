"""The package as others get it: installed outside the checkout."""

import json
import shutil
import subprocess
import sys

import httpx
import pytest

from countpipe_tests.support.commands import REPOSITORY, answers, environment, free_port, running, wait_for
from countpipe_tests.support.crowds import crowd, write_points
from countpipe_tests.support.pictures import discs

pytestmark = pytest.mark.slow
SMALL = ["--set=shapes.train_images=12", "--set=shapes.test_images=3", "--set=mlp.width=8", "--set=mlp.epochs=1"]
# Between them, the two installs run a kind with embeddings and one without.
RUNS = {
    "wheel": ("tray-point", ["--dataset=tray", "--set=point.steps=8"]),
    "git": ("shapes-mlp", ["--model=mlp", *SMALL]),
}


def users_environment(home):
    """Nothing may lead Python or uv back to the checkout."""
    leaks = ("PYTHONPATH", "VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT", "UV_CONSTRAINT")
    return {name: value for name, value in environment(home).items() if name not in leaks}


def call(*line, cwd, **more):
    result = subprocess.run(
        list(map(str, line)), cwd=cwd, env=users_environment(cwd) | more, capture_output=True, text=True, timeout=1200
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def assets_in_dagster(port):
    """Dagster's server answers even when it could not load the definitions."""
    reply = httpx.post(f"http://127.0.0.1:{port}/graphql", json={"query": "{assetNodes {assetKey {path}}}"}, timeout=60)
    return [node["assetKey"]["path"][0] for node in reply.json()["data"]["assetNodes"]]


@pytest.mark.parametrize("source", RUNS)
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
    write_points(desk / "tray", [crowd(0, 5, 4)])
    # No model has met this name, so it goes through the tokenizer and the text encoder.
    count = (programs / "countpipe", "count", "photo.jpg", "--object=red balls", "--format=json")
    # With an empty cache, it is the installed libraries that convert the encoder, as for a new user.
    cache = {"COUNTPIPE_CACHE": str(tmp_path / "cache")} if source == "wheel" else {}
    assert json.loads(call(*count, cwd=desk, **cache))[0]["count"] == 3
    model, options = RUNS[source]
    assert f"{model} version 1" in call(programs / "countpipe", "run", *options, cwd=desk)
    dagster, mlflow = free_port(), free_port()
    ui = (programs / "countpipe", "ui", "--dagster-port", dagster, "--mlflow-port", mlflow)
    with running(*ui, url=f"http://127.0.0.1:{dagster}/server_info", cwd=desk, env=users_environment(desk)):
        wait_for(lambda: "champion" in assets_in_dagster(dagster), pause=1)
        wait_for(lambda: answers(f"http://127.0.0.1:{mlflow}/api/2.0/mlflow/registered-models/get?name={model}"))
