"""Fetching over HTTP: large files that resume, small ones within limits, and safe unpacking."""

from __future__ import annotations

import shutil
import sys
import time
import zlib
from collections.abc import Callable
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import httpx

from countpipe.errors import CountpipeError
from countpipe.files import atomically
from countpipe.progress import progress

OUTAGE_SECONDS = 15 * 60
"""How long a download waits for a server that was working to come back."""
FIRST_CONTACT_SECONDS = 3
LONGEST_PAUSE_SECONDS = 30
SPARE_BYTES = 200 * 2**20


class DownloadError(CountpipeError):
    pass


class Client(httpx.Client):
    def __init__(self) -> None:
        # Byte ranges and size limits both count the bytes of the file itself, so nothing may be compressed in transit.
        headers = {"Accept-Encoding": "identity", "User-Agent": "countpipe"}
        super().__init__(
            timeout=30, follow_redirects=True, max_redirects=5, headers=headers, event_hooks={"response": [self._note]}
        )
        self.has_been_answered = False

    def _note(self, response: httpx.Response) -> None:
        self.has_been_answered |= response.is_success


def may_pass(status: int) -> bool:
    """Whether an HTTP error speaks of this moment, and not of the link."""
    return status >= 500 or status in (408, 425, 429)


def require_space(folder: Path, needed: int, purpose: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if (free := shutil.disk_usage(folder).free) < needed + SPARE_BYTES:
        raise CountpipeError(
            f"{purpose} needs {(needed + SPARE_BYTES) / 1e9:.1f} GB of disk, and {folder} has {free / 1e9:.1f} GB free"
        )


def remote_size(client: httpx.Client, url: str) -> int:
    """0 where the server does not say. Any real trouble shows when the file is fetched."""
    try:
        return int(client.head(url).raise_for_status().headers.get("Content-Length", 0))
    except (httpx.HTTPError, httpx.InvalidURL):
        return 0


def download(client: Client, url: str, target: Path, outage_seconds: float = OUTAGE_SECONDS) -> None:
    """Fetch a file, going on from wherever this or an earlier attempt stopped.

    An outage is waited out. A server that has never answered is given up quickly, as its address is probably wrong.
    """
    partial = target.with_name(f".{target.name}.part")
    target.parent.mkdir(parents=True, exist_ok=True)
    failures, furthest, failing_since = 0, 0, 0.0
    while not target.exists():
        try:
            _continue(client, url, partial)
            partial.replace(target)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            reached = partial.stat().st_size if partial.exists() else 0
            if reached > furthest or not failures:
                failures, furthest, failing_since = 0, reached, time.monotonic()
            failures += 1
            status = error.response.status_code if isinstance(error, httpx.HTTPStatusError) else None
            cause = f"HTTP {status}" if status else str(error) or type(error).__name__
            patience = outage_seconds if client.has_been_answered else FIRST_CONTACT_SECONDS
            remaining = failing_since + patience - time.monotonic()
            is_lasting = status is not None and not may_pass(status) and (status != 416 or failures > 1)
            if is_lasting or remaining <= 0:
                raise DownloadError(f"{url} could not be downloaded: {cause}. Run again to resume") from None
            if failures == 5 and client.has_been_answered:
                print(f"{url}: {cause}. Trying again for {remaining / 60:.0f} more minutes", file=sys.stderr)
            time.sleep(min(0.1 * 2**failures, LONGEST_PAUSE_SECONDS, remaining))


def _continue(client: httpx.Client, url: str, partial: Path) -> None:
    have = partial.stat().st_size if partial.exists() else 0
    with client.stream("GET", url, headers={"Range": f"bytes={have}-"} if have else {}) as response:
        if response.status_code == 416:
            if response.headers.get("Content-Range") == f"bytes */{have}":
                return
            partial.unlink()
        response.raise_for_status()
        if not response.headers.get("Content-Range", "").startswith(f"bytes {have}-"):
            have = 0  # The server ignored the range and is sending the whole file.
        total = have + int(response.headers.get("Content-Length", 0))
        with (
            partial.open("ab" if have else "wb") as file,
            progress(url.rpartition("/")[2], total or None, initial=have, unit="B", unit_scale=True) as bar,
        ):
            for chunk in response.iter_bytes():
                bar.update(file.write(chunk))


def fetch(client: httpx.Client, url: str, most_bytes: int, most_seconds: float) -> bytes:
    """A small file from a link that we do not control."""
    deadline, body = time.monotonic() + most_seconds, bytearray()
    try:
        if httpx.URL(url).scheme not in ("http", "https"):
            raise DownloadError("not an http(s) link")
        with client.stream("GET", url, timeout=most_seconds) as response:
            if not response.is_success:
                raise DownloadError(f"HTTP {response.status_code}")
            if response.headers.get("Content-Encoding", "identity") != "identity":
                raise DownloadError("compressed though asked not to be")
            for chunk in response.iter_bytes():
                body += chunk
                if len(body) > most_bytes:
                    raise DownloadError(f"over {most_bytes} bytes")
                if time.monotonic() > deadline:
                    raise DownloadError(f"over {most_seconds:g} seconds")
    except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
        raise DownloadError(type(error).__name__) from None
    return bytes(body)


def unpack(archive: Path, folder: str, target: Path, wanted: Callable[[str], bool] = lambda name: True) -> None:
    """Make ``target`` from the archive's ``folder``, checking each file's CRC. A bad archive is deleted."""
    try:
        with ZipFile(archive) as content, atomically(target) as draft:
            entries = [entry for entry in content.infolist() if not entry.is_dir()]
            for name in (entry.filename for entry in entries):
                if name.startswith("/") or {"\\", ":"} & set(name) or ".." in name.split("/"):
                    raise BadZipFile(f"it would write {name} outside its folder")
            entries = [entry for entry in entries if entry.filename.startswith(f"{folder}/") and wanted(entry.filename)]
            if not entries:
                raise BadZipFile(f"it has no {folder} folder")
            require_space(target.parent, sum(entry.file_size for entry in entries), f"Unpacking {archive.name}")
            for entry in progress(f"Unpacking {archive.name}", len(entries), iterable=entries, unit="file"):
                entry.filename = entry.filename.removeprefix(f"{folder}/")
                content.extract(entry, draft)
    except (BadZipFile, zlib.error, EOFError) as error:
        archive.unlink()
        raise DownloadError(
            f"{archive.name} is corrupt ({error}). It was deleted: run again to fetch it anew"
        ) from None
    archive.unlink()
