import base64
import json
import re
import shlex
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir

import httpx
import pytest

import countpipe
from countpipe.counting.bundle import SHIPPED
from countpipe.tracking.pyfunc import COUNTER, save_pyfunc
from countpipe_tests.support.commands import REPOSITORY, free_port, running, succeed
from countpipe_tests.support.pictures import discs, encoded, write_files

pytestmark = pytest.mark.slow

MODEL = "models:/shapes@champion"
PHOTO = encoded(discs(["red", "blue", "red"], cell=28))
TEXT = base64.b64encode(PHOTO).decode()
FIELDS = ("count", "estimate", "low", "high", "points", "boxes", "needs_review", "reason")


def records(image=TEXT, name="circles", **more):
    return json.dumps({"dataframe_records": [{"image": image, "object": name, **more}]})


def nested(depth):
    return records(examples="deep").replace('"deep"', "[" * depth + "]" * depth)


BAD = {
    records(image="photo.jpg"): "base64",
    records(image=base64.b64encode(b"not a photo").decode()): "not a photo",
    records(image=base64.b64encode(PHOTO[:200]).decode()): "row 0",
    records(name=""): "empty",
    records(name="x" * 300): "limit is 200",
    records(name=None): "object",
    json.dumps({"dataframe_records": [{"image": TEXT}]}): "object",
    '{"dataframe_records": [': "JSON",
    nested(90): "row 0",
    nested(100_000): "more than 100 levels deep",
}


def serve(model, cwd):
    """The guide's own command, with the port that it listens on."""
    guide, port = (REPOSITORY / "docs/counting.md").read_text(), str(free_port())
    line = re.search(r"uv run (mlflow models serve.*)", guide)[1].replace("5001", port).replace(MODEL, str(model))
    return port, running(*shlex.split(line), url=f"http://127.0.0.1:{port}/ping", cwd=cwd)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """The shipped counter as MLflow stores it, saved from inside somebody's uv project."""
    folder = write_files(tmp_path_factory.mktemp("project"), {"uv.lock": "", "pyproject.toml": ""})
    with chdir(folder):
        save_pyfunc(shutil.copytree(SHIPPED, folder / COUNTER), folder / "model")
    return folder / "model"


@pytest.fixture(scope="module")
def shipped_server(saved):
    port, server = serve(saved, saved.parent)
    with server:
        yield f"http://127.0.0.1:{port}/invocations"


def test_a_saved_model_takes_nothing_from_the_current_folder(saved):
    assert not {"uv.lock", "pyproject.toml"} & {file.name for file in saved.rglob("*")}


def test_the_command_python_and_the_guides_curl_agree(trained_home, tmp_path):
    (tmp_path / "photo.jpg").write_bytes(PHOTO)
    curl = re.search(r"```sh\n(printf.*?)```", (REPOSITORY / "docs/counting.md").read_text(), re.DOTALL)[1]
    succeed("models", "list")  # The home is a copy, and opening it makes its paths its own.
    port, server = serve(MODEL, trained_home)
    with server:
        reply = subprocess.check_output(curl.replace("5001", port), shell=True, cwd=tmp_path)
    (served,) = json.loads(reply)["predictions"]
    (printed,) = json.loads(
        succeed("count", tmp_path / "photo.jpg", "-o", "circles", "--model", MODEL, "--format", "json")
    )
    returned = json.loads(json.dumps(vars(countpipe.load(MODEL).count(PHOTO, "circles"))))
    assert [served[key] for key in FIELDS] == [printed[key] for key in FIELDS] == [returned[key] for key in FIELDS]


def test_rows_by_name_and_by_example_share_a_request(shipped_server):
    nine, six = (base64.b64encode(encoded(discs(["red"] * n, cell=40))).decode() for n in (9, 6))
    boxes = [[left, 16, left + 28, 44] for left in (16, 56, 96)]
    rows = [
        {"image": TEXT, "object": "circles"},
        {"image": nine, "examples": boxes},
        {"image": six, "object": "seeds", "examples": boxes, "examples_from": nine},
        {"image": nine, "examples": boxes, "region": [[0, 0], [140, 0], [140, 90], [0, 90]]},
    ]
    answers = httpx.post(shipped_server, json={"dataframe_records": rows}, timeout=60).json()["predictions"]
    counts = [(answer["object"], answer["count"], len(answer["points"])) for answer in answers]
    assert counts == [("circles", 3, 3), ("object", 9, 9), ("seeds", 6, 6), ("object", 6, 6)]
    as_columns = httpx.post(shipped_server, json={"inputs": {"image": [nine], "examples": [boxes]}}, timeout=60)
    assert as_columns.json()["predictions"] == answers[1:2]


def test_an_error_is_only_its_row_and_its_cause(shipped_server):
    rows = [{"image": TEXT, "object": name} for name in ("circles", "dogs", "")]
    reply = httpx.post(shipped_server, json={"dataframe_records": rows})
    assert (reply.status_code, reply.json()["message"][:7]) == (400, "row 2: ")


def test_mixed_requests_from_eight_clients(shipped_server):
    bodies = [*BAD, records(), json.dumps({"inputs": {"image": [TEXT], "object": ["circles"]}})]

    def client(number):
        with httpx.Client(timeout=120, headers={"Content-Type": "application/json"}) as session:
            return [(body, session.post(shipped_server, content=body)) for body in bodies[number:] + bodies[:number]]

    with ThreadPoolExecutor(8) as pool:
        replies = [reply for batch in pool.map(client, range(8)) for reply in batch]
    (answer,) = {reply.text for body, reply in replies if body not in BAD}
    assert '"count": 3' in answer and "NaN" not in answer
    for body, reply in replies:
        assert reply.status_code == (400 if body in BAD else 200), reply.text
        assert BAD.get(body, "count") in reply.text
