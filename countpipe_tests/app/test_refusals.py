"""What the app refuses, asked over HTTP of a server on loopback."""

import http.client

import pytest

from countpipe.app.guard import Access
from countpipe.app.uploads import MAX_UPLOAD_BYTES
from countpipe.errors import CountpipeError
from countpipe_tests.support.app import Api, served
from countpipe_tests.support.pictures import encoded, patchwork, write_files

BASE = "/api/collections/trays"


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    root = write_files(tmp_path_factory.mktemp("desk"), {"trays/a.png": 1, "trays/b.png": 2, "private/secret.png": 3})
    (root / "trays/link.png").symlink_to(root / "private/secret.png")
    (root / "trays/linked").symlink_to(root / "private")
    return root


@pytest.fixture(scope="module")
def client(desk):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("COUNTPIPE_HOME", str(desk / "home"))
        with served(desk / "private"):
            pass
        with served(desk / "trays") as client:
            yield client


@pytest.mark.parametrize(
    "headers",
    [
        {"host": "example.test"},
        {"host": "localhost.example.test:80"},
        {"host": "127.0.0.1.example.test"},
        {"host": "192.0.2.7:8642"},
        {"host": ""},
        {"origin": "http://example.test"},
        {"origin": "http://127.0.0.1:1"},
        {"origin": "null"},
        {"sec-fetch-site": "cross-site"},
        {"sec-fetch-site": "same-site"},
    ],
    ids=str,
)
def test_other_sites_and_host_names(client, headers):
    for method, path in (("GET", "/"), ("GET", f"{BASE}/photos/1/overview"), ("POST", f"{BASE}/rescan")):
        assert client.request(method, path).is_success
        assert client.request(method, path, headers=headers).status_code == 403


def test_its_own_names_and_a_link_from_another_site(client):
    for host in ("localhost:9000", "[::1]:9000", "127.0.0.1"):
        assert client.post(f"{BASE}/rescan", headers={"host": host, "origin": f"http://{host}"}).is_success
    link = {"sec-fetch-site": "cross-site", "sec-fetch-dest": "document"}
    assert client.get("/", headers=link).is_success
    assert client.get(f"{BASE}/counts.csv", headers=link).status_code == 403


def test_the_page_may_load_nothing_from_elsewhere(client):
    policy = client.get("/").headers["content-security-policy"]
    assert {source for rule in policy.split(";") for source in rule.split()[1:]} == {"'self'", "'none'"}
    assert client.get("/docs").status_code == 404


def test_another_address_needs_the_token():
    access = Access.for_host("0.0.0.0")  # Its rules only: the server listens on loopback.
    with served(access=access) as client:
        client.headers["host"] = "192.0.2.7:8642"
        for path in (
            "/",
            "/?token=wrong",
            "/?token=é",
            "/js/main.js",
            "/api/welcome",
            f"/api/welcome?token={access.token}",
        ):
            assert client.get(path).status_code == 401
        assert client.get("/api/welcome", headers={"authorization": f"Bearer {access.token}"}).is_success
        assert client.get(f"/?token={access.token}").headers["location"] == "/"
        assert client.get("/api/welcome").is_success
        assert client.get("/api/welcome", headers={"host": "example.test"}).status_code == 403
    assert Access.for_host("localhost").token is None
    with pytest.raises(CountpipeError, match="at least 16"):
        Access.for_host("0.0.0.0", "short")


def test_only_the_given_folder_is_read(client, desk):
    assert [entry["name"] for entry in client.get("/api/welcome").json()["collections"]] == ["trays"]
    assert client.get("/api/collections/private").status_code == 404
    state = client.get(BASE).json()
    assert ({"link.png", "linked/secret.png"} & {row["name"] for row in state["photos"]}) == set()
    assert state["skipped_links"] == 2
    assert "outside the folder" in client.post(f"{BASE}/labels", json={}).text
    assert "models:/NAME" in client.post(f"{BASE}/objects", json={"name": "x", "model": str(desk)}).text
    for path in ("/%2e%2e/server.py", "/js/..%2f..%2fserver.py", "/api/collections/..%2fapp%2fprivate"):
        assert client.get(path).status_code == 404

    (desk / "trays/b.png").unlink()
    (desk / "trays/b.png").symlink_to(desk / "private/secret.png")
    assert "outside the folder" in client.get(f"{BASE}/photos/2/overview").text


@pytest.mark.parametrize(
    "path",
    ["../a.png", "/a.png", "a/../../a.png", "..\\a.png", ".a.png", "a.html", "a" * 300 + ".png"],
)
def test_upload_names(client, desk, path):
    before = set(desk.rglob("*.png"))
    assert client.put(f"{BASE}/files", params={"path": path}, content=encoded(patchwork(4))).status_code == 400
    assert set(desk.rglob("*.png")) == before


@pytest.mark.parametrize(("path", "length"), [("files?path=a.png", MAX_UPLOAD_BYTES + 1), ("region", 30 * 10**6)])
def test_a_long_body_is_refused_before_it_is_sent(client, path, length):
    connection = http.client.HTTPConnection("127.0.0.1", client.base_url.port, timeout=30)
    connection.request("PUT", f"{BASE}/{path}", headers={"content-length": str(length)})
    response = connection.getresponse()
    assert (response.status, b"over the limit of" in response.read()) == (413, True)
    connection.close()
    assert client.put(f"{BASE}/{path}", content=iter([b"of no stated length"])).status_code == 411


@pytest.mark.parametrize(
    "edit",
    [
        '"layers": [{"object": 77, "add": [[1, 1]]}]',
        '"layers": [{"object": 1, "add": [[NaN, 1]]}]',
        '"layers": [{"object": 1, "add": [[-1, 1]]}]',
        '"region": [[0, 0], [900, 0], [0, 900]]',
        '"region": [[0, 0], [5, 5]]',
        '"region": [[0, 0], [5, 5], [9, 9]]',
        '"content": "of another photo"',
        '"content": "\\ud800"',
        '"region": ' + "[" * 100_000,
    ],
    ids=lambda edit: edit[:50],
)
def test_bad_edits_change_nothing(client, edit):
    before = Api(client, "trays").photo("a.png")
    body = f'{{"id": "12345678", "content": "{before["content"]}", {edit}}}'
    response = client.post(f"{BASE}/photos/1/edits", content=body, headers={"content-type": "application/json"})
    assert response.status_code in (400, 422)
    assert isinstance(response.json()["detail"], str)
    assert Api(client, "trays").photo("a.png") == before


@pytest.mark.parametrize(
    "name", ['""', '"  "', '"' + "x" * 201 + '"', '"a\\ud800"', '"a\\u0000"'], ids=lambda name: name[:9]
)
def test_bad_object_names(client, name):
    response = client.post(
        f"{BASE}/objects", content=f'{{"name": {name}}}', headers={"content-type": "application/json"}
    )
    assert response.status_code in (400, 422)
    assert client.get(BASE).json()["objects"] == []


def test_learning_needs_a_checked_photo(client):
    assert "at least one photo" in client.post(f"{BASE}/learning").text
    assert client.get(f"{BASE}/report").status_code == 404
