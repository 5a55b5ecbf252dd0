"""Plain ``dagster dev`` and ``mlflow ui`` in a project's folder, driven in Chromium."""

import re
import shutil

import pytest
from playwright.sync_api import expect

from countpipe.generating.shape_files import write_coco
from countpipe.generating.shapes import ShapeSettings
from countpipe.home import Home
from countpipe.pipeline.instance import open_instance
from countpipe_tests.support.browser import browser_page
from countpipe_tests.support.commands import PROGRAMS, REPOSITORY, environment, free_port, running, wait_for
from countpipe_tests.support.homes import versions

pytestmark = pytest.mark.slow
expect.set_options(timeout=120_000)


def launch_partition(page, name):
    page.get_by_role("button", name="Materialize all").click()
    page.get_by_text("Select a partition or create one").first.click()
    page.get_by_text(name, exact=True).locator("visible=true").last.click()
    page.get_by_text("Launch runs to materialize").click()  # The open list may cover the button.
    page.get_by_role("button", name="Launch 1 run").click()


def test_materialize_in_dagster_and_find_the_version_and_its_report_in_mlflow(home, tmp_path):
    write_coco(tmp_path / "toys", ShapeSettings(train_images=8, test_images=3))
    home.mkdir()
    for name in ("dagster.yaml", "workspace.yaml"):
        shutil.copy(REPOSITORY / name, home)
    (workspace := home / "countpipe-data/datasets/toys").mkdir(parents=True)
    (workspace / "settings.yaml").write_text(
        f"dataset: {tmp_path / 'toys'}\nmodels: [mlp]\nmlp: {{width: 8, epochs: 2}}"
    )
    # If "Materialize all" did start on CountBench, it would fail on this folder and not reach the network.
    settings = environment(COUNTPIPE_COUNTBENCH=tmp_path / "no countbench", MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false")
    del settings["COUNTPIPE_HOME"]

    def server(*line, probe):
        url = f"http://127.0.0.1:{(port := free_port())}"
        return url, running(PROGRAMS / line[0], *line[1:], "--port", port, url=url + probe, cwd=home, env=settings)

    with browser_page() as page:
        url, dagster = server("dagster", "dev", probe="/server_info")
        with dagster:
            with open_instance(Home(home)) as instance:
                wait_for(lambda: instance.has_dynamic_partition("datasets", "toys"))  # A sensor lists the datasets.
            page.goto(f"{url}/asset-groups")
            launch_partition(page, "toys")
            wait_for(lambda: (workspace / "stamps/last_finished.json").exists(), 500)
            page.goto(f"{url}/runs")
            expect(page.get_by_text("Success", exact=True).first).to_be_visible()
        assert [version.rstrip("*") for version in versions(home)] == ["toys/1", "toys-mlp/1"]

        url, dagster = server("dagster", "dev", probe="/server_info")
        with dagster:  # After a restart, the history is still there.
            page.goto(f"{url}/assets/count_table")
            expect(
                page.get_by_role("cell", name="test-0.png", exact=False).or_(page.get_by_text("train-0.png")).first
            ).to_be_visible()
            page.goto(f"{url}/assets/count_table?view=checks")
            expect(page.get_by_text("Passed", exact=True).first).to_be_visible()
            page.get_by_role("button", name="Execute all").click()  # It names no partition.
            with open_instance(Home(home)) as instance:
                wait_for(lambda: [run.is_success for run in instance.get_runs()] == [True, True])
                assert instance.get_runs()[0].tags["dagster/partition"] == "toys"
            page.goto(f"{url}/assets/balanced_pairs")
            page.get_by_text("Show Markdown").first.click()
            expect(page.get_by_alt_text("plot")).to_have_js_property("naturalWidth", 880)

        url, mlflow = server("mlflow", "ui", "--workers", 1, probe="/health")
        with mlflow:
            page.goto(f"{url}/#/models/toys/versions/1")
            expect(page.get_by_text(re.compile(r"@\s*champion")).first).to_be_visible()
            page.locator("a[href*='/runs/']", has_text="toys").first.click()
            page.wait_for_url("**/runs/**")
            page.goto(f"{page.url.partition('/artifacts')[0]}/artifacts/report/report.html")
            expect(page.frame_locator("iframe").first.get_by_text("Challenger and champion")).to_be_visible()
