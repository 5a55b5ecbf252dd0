"""The whole loop in a browser: the sample, a correction, learning in spite of a kill, the report and the CSV."""

import csv
import io
import re

import pytest
from playwright.sync_api import expect

from countpipe.app.sample import BEANS_AND_STONES, SIZE
from countpipe.home import Home
from countpipe.pipeline.locks import dataset_holder
from countpipe.reporting.outcome import read_outcome
from countpipe_tests.support.app import app_command, write_beans
from countpipe_tests.support.commands import free_port, succeed, wait_for

pytestmark = pytest.mark.slow


def test_from_the_sample_to_a_trained_model(visit, home, tmp_path):
    with app_command(port=(port := free_port())) as (server, url):
        person = visit(url)
        page, person.size = person.page, SIZE
        person.press("Try a sample"), person.waits_for_dots()
        expect(page.locator("#learn")).to_be_disabled()
        person.open("beans-6.jpg"), person.press("Mark as checked")
        person.open("beans-2.jpg")
        edited = int(page.inner_text(".count")) + 1
        person.click((15, 15)), person.counts(edited)

        (settings := home / "countpipe-data/app/sample/settings.yaml").write_text("point: {stepz: 8}")
        assert "stepz" in person.teaches()
        settings.write_text("point: {steps: 8}")
        person.press("Learn from 1 photo"), person.press("Stop")
        person.sees("#learning-message", "Learning was stopped. Nothing has changed.")

        person.press("Learn from 1 photo"), person.sees("#learning-message", re.compile("^Training"))
        server.kill(), server.wait()
        wait_for(lambda: not dataset_holder(Home(), "sample"))
        assert not read_outcome(Home().datasets / "sample")  # The run ended with the app, and did not finish.

    with app_command(port=port):
        assert "more checked photos to tell" in person.teaches()
        person.sees(".method", re.compile("By the model “sample")), person.counts(edited)
        with page.context.expect_page() as opened:
            page.get_by_role("link", name="Read the report").click()
        expect(opened.value.locator("h1")).to_contain_text("sample")
        opened.value.close()

        wait_for(lambda: not page.request.get(f"{url}api/collections/sample").json()["waiting"])
        rows = {row["image"]: row for row in csv.DictReader(io.StringIO(person.downloads("Counts (CSV)").decode()))}
        assert [rows[f"beans-{number}.jpg"]["status"] for number in (1, 2, 6)] == ["counted", "edited", "checked"]
        assert int(rows["beans-1.jpg"]["count"]) == pytest.approx(BEANS_AND_STONES[0][0], rel=0.1)

        write_beans(tmp_path, {"tomorrow.jpg": 12}, SIZE)
        page.get_by_label("countpipe: start page").click()
        person.uploads(tmp_path / "tomorrow.jpg")
        person.waits_for_photo(), person.press("Pick a trained model")
        expect(page.locator("#method-models button")).to_have_text([re.compile("^sample.*Trained on bean$")])
        page.click("#method-models button"), person.waits_for_dots()
        shown = page.inner_text(".count")

    assert (home / "countpipe-data/datasets/sample/settings.yaml").exists()  # So the schedule retrains it.
    counted = succeed("count", tmp_path / "tomorrow.jpg", "--model", "models:/sample-point@champion", "--format", "csv")
    assert next(csv.DictReader(io.StringIO(counted)))["count"] == shown != "0"
