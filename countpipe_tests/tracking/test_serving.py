import base64
import json
import re
import shlex
import subprocess
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

import countpipe
from countpipe_tests.support.commands import REPOSITORY, free_port, running, succeed
from countpipe_tests.support.pictures import discs, encoded

pytestmark = pytest.mark.slow

MODEL = "models:/shapes-instance@champion"
PHOTO = encoded(discs(["red", "blue", "red"], cell=28))
TEXT = base64.b64encode(PHOTO).decode()
FIELDS = ("count", "estimate", "low", "high")


def records(image=TEXT, name="circles"):
    return json.dumps({"dataframe_records": [{"image": image, "object": name}]})


BAD = {
    records(image="/etc/hostname"): "base64",
    records(image=base64.b64encode(b"not a photo").decode()): "not a photo",
    records(image=base64.b64encode(PHOTO[:200]).decode()): "truncated",
    records(name=""): "empty",
    records(name="x" * 300): "limit is 200",
    records(name=None): "object",
    json.dumps({"dataframe_records": [{"image": TEXT}]}): "object",
    '{"dataframe_records": [': "JSON",
}


@pytest.fixture(scope="module")
def server(first_run):
    """The guide's own commands: the address of the server that one starts, and the other."""
    guide, port = (REPOSITORY / "docs/counting.md").read_text(), str(free_port())
    serve, curl = (
        re.search(rf"```sh\n(?:uv run )?({start}.*?)```", guide, re.DOTALL)[1]
        for start in ("mlflow models serve", "printf")
    )
    with running(*shlex.split(serve.replace("5001", port)), url=f"http://127.0.0.1:{port}/ping", cwd=first_run[0]):
        yield f"http://127.0.0.1:{port}/invocations", curl.replace("5001", port)


def test_the_command_python_and_the_guides_curl_agree(server, trained_home, tmp_path):
    (tmp_path / "photo.jpg").write_bytes(PHOTO)
    (served,) = json.loads(subprocess.check_output(server[1], shell=True, cwd=tmp_path))["predictions"]
    (printed,) = json.loads(
        succeed("count", tmp_path / "photo.jpg", "-o", "circles", "--model", MODEL, "--format", "json")
    )
    returned = vars(countpipe.load(MODEL).count(PHOTO, "circles"))
    assert [served[key] for key in FIELDS] == [printed[key] for key in FIELDS] == [returned[key] for key in FIELDS]
    assert served["boxes"] == [list(box) for box in returned["boxes"]]


def test_a_thousand_mixed_requests_from_eight_clients(server):
    bodies = [*BAD, *[records()] * 4, *[json.dumps({"inputs": {"image": [TEXT], "object": ["circles"]}})] * 4]

    def client(number):
        with httpx.Client(timeout=120, headers={"Content-Type": "application/json"}) as session:
            return [
                (body, session.post(server[0], content=body))
                for body in (bodies[(number + n) % 16] for n in range(125))
            ]

    with ThreadPoolExecutor(8) as pool:
        replies = [reply for batch in pool.map(client, range(8)) for reply in batch]
    assert len({reply.text for body, reply in replies if body not in BAD}) == 1
    for body, reply in replies:
        assert reply.status_code == (400 if body in BAD else 200), reply.text
        assert BAD.get(body, "count") in reply.text
