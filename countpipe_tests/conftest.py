import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import countpipe
from countpipe_tests.support.commands import TINY, succeed

settings.register_profile(
    "seeded", derandomize=True, max_examples=40, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# A developer's own settings must not reach the tests: above all a real key or a real tracking server.
for name in list(os.environ):
    is_ours = name.startswith("COUNTPIPE_") and name not in ("COUNTPIPE_TEST_DATA", "COUNTPIPE_CACHE")
    if is_ours or name.startswith("OPENAI_") or name in ("MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI", "DAGSTER_HOME"):
        del os.environ[name]


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("COUNTPIPE_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(scope="session")
def real_data():
    if not (folder := os.environ.get("COUNTPIPE_TEST_DATA")):
        pytest.skip("needs real photos: set COUNTPIPE_TEST_DATA as docs/development.md describes")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def shipped():
    return countpipe.load()


@pytest.fixture(scope="session")
def first_run(tmp_path_factory):
    """A home after one tiny default run, and what that printed. Tests that write use ``trained_home``."""
    folder = tmp_path_factory.mktemp("first-run")
    return folder, succeed("run", *TINY, home=folder)


@pytest.fixture
def trained_home(first_run, home):
    shutil.copytree(first_run[0], home)
    return home
