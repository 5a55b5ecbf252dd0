"""Plain ``dagster dev`` and ``mlflow ui`` in a project's folder, driven in Chromium."""

import re
import shutil

import pytest
from playwright.sync_api import expect

from countpipe.data.shape_files import write_coco
from countpipe.data.shapes import ShapeSettings
from countpipe_tests.support.browser import browser_page
from countpipe_tests.support.commands import PROGRAMS, REPOSITORY, environment, free_port, running, wait_for
from countpipe_tests.support.homes import versions

pytestmark = pytest.mark.slow
expect.set_options(timeout=120_000)


def test_materialize_in_dagster_and_find_the_version_and_its_report_in_mlflow(home, tmp_path):
    write_coco(tmp_path / "toys", ShapeSettings(train_images=50, test_images=6))
    home.mkdir()
    for name in ("dagster.yaml", "workspace.yaml"):
        shutil.copy(REPOSITORY / name, home)
    settings = environment(COUNTPIPE_DATASET=tmp_path / "toys", MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false")
    del settings["COUNTPIPE_HOME"]

    def server(*line, probe):
        url = f"http://127.0.0.1:{(port := free_port())}"
        return url, running(PROGRAMS / line[0], *line[1:], "--port", port, url=url + probe, cwd=home, env=settings)

    with browser_page() as page:
        url, dagster = server("dagster", "dev", probe="/server_info")
        with dagster:
            page.goto(f"{url}/locations/countpipe.definitions/jobs/retrain")
            page.get_by_role("button", name="Materialize all").click()
            wait_for(lambda: (home / "countpipe-data/datasets/toys/settings.yaml").exists(), 500)
            page.goto(f"{url}/runs")
            expect(page.get_by_text("Success", exact=True).first).to_be_visible()
        assert versions(home) == ["toys-instance/1*", "toys-mlp/1*"]

        url, dagster = server("dagster", "dev", probe="/server_info")
        with dagster:  # After a restart, the history is still there.
            page.goto(f"{url}/assets/count_table")
            expect(
                page.get_by_role("cell", name="test-0.png", exact=False).or_(page.get_by_text("train-0.png")).first
            ).to_be_visible()
            page.goto(f"{url}/assets/count_table?view=checks")
            expect(page.get_by_text("Passed", exact=True).first).to_be_visible()
            page.goto(f"{url}/assets/balanced_pairs")
            page.get_by_text("Show Markdown").first.click()
            expect(page.get_by_alt_text("plot")).to_have_js_property("naturalWidth", 880)

        url, mlflow = server("mlflow", "ui", "--workers", 1, probe="/health")
        with mlflow:
            page.goto(f"{url}/#/models/toys-instance/versions/1")
            expect(page.get_by_text(re.compile(r"@\s*champion")).first).to_be_visible()
            page.locator("a[href*='/runs/']", has_text="toys-instance").first.click()
            page.wait_for_url("**/runs/**")
            page.goto(f"{page.url.partition('/artifacts')[0]}/artifacts/report/report.html")
            expect(page.frame_locator("iframe").first.get_by_text("Challenger and champion")).to_be_visible()
