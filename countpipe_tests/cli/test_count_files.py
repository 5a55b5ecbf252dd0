"""A day's photos: counts that are saved, stopped and carried on."""

import csv
import io
import json
import shutil
import signal
from pathlib import Path

import pytest
from typer.testing import CliRunner

from countpipe.cli import app
from countpipe.counting.bundle import SHIPPED
from countpipe.errors import CountpipeError
from countpipe_tests.support.commands import PROGRAMS, command, running, succeed, wait_for
from countpipe_tests.support.pictures import discs, encoded, write_files


@pytest.fixture(autouse=True)
def desk(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def add_photos(counts):
    write_files(Path(), {name: encoded(discs(["red"] * count, cell=40)) for name, count in counts.items()})


def count(*arguments):
    """In this process, so that the encoder is loaded once."""
    return CliRunner().invoke(app, ["count", *arguments], catch_exceptions=False)


def rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_the_next_day_counts_only_the_new_photos_and_totals_them_all():
    everything = (".", "-o", "circles", "--output", "counts.csv", "--draw", "drawn", "--save-labels", "checked")
    add_photos({"north/a.png": 3, "south/a.png": 2})
    assert count(*everything).stdout.startswith("Counted 2 of 2 photos")
    add_photos({"north/b.png": 4})
    second = count(*everything, "--totals", "--format", "csv")
    assert "Counted 1 of 3 photos into counts.csv and found 2 there already" in second.stderr
    assert [(row["folder"], row["photos"], row["count"]) for row in rows(second.stdout)] == [
        ("north", "2", "7"),
        ("south", "1", "2"),
    ]
    assert [row["count"] for row in rows(Path("counts.csv").read_text())] == ["3", "2", "4"]
    assert len(list(Path("drawn").iterdir())) == 3
    table = rows(CliRunner().invoke(app, ["table", "checked"]).stdout)
    assert {row["image"]: row["count"] for row in table} == {"a.png": "3", "a-2.png": "2", "b.png": "4"}


def test_one_photos_examples_count_the_others_and_are_saved_as_points():
    add_photos({"a.png": 6, "b.png": 9, "kept/sample.png": 12})
    boxes = [f"--example={left},16,{left + 28},44" for left in (16, 56, 96)]
    line = ("a.png", "b.png", *boxes, "--examples-from", "kept/sample.png", "--save-labels", "checked")
    printed = json.loads(count(*line, "--format", "json").stdout)
    assert [(row["object"], row["count"], len(row["points"])) for row in printed] == [("object", n, n) for n in (6, 9)]
    assert [row["count"] for row in rows(CliRunner().invoke(app, ["table", "checked"]).stdout)] == ["6", "9"]
    with pytest.raises(CountpipeError, match="examples-from was"):
        count("a.png", *boxes, "--save-labels", "checked")


def test_a_file_takes_no_answers_to_another_question():
    add_photos({"a.png": 2})
    shutil.copytree(SHIPPED, "model")
    first = ("a.png", "--output", "counts.jsonl", "-o", "circles")
    count(*first)
    assert json.loads(saved := Path("counts.jsonl").read_text())["count"] == 2
    assert "Counted 0 of 1" in count(*first, "--model", "model").stdout
    manifest = json.loads(Path("model/model.json").read_text())
    Path("model/model.json").write_text(json.dumps(manifest | {"objects": manifest["objects"][:-1]}))
    for change in (["--model", "model"], ["--object", "dogs"], ["--region", "0,0,50,50"], ["--fast"]):
        with pytest.raises(CountpipeError, match=f"{change[0][2:]} was"):
            count(*first, *change)
    with pytest.raises(CountpipeError, match="examples was"):
        count(*first, "--example", "16,16,44,44")
    assert Path("counts.jsonl").read_text() == saved


@pytest.mark.slow
def test_a_killed_count_resumes_to_the_same_files():
    add_photos({f"photos/{number:02}.png": 1 + number % 4 for number in range(8)})
    Path("photos/01.png").write_bytes(b"not a photo")

    def line(name):
        return ("count", "photos", "-o", "circles", "-o", "dogs", "--output", f"{name}.csv", "--save-labels", name)

    def lines():
        return Path("killed.csv").read_text().count("\n") if Path("killed.csv").exists() else 0

    assert command(*line("whole")).returncode == 1
    for stop, status, after in ((signal.SIGTERM, 143, 3), (signal.SIGKILL, -9, 7)):
        with running("env", "COUNTPIPE_CORES=1", PROGRAMS / "countpipe", *line("killed")) as process:
            wait_for(lambda after=after: lines() >= after, pause=0.005)
            process.send_signal(stop)
            assert process.wait() == status
        assert lines() < 17
    assert command(*line("killed")).returncode == 1
    assert Path("killed.csv").read_bytes() == Path("whole.csv").read_bytes()
    assert Path("killed/annotations.json").read_bytes() == Path("whole/annotations.json").read_bytes()


@pytest.mark.slow
def test_two_models_name_their_rows():
    add_photos({"a.png": 2})
    shutil.copytree(SHIPPED, "mine")
    line = ("count", "a.png", "-o", "circles", "--model", "shipped", "--model", "mine", "--output", "both.csv")
    totals = json.loads(succeed(*line, "--totals", "--format", "json"))
    assert [(row["model"], row["count"]) for row in totals] == [("shipped", 2), ("mine", 2)]
    assert [row["model"] for row in rows(Path("both.csv").read_text())] == ["shipped", "mine"]
