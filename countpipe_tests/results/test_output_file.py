import json
import os
from pathlib import Path

import pytest

from countpipe.errors import CountpipeError
from countpipe.results.output_file import OutputFile
from countpipe.results.rows import Csv, JsonLines
from countpipe.results.totals import totals

QUESTION = {"objects": ["cats", "=dogs"], "model": "abc"}
PHOTOS = ["day/a.jpg", 'day/"é, too".jpg', "day/broken.jpg", "-night/b.jpg"]
codecs = pytest.mark.parametrize("codec", [Csv(), JsonLines()], ids=["csv", "jsonl"])


@pytest.fixture(autouse=True)
def desk(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "fsync", lambda _: None)  # Hundreds of files are written.


def record(image, name, broken):
    if broken in image:
        return {"image": image, "object": name, "error": f"{image} is damaged"}
    unsure = {"needs_review": name == "cats", "reason": "too small" if name == "cats" else None}
    return {"image": image, "object": name, "count": 12, "estimate": 12.25, "low": 10, "high": 15, **unsure}


def count(codec, photos=PHOTOS, question=QUESTION, file="counts", broken="broken"):
    """Returns the photos that had to be counted."""
    with OutputFile(Path(file), codec, question) as output:
        new = [photo for photo in photos if not output.has_answers(Path(photo), question["objects"])]
        for photo in new:
            output.add(record(photo, name, broken) for name in question["objects"])
    return new


@codecs
def test_a_file_cut_at_any_byte_resumes_to_the_same_file(codec):
    count(codec)
    whole = Path("counts").read_bytes()
    for length in range(0, len(whole) + 1, 1 if codec.header else 7):
        Path("counts").write_bytes(whole[:length])
        count(codec)
        assert Path("counts").read_bytes() == whole, length


@codecs
def test_only_new_and_failed_photos_are_counted_and_a_mended_one_loses_its_error(codec):
    count(codec)
    assert count(codec, [*PHOTOS, "day/new.jpg"], broken="nothing") == ["day/broken.jpg", "day/new.jpg"]
    assert "damaged" not in Path("counts").read_text()
    with OutputFile(Path("counts"), codec, QUESTION) as output:
        assert len(rows := list(output.records())) == 10
    assert rows[:2] == [record("day/a.jpg", name, "nothing") for name in QUESTION["objects"]]


def test_a_photo_is_known_by_where_it_is_and_not_by_its_spelling(tmp_path, monkeypatch):
    for day in ("monday", "tuesday"):
        (tmp_path / day).mkdir()
        monkeypatch.chdir(tmp_path / day)
        assert count(Csv(), ["a.jpg"], file="../counts") == ["a.jpg"]
    monkeypatch.chdir(tmp_path)
    assert count(Csv(), ["monday/a.jpg", str(tmp_path / "tuesday/a.jpg")]) == []
    assert "../tuesday/a.jpg,cats" in Path("counts").read_text()


def test_work_that_has_moved_resumes(tmp_path, monkeypatch):
    (tmp_path / "old").mkdir()
    monkeypatch.chdir(tmp_path / "old")
    count(Csv(), ["a.jpg"])
    monkeypatch.chdir((tmp_path / "old").rename(tmp_path / "new"))
    assert count(Csv(), ["a.jpg"]) == []


def test_a_file_that_a_spreadsheet_saved_resumes():
    count(Csv(), PHOTOS[:2])
    text = Path("counts").read_text().replace("True", "TRUE").replace("False", "FALSE")
    Path("counts").write_text(text.rstrip(), encoding="utf-8-sig", newline="\r\n")
    assert count(Csv()) == PHOTOS[2:]
    assert len(Path("counts").read_text().splitlines()) == 9


def test_a_file_saved_in_another_encoding_is_not_counted_twice():
    count(Csv())
    Path("counts").write_text(Path("counts").read_text(encoding="utf-8"), encoding="cp1252")
    with pytest.raises(CountpipeError, match=r"row 3 .* UTF-8"):
        count(Csv())


def test_names_with_line_breaks_resume():
    count(Csv(), photos := ["a\rb.jpg", "c\nd.jpg"])
    assert count(Csv(), photos) == []


@codecs
@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (lambda: QUESTION | {"model": "xyz"}, 'model was "abc" and is now "xyz"'),
        (lambda: QUESTION | {"region": [0, 0, 5, 5]}, "region was null"),
        (lambda: Path("counts.question.json").unlink(), "counts.question.json.* is missing"),
        (lambda: Path("counts").write_text("my notes\n") and None, "choose a new name"),
        (lambda: Path("counts").write_text(Path("counts").read_text() + "a note\n") and None, "row 9 of"),
    ],
)
def test_another_question_or_another_file_is_refused_and_left_alone(codec, harm, message):
    count(codec)
    question = harm() or QUESTION
    before = Path("counts").read_bytes()
    with pytest.raises(CountpipeError, match=message):
        count(codec, ["new.jpg"], question)
    assert Path("counts").read_bytes() == before


def test_two_counts_cannot_share_a_file():
    with OutputFile(Path("counts"), Csv(), QUESTION), pytest.raises(CountpipeError, match="another count"):
        count(Csv())


def test_a_file_of_the_first_format_resumes():
    Path("counts").write_text(
        "image,object,count,estimate,low,high,error,needs_review,reason\na.jpg,c,1,1,1,1,,False,\n"
    )
    stored = {"format": 1, "folder": str(Path.cwd()), "question": {"objects": ["c"]}}
    Path("counts.question.json").write_text(json.dumps(stored))
    assert count(Csv(), ["a.jpg", "b.jpg"], stored["question"]) == ["b.jpg"]


def test_totals_say_how_many_photos_are_unsure_or_missing():
    assert totals(record(photo, "cats", "broken") for photo in PHOTOS)[1] == {
        **{"folder": "day", "object": "cats", "photos": 2},
        **{"count": 24, "low": 20, "high": 30, "needs_review": 2, "errors": 1},
    }
