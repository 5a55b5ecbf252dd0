import csv
import io
import json
import subprocess
import sys

import pytest
from PIL import Image

from countpipe_tests.support.commands import command, refuse, succeed
from countpipe_tests.support.pictures import discs, encoded, write_files

THREE = encoded(discs(["red"] * 3))


@pytest.fixture
def photos(tmp_path):
    return write_files(tmp_path / "photos", {"a/x.png": THREE, "b/x.png": encoded(discs(["blue"] * 2))})


def test_json_is_one_list_and_a_bad_file_has_its_own_row(photos, shipped):
    write_files(photos, {"cut.png": THREE[:200]})
    result = command("count", photos, photos / "gone.jpg", "--object", "circles", "--format", "json")
    cut, first, second, gone = json.loads(result.stdout)
    expected = json.loads(json.dumps(vars(shipped.count(THREE, "circles"))))
    assert first == {"image": str(photos / "a/x.png"), "object": "circles"} | {
        k: expected[k] for k in ("count", "estimate", "low", "high", "points", "boxes", "needs_review", "reason")
    }
    assert (result.returncode, first["count"], second["count"]) == (1, 3, 2)
    assert cut.keys() == gone.keys() == {"image", "object", "error"}
    assert "does not exist" in gone["error"]


def test_names_stay_text_in_a_spreadsheet_and_in_a_table(photos):
    rows = list(
        csv.DictReader(
            io.StringIO(succeed("count", photos / "a", "-o", "=SUM(A1)", "-o", "circles", "--format", "csv"))
        )
    )
    assert [row["object"] for row in rows] == ["'=SUM(A1)", "circles"]
    assert list(rows[0]) == ["image", "object", "count", "estimate", "low", "high", "error", "needs_review", "reason"]
    assert "[/bold] dog" in succeed("count", photos / "a", "-o", "[/bold] dog")


def test_drawing_overwrites_nothing(photos):
    succeed("count", photos, "-o", "circles", "--draw", photos / "a", "--region", "0,0,240,240")
    assert sorted(file.name for file in (photos / "a").iterdir()) == ["x-counted-2.jpg", "x-counted.jpg", "x.png"]
    assert (photos / "a/x.png").read_bytes() == THREE
    assert any(
        red > 230 and green > 180 and blue < 60
        for _, (red, green, blue) in Image.open(photos / "a/x-counted.jpg").getcolors(10**6)
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-o", " "], "name is empty"),
        (["-o", "x" * 500], "the limit is 200"),
        ([], "say what to count"),
        (["--example", "900,900,950,950"], "lies outside"),
        (["-o", "dogs", "--examples-from", "x.png"], "give each box with --example"),
        (["-o", "dogs", "--output", "counts.json"], "must end in .csv or .jsonl"),
        (["-o", "dogs", "--region", "5,5"], "four numbers"),
        (["-o", "dogs", "--model", "nowhere"], "not a model's folder"),
        (["-o", "dogs", "--model", "models:/nothing@champion"], "Registered models: none"),
    ],
)
def test_bad_requests_get_a_message_and_write_nothing(photos, arguments, message, home):
    assert message in refuse("count", photos, *arguments)
    assert not home.exists()


def test_counting_imports_no_heavy_library(photos, shipped):
    script = (
        "import sys; from countpipe.cli import app; app(sys.argv[1:], standalone_mode=False);"
        "sys.exit(' '.join({'dagster', 'mlflow', 'torch', 'pandas'} & sys.modules.keys()) or 0)"
    )
    shipped.count(THREE, "circles")  # Converting the encoder, once, does need torch.
    result = subprocess.run(
        [sys.executable, "-c", script, "count", photos, "-o", "circles"], capture_output=True, text=True
    )
    assert result.returncode == 0 or (result.stderr.strip() == "torch" and shipped.spec.precision != "int8"), (
        result.stderr
    )


def test_shapes_are_generated_and_read_back(tmp_path):
    succeed("shapes", tmp_path, "--name", "five", "--train-images", 30, "--test-images", 5, "--no-shape-questions")
    rows = list(csv.DictReader(io.StringIO(succeed("table", tmp_path / "five"))))
    assert {row["object"] for row in rows} == {"red", "green", "blue"}
    assert "only 16 shapes" in refuse("shapes", tmp_path / "full", "--max-shapes", 40)


def test_output_is_utf_8_in_any_locale(tmp_path):
    write_files(tmp_path, {"a.png": 1, "counts.csv": "image,object,count\na.png,café,2"})
    assert "a.png,café,2" in succeed("table", tmp_path, PYTHONIOENCODING="ascii")
