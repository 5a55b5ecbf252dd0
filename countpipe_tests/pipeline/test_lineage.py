import json
import shutil

import pandas as pd
import pytest

import countpipe
from countpipe.definitions import defs
from countpipe.errors import CountpipeError
from countpipe.generating.shape_files import write_coco
from countpipe.generating.shapes import ShapeSettings
from countpipe.home import Home
from countpipe.tracking.registry import Registry
from countpipe_tests.support.homes import metrics, run, versions
from countpipe_tests.support.pictures import discs, write_countbench, write_files
from countpipe_tests.support.servers import completion, serving

FIRST = ["shapes/1*", "shapes-instance/1*", "shapes-mlp/1*"]


def test_the_default_run_trains_reports_and_registers(first_run):
    home, printed = first_run
    assert str(Home(home).datasets / "shapes/report/report.html") in printed
    assert sorted(path.name for path in home.iterdir()) == ["countpipe-data", "mlflow.db"]
    assert versions(home) == FIRST
    assert printed.endswith("--model models:/shapes@champion\n")
    scores = {name: counter["total"]["mmae"] for name, counter in metrics(home)["counters"].items()}
    assert scores["instance"] < scores["always 1"] < scores["zero-shot CLIP"]


@pytest.mark.parametrize("kind", ["mlp", "instance"])
def test_a_reported_score_is_the_score_that_a_user_gets(trained_home, kind):
    folder = Home().datasets / "shapes"
    truth = pd.read_parquet(folder / "count_table.parquet").set_index(["image", "object"])["count"]
    objects = pd.read_parquet(folder / "objects.parquet")["object"]
    table = countpipe.load(f"models:/shapes-{kind}@champion").count_batch(folder / "generated/val2017", objects)
    errors = table["count"] - [
        truth.get((image.rpartition("/")[2], name), 0) for image, name in table[["image", "object"]].to_numpy()
    ]
    mrmse = (errors**2).groupby(table["object"]).mean().pow(0.5).mean()
    assert mrmse == pytest.approx(metrics(trained_home)["counters"][kind]["mrmse"])


def test_an_unchanged_run_redoes_nothing_even_in_a_moved_home(trained_home, first_run):
    shown = run().metadata
    assert all(
        shown[asset]["reused"]
        for asset in ("count_table", "balanced_pairs", "trained_mlp", "trained_counter", "eval_reports")
    )
    assert shown["clip_embeddings"]["newly embedded"] == shown["patch_embeddings"]["newly embedded"] == 0
    assert versions(trained_home) == FIRST
    assert countpipe.model_folder("models:/shapes-mlp@champion").is_relative_to(trained_home)


@pytest.mark.slow
def test_a_local_dataset_is_left_as_it_is_and_only_its_changes_are_embedded(trained_home, tmp_path):
    write_coco(folder := tmp_path / "a" / "shelf", ShapeSettings(train_images=30, test_images=5, seed=5))
    files = {path: path.stat().st_mtime_ns for path in folder.rglob("*")}
    options = {"dataset": str(folder), "models": ["mlp"], "mlp": {"epochs": 2}}
    assert run(**options).metadata["clip_embeddings"]["newly embedded"] == 35
    assert files == {path: path.stat().st_mtime_ns for path in folder.rglob("*")}

    discs(["red"]).resize((64, 64)).save(folder / "train2017/train-0.png")
    assert run(**options).metadata["clip_embeddings"]["newly embedded"] == 1
    registered = versions(trained_home)
    assert sum(version.startswith("shelf-mlp") for version in registered) == 2

    with pytest.raises(CountpipeError, match="--name"):
        run(**options | {"dataset": str(shutil.copytree(folder, tmp_path / "b" / "shelf"))})
    (folder / "annotations/instances_train2017.json").write_text('{"images": [')
    with pytest.raises(CountpipeError, match=r"instances_train2017\.json"):
        run(**options)
    assert versions(trained_home) == registered
    assert not list(trained_home.rglob(".partial-*"))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"dataset": "nowhere"}, "nowhere does not exist"),
        ({"models": ["resnet"]}, "unknown model"),
        ({"mlp": {"los": "mae"}}, "los"),
        ({"point": {"steps": 0}}, r" point\.steps: "),
        ({"name": "../up"}, "letters, digits"),
        ({"start_from": "shipped", "models": ["mlp"]}, "does not train"),
    ],
)
def test_bad_settings_are_named(values, message):
    with pytest.raises(CountpipeError, match=message):
        run(**values)


def test_a_registry_that_cannot_be_opened_stops_a_run_before_any_work(home):
    write_files(home, {"mlflow.db": b"not a database" * 100})
    with pytest.raises(CountpipeError, match=r"mlflow\.db is damaged"):
        run()
    assert not list(Home().datasets.rglob("*.parquet"))


@pytest.mark.slow
def test_countbench_is_scored_and_logged_and_the_key_is_nowhere(trained_home, tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("COUNTPIPE_COUNTBENCH", str(write_countbench(tmp_path / "countbench")))
    assert run(countbench=True).metadata["countbench_report"]["source"] == "CountBenchQA"

    def respond(request):
        caption = request.json()["messages"][-1]["content"]
        if "coins" in caption:
            return request.reply({"error": {"message": request.headers["Authorization"]}}, 400)
        return request.reply(
            completion(json.dumps({"object": "four <b>spots" if "dots" in caption else caption[22:-2]}))
        )

    monkeypatch.setenv("OPENAI_API_KEY", key := "sk-test-9876543210zyxwvu")
    with serving(respond) as url:
        monkeypatch.setenv("OPENAI_BASE_URL", url)
        shown = run(countbench=True).metadata
    report = metrics(trained_home, report="countbench_report")
    assert (report["n"], report["source"], shown["countbench_summaries"]["prompt tokens used"]) == (
        3,
        "gpt-5.4-mini",
        30,
    )
    assert [row["object"] for row in report["agreement"]["disagreements"]] == ["b spots"]
    assert report["counters"]["instance"]["by_familiarity"]["In training"]["n"] == 1
    assert len(pd.read_parquet(Home().countbench / "countbench_summaries.parquet")) == 4
    logged = Registry().run_of(Registry().champion("shapes-instance")).data
    assert (logged.metrics["countbench_n"], logged.tags["countbench_source"]) == (3, "gpt-5.4-mini")
    assert key not in "".join(capfd.readouterr())
    assert not [file for file in trained_home.rglob("*") if file.is_file() and key.encode() in file.read_bytes()]


def test_the_scheduled_job_never_calls_openai():
    job = defs.resolve_job_def(defs.resolve_schedule_def("weekly_retrain").job_name)
    names = {key.to_user_string() for key in job.asset_layer.executable_asset_keys}
    assert "champion" in names
    assert not [name for name in names if "countbench" in name]
