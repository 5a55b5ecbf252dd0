"""Unpacking a zipped export, safely and within limits."""

from __future__ import annotations

import lzma
import shutil
import stat
import zlib
from pathlib import Path, PureWindowsPath
from zipfile import BadZipFile, ZipFile, ZipInfo

from countpipe.data.catalog import file_stamp
from countpipe.data.listing import is_hidden
from countpipe.errors import CountpipeError
from countpipe.files import atomically, digest
from countpipe.home import Home
from countpipe.progress import progress

MAX_FILES = 500_000
MAX_BYTES = 50 * 2**30
MAX_EXPANSION = 100
_ALWAYS_ALLOWED_BYTES = 100 * 2**20


def unpacked_folder(archive: Path) -> Path:
    """Where the home keeps an archive's files. It can be deleted at any time."""
    return Home().data / "unpacked" / digest(str(archive.resolve()))


def unpacked(archive: Path, scratch: Path | None = None) -> Path:
    """The archive's dataset, in a scratch folder or else in the home, where it stays until the archive changes."""
    if scratch:
        _unpack(archive, root := scratch / archive.stem)
    else:
        parent = unpacked_folder(archive)
        with Home().lock(f"unpacked-{parent.name}"):
            if not (root := parent / digest(file_stamp(archive))).is_dir():
                shutil.rmtree(parent, ignore_errors=True)
                with atomically(root) as draft:
                    _unpack(archive, draft)
    # Zipping a folder puts everything inside it.
    while len(inside := list(root.iterdir())) == 1 and inside[0].is_dir():
        root = inside[0]
    return root


def _unpack(archive: Path, target: Path) -> None:
    target.mkdir(parents=True)
    try:
        with _opened(archive) as opened:
            members = _checked_members(archive, opened.infolist(), shutil.disk_usage(target).free)
            for member, parts in progress(f"Unpacking {archive.name}", len(members), iterable=members, unit="file"):
                (file := target.joinpath(*parts)).parent.mkdir(parents=True, exist_ok=True)
                # No more is read than the size that the member declares.
                with opened.open(member) as source, file.open("xb") as copy:
                    shutil.copyfileobj(source, copy)
    except (BadZipFile, zlib.error, lzma.LZMAError, EOFError, NotImplementedError, OSError, ValueError) as error:
        raise CountpipeError(f"{archive} cannot be unpacked: {error}") from None


def _opened(archive: Path) -> ZipFile:
    try:
        return ZipFile(archive, metadata_encoding="utf-8")  # macOS writes UTF-8 names without saying so.
    except UnicodeDecodeError:
        return ZipFile(archive)


def _checked_members(archive: Path, members: list[ZipInfo], free_bytes: int) -> list[tuple[ZipInfo, list[str]]]:
    size = sum(member.file_size for member in members)
    if len(members) > MAX_FILES or size > MAX_BYTES:
        raise ValueError(f"it is over the limit of {MAX_FILES:,} files or {MAX_BYTES // 2**30} GB; unpack it yourself")
    if size > max(_ALWAYS_ALLOWED_BYTES, MAX_EXPANSION * archive.stat().st_size):
        raise ValueError(f"it expands more than the limit of {MAX_EXPANSION} times; unpack it yourself")
    if size > free_bytes:
        raise ValueError(f"it needs {size // 2**20:,} MB, and the disk has {free_bytes // 2**20:,} MB free")
    wanted = []
    for member in members:
        name = member.filename.replace("\\", "/")
        parts = [part for part in name.split("/") if part not in ("", ".")]
        if name.endswith("/") or not parts:
            continue
        if ".." in parts or name.startswith("/") or any(PureWindowsPath(part).drive for part in parts):
            raise ValueError(f"{name!r} would be outside its folder")
        if stat.S_ISLNK(member.external_attr >> 16):
            raise ValueError(f"{name!r} is a link")
        if member.flag_bits & 1:
            raise ValueError("it has a password")
        if not any(map(is_hidden, parts)):
            wanted.append((member, parts))
    return wanted
