"""The docs' commands are run as they are written."""

import re
import shlex
import subprocess
import sys

import pytest

from countpipe.generating.shape_files import write_coco
from countpipe.generating.shapes import ShapeSettings
from countpipe.pipeline.settings import Group, Settings
from countpipe_tests.support.commands import REPOSITORY, TINY, environment, succeed
from countpipe_tests.support.pictures import discs, encoded, write_files

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]
SMALLER = [*TINY, "--set=lab.shapes.train_images=200", "--set=lab.shapes.test_images=20"]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def commands(page):
    lines = (line for block in blocks(page, "sh") for line in block.splitlines())
    return [
        shlex.split(found[1], comments=True) for line in lines if (found := re.search("uv run countpipe (.*)", line))
    ]


@pytest.fixture
def desk(trained_home):
    """The files that the docs speak of, in a home that has had its first run."""
    picture = encoded(discs(["red", "blue", "red"]))
    write_coco(trained_home / "shelf", ShapeSettings(train_images=25, test_images=4, seed=3))
    return write_files(trained_home, {"photo.jpg": picture, "photos/0.png": picture})


@pytest.mark.slow
@pytest.mark.parametrize("page", list(filter(commands, PAGES)), ids=lambda page: page.name)
def test_each_command(page, desk):
    for arguments in commands(page):
        assert succeed(*arguments, *SMALLER * (arguments[0] == "run"), cwd=desk)


def test_the_python_example(desk):
    (example,) = blocks(REPOSITORY / "docs/counting.md", "python")
    assert subprocess.check_output([sys.executable, "-c", example], cwd=desk, env=environment(), text=True).startswith(
        "3 "
    )


def test_every_setting_is_documented():
    text = "".join(page.read_text() for page in PAGES)
    names = [
        f"{name}.{inner}" if inner else name
        for name, field in Settings.model_fields.items()
        for inner in (type(field.default).model_fields if isinstance(field.default, Group) else [None])
    ]
    assert [name for name in names if f"`{name}" not in text and not name.startswith("shapes.")] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        assert (file := page.parent / target if target else page).exists()
        assert not heading or f"# {heading.replace('-', ' ')}\n" in file.read_text().lower().replace("-", " ")
