"""The app's whole loop in a real browser, with a script for the person: examples, corrections, learning and a CSV.

    python -m benchmarks.app_trial DATA marrow seeds

The script uploads a field set's train photos and boxes three examples in the first. It corrects every fourth photo by
clicking until the dots agree with the set's labels, and presses Learn. The other photos are only scored.
"""

import csv
import io
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import numpy as np
import typer

from benchmarks.field_sets import field_photos
from countpipe.data.photos import Photo
from countpipe.evaluation.point_matching import matched
from countpipe_tests.support.app import Person, app_command
from countpipe_tests.support.browser import browser_page
from countpipe_tests.support.commands import wait_for

MOST_PASSES = 3
"""A click that is meant to add a dot can remove the one beside it, which the next pass puts back."""


def clicks_to_correct(photo, dots):
    """The dots to remove, then the things to add. A dot is right within half an example's side of its own label."""
    dots, labels = np.reshape(dots, (-1, 2)), (photo.boxes[:, :2] + photo.boxes[:, 2:]) / 2
    reach = np.median([np.sqrt((right - left) * (bottom - top)) for left, top, right, bottom in photo.examples]) / 2
    is_right = matched(dots, labels, reach)
    return [*dots[~is_right].tolist(), *labels[~matched(labels, dots[is_right], reach)].tolist()]


class Trial:
    """The API stands in for the person's eyes. Everything that they do is done on the page."""

    def __init__(self, page, url, photos):
        self.person, self.page, self.api = Person(page), page, f"{url}api/collections/photos"
        page.goto(url)
        self.person.uploads(*(photo.path for photo in photos))
        page.get_by_label("Order").select_option("name")
        self.ids = {row["name"]: row["id"] for row in self.read("")["photos"]}

    def read(self, path):
        return self.page.request.get(self.api + path).json()

    def clicks(self, photo):
        (layer,) = self.read(f"/photos/{self.ids[photo.path.name]}")["layers"]
        return clicks_to_correct(photo, layer["own"] + layer["suggested"])

    def go_to(self, photo):
        self.page.locator("#list").get_by_title(photo.path.name).click()
        self.person.size = Photo(photo.path).size
        self.person.sees("#photo-name", photo.path.name), self.person.waits_for_photo()

    def box_examples(self, photo):
        self.go_to(photo)
        self.person.box(*photo.examples)
        self.person.sees(".method", f"By {len(photo.examples)} examples")
        self.page.get_by_placeholder("What are they called?").fill(photo.object)
        self.person.press("Name")
        self.page.get_by_placeholder("Count another thing").wait_for()

    def correct(self, photo):
        self.go_to(photo), self.person.waits_for_dots()
        needed = len(self.clicks(photo))
        for _ in range(MOST_PASSES):
            for place in self.clicks(photo):
                self.person.click(place)
            self.person.waits_until_saved()
        print(f"  {photo.path.name} needed {needed} corrections, and {len(self.clicks(photo))} are left")
        self.person.press("Mark as checked"), self.person.waits_until_saved()

    def score(self, photos):
        wait_for(lambda: not self.read("")["waiting"], 3600, pause=2)
        rows = {
            row["image"]: row for row in csv.DictReader(io.StringIO(self.person.downloads("Counts (CSV)").decode()))
        }
        rows, truth = [rows[photo.path.name] for photo in photos], np.array([photo.count for photo in photos])
        count, low, high = (np.array([int(row[column]) for row in rows]) for column in ("count", "low", "high"))
        is_sure = np.array([row["needs_review"].lower() == "false" for row in rows])
        return (
            f"{len(photos)} other photos of {truth.mean():.0f} things: "
            f"{np.mean([len(self.clicks(photo)) for photo in photos]):.1f} corrections a photo, "
            f"median count error {np.median(abs(count - truth) / truth):.1%}, {(~is_sure).sum()} marked for review, "
            f"{(is_sure & ((truth < low) | (truth > high))).sum()} not marked yet outside their range"
        )


def main(
    data: Path,
    sets: list[str],
    learn_after: Annotated[list[int] | None, typer.Option(help="Checked photos. Repeats; by default 1 and 5.")] = None,
):
    for name in sets:
        photos, learn_after = field_photos(data.resolve(), name, "train"), learn_after or [1, 5]
        taught, others = photos[::4], [photo for index, photo in enumerate(photos) if index % 4]
        with TemporaryDirectory() as home, browser_page() as page, app_command(home=home) as (_, url):
            trial = Trial(page, url, photos)
            trial.box_examples(taught[0])
            print(f"{name}, by examples. {trial.score(others)}", flush=True)
            for checked, photo in enumerate(taught[: max(learn_after)], 1):
                trial.correct(photo)
                if checked in learn_after:
                    print(f"  The app says: {trial.person.teaches(3600)} {page.inner_text('#learning-detail')}")
                    print(f"{name}, after learning from {checked}. {trial.score(others)}", flush=True)


if __name__ == "__main__":
    typer.run(main)
