"""Using the app: through its API on a loopback port, and as a person does in a browser."""

import socket
import threading
from contextlib import contextmanager
from uuid import uuid4

import httpx
import uvicorn
from playwright.sync_api import expect

from countpipe.app.sample import bean_photo
from countpipe.app.server import build_app
from countpipe_tests.support.commands import PROGRAMS, environment, free_port, running

SMALL = (420, 320)
CANVAS_MARGIN = 10


def write_beans(folder, counts, size=SMALL):
    """A small photo for each name, and where its beans are."""
    layouts = {}
    for seed, (name, count) in enumerate(counts.items()):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        picture, layouts[name] = bean_photo(count, seed, size)
        picture.save(folder / name)
    return layouts


@contextmanager
def served(folder=None, access=None):
    """A client of the app, which runs in this process on a loopback port."""
    server = uvicorn.Server(uvicorn.Config(build_app(folder, access), log_level="warning", ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        (thread := threading.Thread(target=server.run, args=[[listener]])).start()
        try:
            with httpx.Client(base_url=url, timeout=600, trust_env=False) as client:
                yield client
        finally:
            server.should_exit = True
            thread.join()


class Api:
    """One collection's part of the API. Every call must succeed."""

    def __init__(self, client, name):
        self.client, self.base = client, f"/api/collections/{name}"

    def send(self, method, path="", **body):
        response = self.client.request(method, f"{self.base}/{path}".rstrip("/"), json=body or None)
        assert response.is_success, response.text
        return response.json() if response.content and "json" in response.headers["content-type"] else response

    def rows(self):
        return {row["name"]: row for row in self.send("GET")["photos"]}

    def photo(self, name):
        return self.send("GET", f"photos/{self.rows()[name]['id']}")

    def edit(self, name, **edit):
        photo = self.photo(name)
        return self.send(
            "POST", f"photos/{photo['id']}/edits", **{"id": uuid4().hex, "content": photo["content"]} | edit
        )


@contextmanager
def app_command(folder=None, port=None, home=None):
    """``countpipe app`` as a user starts it: its process and its address."""
    url = f"http://127.0.0.1:{(port := port or free_port())}/"
    line = [PROGRAMS / "countpipe", "app", *filter(None, [folder]), "--port", port]
    with running(*line, url=url, env=environment(home)) as process:
        yield process, url


class Person:
    """Someone at the page. Places are in pixels of the photo, which is ``size`` and is shown whole."""

    def __init__(self, page, size=SMALL):
        self.page, self.size, self.errors = page, size, []
        page.on("pageerror", lambda error: self.errors.append(error.stack))

    def on_screen(self, place):
        canvas = self.page.locator("#canvas").bounding_box()
        sides = (canvas["width"], canvas["height"])
        scale = min((side - 2 * CANVAS_MARGIN) / length for side, length in zip(sides, self.size, strict=True))
        return tuple(
            canvas[axis] + side / 2 + (value - length / 2) * scale
            for axis, side, value, length in zip("xy", sides, place, self.size, strict=False)
        )

    def click(self, place):
        self.page.mouse.click(*self.on_screen(place))

    def drag(self, start, *places):
        self.page.mouse.move(*self.on_screen(start))
        self.page.mouse.down()
        for place in places:
            self.page.mouse.move(*self.on_screen(place), steps=2)
        self.page.mouse.up()

    def box(self, *boxes):
        for box in boxes:
            self.drag(box[:2], box[2:])

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()

    def open(self, name):
        self.page.locator("#list").get_by_title(name, exact=True).click()
        self.sees("#photo-name", name.rpartition("/")[2])
        self.waits_for_dots()

    def sees(self, selector, text, seconds=120):
        expect(self.page.locator(selector).first).to_have_text(text, timeout=seconds * 1000)

    def counts(self, *numbers):
        expect(self.page.locator(".count")).to_have_text([f"{number:,}" for number in numbers], timeout=120_000)

    def waits_for_photo(self):
        self.page.wait_for_selector("#hint span:not(:empty)")

    def waits_for_dots(self):
        self.page.wait_for_selector("#check:enabled")

    def waits_until_saved(self):
        self.sees("#save-state", "Saved")

    def uploads(self, *files):
        with self.page.expect_file_chooser() as chooser:
            self.press("Choose photos")
        chooser.value.set_files(files)
        self.sees("#notices", f"Added {len(files)} file{'s' * (len(files) > 1)}.")

    def teaches(self, seconds=600):
        """Press Learn, and return what the app says at the end."""
        self.page.click("#learn")
        self.page.wait_for_selector("#learning-progress")
        self.page.wait_for_selector("#learning-message.callout", timeout=seconds * 1000)
        return self.page.inner_text("#learning-message")

    def downloads(self, label):
        self.press("Results")
        with self.page.expect_download() as download:
            self.page.get_by_role("link", name=label).click()
        self.press("Close")
        return download.value.path().read_bytes()
