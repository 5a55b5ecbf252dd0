"""Correcting dots in a real browser, and what a reload, a kill and a second tab do to the corrections."""

import csv
import io
import math

import pytest
from playwright.sync_api import expect

from countpipe_tests.support.app import SMALL, app_command, write_beans
from countpipe_tests.support.commands import free_port, succeed, wait_for
from countpipe_tests.support.pictures import discs, encoded, patchwork, write_files

pytestmark = pytest.mark.slow

# Beans keep clear of the edges, so these places are bare cloth.
BARE = [(20, 20), (400, 20), (400, 300), (20, 300)]


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "trays"


@pytest.fixture
def beans(folder):
    return write_beans(folder, {"a.jpg": 8, "b.jpg": 5})["a.jpg"]


def counting_beans(person, beans):
    person.waits_for_photo()
    person.box(*(bean.box for bean in beans[:2]))
    person.sees(".method", "By 2 examples")
    person.counts(8)
    person.press("Check the dots")
    return person


def dots_of(person, url):
    person.waits_until_saved()
    (layer,) = person.page.request.get(f"{url}api/collections/trays/photos/1").json()["layers"]
    return layer["own"] + layer["suggested"]


def has_dot(dots, place):
    return any(math.dist(dot, place[:2]) < 8 for dot in dots)


def test_correcting_with_a_mouse(folder, beans, visit, home):
    with app_command(folder) as (_, url):
        person = counting_beans(visit(url), beans)
        page, found = person.page, dots_of(person, url)
        assert all(has_dot(found, bean) for bean in beans)

        person.click(BARE[0]), person.click(BARE[1]), person.counts(10)
        person.click(found[0]), person.counts(9)
        person.drag(BARE[0], BARE[2])
        dots = dots_of(person, url)
        assert [has_dot(dots, place) for place in (*BARE[:3], found[0])] == [False, True, True, False]

        page.get_by_label("Eagerness").fill("0"), person.counts(2)  # Dots that were placed by hand stay,
        page.get_by_label("Eagerness").fill("8"), person.counts(9)  # and one that was removed does not return.

        person.press("Sweep"), person.drag((410, 5), (410, 315)), person.counts(7)
        person.press("Undo"), person.counts(9)
        person.press("Redo"), person.counts(7)
        person.press("Use the model’s dots"), person.counts(8)
        person.sees("#photo-status", "Counted")

        middle = sorted(bean.x for bean in beans)[3:5]
        person.press("Region"), person.drag((0, 0), (sum(middle) / 2, SMALL[1])), person.counts(4)
        person.press("Clear"), person.counts(8)
        for corner in [(2, 2), (418, 2), (2, 318), (2, 2)]:
            person.click(corner)
        inside = sum(x / 420 + y / 320 < 1 for x, y in found)
        assert 0 < inside < 8
        person.counts(inside)

        person.press("Mark as checked"), person.sees("#photo-name", "b.jpg"), person.counts(5)
        rows = list(csv.DictReader(io.StringIO(person.downloads("Counts (CSV)").decode())))
        assert [(row["count"], row["status"]) for row in rows] == [(str(inside), "checked"), ("5", "counted")]
        wait_for((labels := home / "countpipe-data/app/trays/checked/points.csv").exists)
        assert succeed("table", labels.parent).split()[1:] == [f"photos/a.jpg,things,{inside}"]


def test_nothing_is_lost(folder, beans, visit):
    port = free_port()
    with app_command(folder, port) as (server, url):
        first = counting_beans(visit(url), beans)
        first.click(BARE[0])
        first.page.reload()  # At once, without waiting for the edit to be saved.
        first.counts(9), first.waits_for_dots()

        second = visit(first.page.url.partition("?")[0])
        second.open("a.jpg")
        first.click(BARE[1]), second.click(BARE[2]), second.click(BARE[0])
        first.counts(10), second.counts(10), first.waits_until_saved(), second.waits_until_saved()

        server.kill(), server.wait()
        first.click(BARE[3]), first.counts(11)
        first.sees("#save-state", "Not saved yet")
        first.page.close()
    with app_command(folder, port):
        third = visit(url)
        third.open("a.jpg")
        third.counts(11), second.counts(11)
        assert [has_dot(dots_of(third, url), place) for place in BARE] == [False, True, True, True]

        third.press("Example"), third.box(beans[2].box)
        third.sees(".method", "By 3 examples")
        third.sees(".differs span", "Your dots are kept. The model finds 8.")
        third.counts(11)


def test_by_keyboard_alone(folder, visit):
    write_files(folder, {f"{count}.png": encoded(discs(["red"] * count).resize(SMALL)) for count in (1, 4)})
    with app_command(folder) as (_, url):
        person = visit(url)
        person.waits_for_photo()
        keyboard = person.page.keyboard
        keyboard.press("Tab"), keyboard.press("Tab"), keyboard.press("Tab")
        expect(person.page.get_by_label("Name of a thing to count")).to_be_focused()
        keyboard.type("circles\n"), person.counts(1)
        expect(person.page.locator("#canvas")).to_be_focused()

        keyboard.press("n"), person.counts(4), person.waits_for_dots()
        keyboard.press("Space"), keyboard.press("Space"), person.counts(5)  # The cursor starts between the discs.
        keyboard.down("Shift")
        for _ in range(8):
            keyboard.press("ArrowUp")
        keyboard.up("Shift")
        keyboard.press("Space"), person.counts(4)  # The dot came along with the cursor.
        keyboard.press("Control+z"), person.counts(5)
        keyboard.press("["), person.counts(4)
        keyboard.press("Enter"), person.sees("#photo-name", "1.png")
        expect(person.page.locator("#list").get_by_title("4.png")).to_contain_text("Checked")


def test_by_touch_on_a_phone(folder, beans, visit):
    with app_command(folder) as (_, url):
        person = visit(url, viewport={"width": 390, "height": 780}, has_touch=True, is_mobile=True)
        page, devtools = person.page, person.page.context.new_cdp_session(person.page)

        def touch(*frames, hold=0):
            for number, places in enumerate(frames):
                fingers = [dict(zip("xy", person.on_screen(place), strict=True)) for place in places]
                devtools.send(
                    "Input.dispatchTouchEvent",
                    {"type": "touchMove" if number else "touchStart", "touchPoints": fingers},
                )
                page.wait_for_timeout(0 if number else hold)
            devtools.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

        person.waits_for_photo()
        for bean in beans[:2]:
            touch([bean.box[:2]], [bean[:2]], [bean.box[2:]])
        person.sees(".method", "By 2 examples"), person.counts(8)
        page.get_by_role("button", name="Check the dots").tap()
        page.touchscreen.tap(*person.on_screen(BARE[0])), person.counts(9)
        touch([BARE[0]], [(200, 20)], [BARE[1]], hold=1500)
        assert [has_dot(dots_of(person, url), place) for place in BARE[:2]] == [False, True]

        touch([(190, 160), (230, 160)], [(160, 160), (260, 160)], [(130, 160), (290, 160)])  # Four times as close.
        before = dots_of(person, url)
        page.touchscreen.tap(*person.on_screen((410, 160)))
        wait_for(lambda: dots_of(person, url) != before)
        assert has_dot({*map(tuple, before)} ^ {*map(tuple, dots_of(person, url))}, (260, 160))
        assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_dropped_files_and_names_that_look_like_markup(tmp_path, visit):
    name = "<img src=x onerror=alert(1)>"
    files = {f"{name}.heic": encoded(patchwork(1), "HEIF"), "b.tif": encoded(patchwork(2), "TIFF"), "c.jpg": b"damaged"}
    labels = f"image,object,x,y\n{name}.heic,<b>seed</b>,5,5\nb.tif,<b>seed</b>,9,9\nb.tif,<b>seed</b>,20,9\n"
    write_files(tmp_path / "day one", files | {"points.csv": labels})
    with app_command() as (_, url):
        person = visit(url)
        with person.page.expect_file_chooser() as chooser:
            person.press("Choose a folder")
        chooser.value.set_files(tmp_path / "day one")
        person.sees("#collection-name", "day-one"), person.sees("#notices", "Added 4 files.")
        person.press("Open existing labels"), person.press("Open the labels")
        person.open(f"{name}.heic"), person.counts(1)
        person.open("b.tif"), person.counts(2)
        person.page.get_by_title("c.jpg").click()
        expect(person.page.locator("#stage-message")).to_contain_text("c.jpg is empty, damaged or not a photo")
        person.press("Results")
        expect(person.page.locator("#totals")).to_contain_text("<b>seed</b>")
        assert person.page.locator("b, img[src=x]").count() == 0
