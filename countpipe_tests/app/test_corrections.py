"""What is kept of a person's work, whatever models, other tabs and the files do."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from uuid import uuid4

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from countpipe.app import planning, trained
from countpipe.app.checked import write_dataset
from countpipe.app.corrections import apply_edit, as_dots
from countpipe.app.library import Library
from countpipe.app.schema import Edit, ExamplesChange, ObjectChange
from countpipe.app.stored import CountedObject, Plan, Suggestion, Work
from countpipe.app.verdict import Comparison, conclude
from countpipe.counting.bundle import Manifest
from countpipe.data.labels import count_table
from countpipe.data.readers import read_labels
from countpipe.errors import CountpipeError
from countpipe.home import Home
from countpipe.reporting.outcome import Outcome
from countpipe_tests.support.pictures import write_files

A, B, C, D = (10.0, 10.0), (20.0, 30.0), (50.0, 10.0), (55.0, 40.0)
LEFT = [(0, 0), (32, 0), (32, 48), (0, 48)]


def opened(folder):
    library = Library(Home(), folder)
    return library[library.given]


@pytest.fixture
def folder(tmp_path):
    return write_files(tmp_path / "trays", {"a.png": 1, "test/b.png": 2, "train/b.png": 3})


@pytest.fixture
def trays(folder):
    collection = opened(folder)
    planning.add_object(collection, ObjectChange(name="seeds"))
    return collection


def model_finds(collection, photo_id, *points):
    photo = collection.photo(photo_id)
    found = Suggestion(candidates=list(points), count=len(points), low=0, high=9)
    collection.record_answers(photo, [(question, found) for question in collection.questions(photo)])


def new_model(collection):
    planning.change_object(collection, 1, ObjectChange(name=f"seeds {uuid4().hex}"))


def edit(collection, photo_id, accept=None, remove=(), add=(), **more):
    state = collection.state(photo_id)
    accept = state.layers[0].suggested if accept is None else accept
    layers = [] if "region" in more else [{"object": 1, "accept": accept, "remove": remove, "add": add}]
    return collection.edit(photo_id, Edit(**{"id": uuid4().hex, "content": state.content, "layers": layers} | more))


def check(collection, photo_id):
    return edit(collection, photo_id, checked=True, seen={1: len(dots(collection, photo_id))})


def dots(collection, photo_id):
    return set(collection.state(photo_id).layers[0].dots)


def dataset(collection):
    write_dataset(collection)
    table = count_table(read_labels(collection.dataset))
    return dict(zip(table["image"], table["count"], strict=True))


def test_a_new_model_recounts_only_untouched_photos(trays):
    for photo in (1, 2, 3):
        model_finds(trays, photo, A, B)
    edit(trays, 1, remove=[A])
    check(trays, 2)
    new_model(trays)
    for photo in (1, 2, 3):
        model_finds(trays, photo, C)
    assert [dots(trays, photo) for photo in (1, 2, 3)] == [{B}, {A, B}, {C}]
    assert [trays.state(photo).summary.status for photo in (1, 2, 3)] == ["edited", "checked", "counted"]


def test_an_edit_applies_to_the_dots_that_were_on_screen(trays):
    model_finds(trays, 1, A, B)
    new_model(trays)
    model_finds(trays, 1, C)
    edit(trays, 1, accept=[A, B], add=[D])
    assert dots(trays, 1) == {A, B, D}


def test_a_slow_answer_to_an_old_question_is_dropped(trays):
    old = trays.questions(photo := trays.photo(1))
    new_model(trays)
    model_finds(trays, 1, C)
    trays.record_answers(photo, [(old[0], Suggestion(candidates=[A], count=1, low=1, high=1))])
    assert dots(trays, 1) == {C}


def test_undoing_everything_hands_the_photo_back_to_the_model(trays):
    model_finds(trays, 1, A)
    edit(trays, 1, add=[B])
    assert edit(trays, 1, remove=[B]).summary.status == "counted"
    # The page sent its next edit before it heard of that, so it still took the dots for the person's.
    trays.edit(1, Edit(id=uuid4().hex, content=trays.state(1).content, layers=[{"object": 1, "add": [C]}]))
    assert dots(trays, 1) == {A, C}


def test_an_edit_that_is_sent_twice_is_made_once(trays):
    edit(trays, 1, add=[A, B], id="the-same-id")
    edit(trays, 1, remove=[A])
    edit(trays, 1, add=[A, B], id="the-same-id")
    assert dots(trays, 1) == {B}


def test_dots_that_were_not_seen_are_not_checked(trays):
    model_finds(trays, 1, A)
    edit(trays, 1, add=[B])
    assert edit(trays, 1, accept=[A], checked=True, seen={1: 1}).summary.status == "edited"
    assert dots(trays, 1) == {A, B}


places = st.tuples(st.integers(0, 9).map(float), st.integers(0, 9).map(float))


@given(st.sets(places), st.lists(places, unique=True), st.randoms())
def test_clicks_from_any_tabs_merge_in_any_order(found, clicks, random):
    plan, work = Plan(objects=[CountedObject(id=1, name="seeds")]), Work()
    for click in random.sample(clicks, len(clicks)):
        layer = {"object": 1, "accept": list(found), "remove" if click in found else "add": [click]}
        apply_edit(Edit(id="12345678", content="", layers=[layer]), plan, work, (10, 10), {})
    assert not clicks or sorted(work.layers[1].dots) == sorted(found ^ set(clicks))


@given(st.lists(st.tuples(st.floats(-5, 105), st.floats(-5, 105)), max_size=20))
def test_no_two_things_share_a_dot(found):
    kept = as_dots(found * 2, (100, 100))
    assert len(set(kept)) == 2 * len(found)
    assert all(0 <= value <= 100 for dot in kept for value in dot)


def test_a_wider_region_keeps_the_corrections_and_gains_the_models_dots(trays):
    edit(trays, 1, region=LEFT)
    model_finds(trays, 1, A, B)
    edit(trays, 1, remove=[A])
    check(trays, 1)
    assert edit(trays, 1, region=[]).summary.status == "waiting"
    model_finds(trays, 1, A, B, C)
    assert dots(trays, 1) == {B, C}
    edit(trays, 1, add=[D])
    edit(trays, 1, region=LEFT)
    assert dots(trays, 1) == {B}
    edit(trays, 1, region=[])
    assert dots(trays, 1) == {B, C, D}


def test_a_shared_region_spares_corrected_photos(trays):
    edit(trays, 2, add=[C])
    edit(trays, 1, region=LEFT)
    planning.share_region(trays, 1)
    assert [trays.state(photo).region for photo in (1, 2, 3)] == [LEFT, [], LEFT]


def test_only_checked_photos_are_in_the_dataset(trays):
    for photo, added in ((1, [A]), (2, [A, B]), (3, [])):
        edit(trays, photo, add=added)
    check(trays, 2), check(trays, 3)
    assert sorted(dataset(trays).values()) == [0, 2]
    assert read_labels(trays.dataset).photos["given_split"].isna().all()  # Though one was in a folder called test.
    edit(trays, 2, add=[C]), edit(trays, 3, checked=False)
    assert dataset(trays) == {"photos/b.png": 3}
    assert [file.name for file in (trays.dataset / "photos").iterdir()] == ["b.png"]


def test_what_lies_outside_a_checked_region_is_not_taught(trays, folder):
    edit(trays, 1, add=[A, C])
    edit(trays, 1, region=LEFT)
    check(trays, 1)
    assert dataset(trays) == {"photos/a.jpg": 1}
    copy, original = (
        np.asarray(Image.open(file), float) for file in (trays.dataset / "photos/a.jpg", folder / "a.png")
    )
    assert np.abs(copy - original)[:, :24].mean() < 3
    assert np.ptp(copy[:, 40:], axis=(0, 1)).max() < 3 < np.ptp(original[:, 40:], axis=(0, 1)).max()


def test_a_new_object_is_not_taken_to_be_absent_from_checked_photos(trays):
    edit(trays, 1, add=[A])
    check(trays, 1)
    stones = planning.add_object(trays, ObjectChange(name="stones"))
    assert write_dataset(trays) == 0
    planning.remove_object(trays, stones.id)
    assert dataset(trays) == {"photos/a.png": 1}
    planning.remove_object(trays, 1)
    planning.add_object(trays, ObjectChange(name="Seed"))
    assert dots(trays, 1) == {A}


def test_work_follows_a_renamed_photo_and_not_a_replaced_one(trays, folder):
    edit(trays, 1, add=[A])
    (folder / "a.png").rename(folder / "renamed.png")
    write_files(folder, {"a.png": 9})
    trays.rescan()
    with trays.store.transaction():
        shown = {row.name: row.summary and row.summary.status for row in trays.rows(0)[0]}
    assert (shown["renamed.png"], shown["a.png"]) == ("edited", None)


def test_an_edit_is_kept_while_the_disk_is_unplugged(trays, folder):
    content = trays.state(1).content
    folder.rename(away := folder.with_name("away"))
    trays.rescan()
    trays.edit(1, Edit(id=uuid4().hex, content=content, layers=[{"object": 1, "add": [A]}]))
    away.rename(folder)
    trays.rescan()
    assert dots(trays, 1) == {A}


def test_work_follows_a_moved_folder_and_not_its_namesake(trays, folder, tmp_path):
    edit(trays, 1, add=[A])
    assert opened(shutil.copytree(folder, tmp_path / "other/trays")).name == "trays-2"
    (tmp_path / "archive").mkdir()
    assert dots(opened(folder.rename(tmp_path / "archive/trays")), 1) == {A}


def test_a_checked_photo_outlives_its_file(trays, folder):
    edit(trays, 1, add=[A])
    check(trays, 1), write_dataset(trays)
    (folder / "a.png").unlink()
    trays.rescan()
    assert dataset(trays) == {"photos/a.png": 1}


def test_format_1_opens_whole(folder, home):
    (place := home / "countpipe-data/app/trays").mkdir(parents=True)
    with closing(sqlite3.connect(place / "corrections.sqlite")) as database:
        database.executescript((Path(__file__).parents[1] / "fixtures/format-1/corrections.sql").read_text())
    for number, name in enumerate(("a.png", "test/b.png", "train/b.png")):  # The same bytes in any Pillow.
        (folder / name).write_bytes(b"P5 64 48 255 " + bytes([number]) * 64 * 48)
    trays = opened(folder)
    assert [dots(trays, photo) for photo in (1, 2)] == [{A, B}, {B}]
    assert [trays.state(photo).summary.status for photo in (1, 2)] == ["checked", "edited"]
    assert trays.state(2).region == LEFT
    assert dataset(trays) == {"photos/a.png": 2}


@pytest.mark.parametrize("fault", ["newer than this countpipe", "not a database"])
def test_corrections_that_cannot_be_read_are_left_alone(trays, folder, fault):
    with closing(sqlite3.connect(trays.store.file)) as database:
        database.execute("PRAGMA user_version = 99")
    if fault == "not a database":
        trays.store.file.write_bytes(b"damaged" * 100)
    before = trays.store.file.read_bytes()
    with pytest.raises((CountpipeError, OSError), match=fault):
        opened(folder)
    assert trays.store.file.read_bytes() == before


@pytest.mark.parametrize(
    ("held_out", "words", "takes_over"),
    [
        ((3, 2, 50), "better so far, though 2 photos are too few to be sure", True),
        ((5, 2, 3), "just as good", True),
        ((5, 1, 1), "no better", False),
        ((3,), "takes more checked photos to tell", True),
    ],
)
def test_a_new_model_takes_over_unless_it_is_worse_than_the_examples(trays, monkeypatch, held_out, words, takes_over):
    planning.set_examples(trays, 1, ExamplesChange(photo=1, boxes=[(5, 5, 15, 15)]))
    for photo, found in ((1, [A]), (2, [A, B, C, D]), (3, [A])):
        model_finds(trays, photo, *found)
    edit(trays, 1, add=[B, C]), check(trays, 1)
    edit(trays, 2, remove=[A]), check(trays, 2)
    write_dataset(trays)
    counts = {trays.photo(photo).content: {"seed": count} for photo, count in enumerate(held_out, 1)}
    manifest = Manifest(kind="point", config={}, objects=["seed"], held_out=counts)
    monkeypatch.setattr(trained, "described", lambda reference: (Path("new"), manifest))
    with trays.store.transaction():
        objects = trays.store.plan().objects
    assert words in conclude(trays, objects, Outcome(True, False, "", [], "", "", Path())).message
    assert [trays.state(photo).summary.status for photo in (1, 3)] == [
        "checked",
        "waiting" if takes_over else "counted",
    ]


def test_a_model_is_called_better_only_on_enough_photos():
    assert [Comparison(photos, before=3, after=1).verdict().status for photos in (4, 5)] == ["undecided", "better"]


def test_a_thing_that_two_objects_both_claim_needs_review(trays):
    planning.add_object(trays, ObjectChange(name="stones"))
    for one in (1, 2):
        planning.set_examples(trays, one, ExamplesChange(photo=1, boxes=[(5, 5, 15, 15)]))
    for photo_id, stone in ((1, (11.0, 10.0)), (2, C)):
        found = [Suggestion(candidates=points, count=len(points), low=0, high=9) for points in ([A, B], [stone])]
        trays.record_answers(photo := trays.photo(photo_id), list(zip(trays.questions(photo), found, strict=True)))
    assert [tally.reason.split(";")[0][-6:] for tally in trays.state(1).summary.tallies] == ["stones", " seeds"]
    assert [tally.reason for tally in trays.state(2).summary.tallies] == [None, None]
