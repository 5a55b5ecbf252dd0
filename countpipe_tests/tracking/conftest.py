import shutil

import pytest

from countpipe.home import Home
from countpipe.tracking.registry import Registry


@pytest.fixture(scope="session")
def empty_database(tmp_path_factory):
    Registry(home := Home(tmp_path_factory.mktemp("empty"))).prepare("nuts", [])
    return home.database


@pytest.fixture
def registry(empty_database, home):
    home.mkdir()
    shutil.copy(empty_database, home)
    return Registry()
