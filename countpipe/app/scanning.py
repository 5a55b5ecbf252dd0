"""Listing a folder quickly, and without leaving it."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from pathlib import Path

from countpipe.data.listing import is_hidden
from countpipe.data.photos import SUFFIXES, is_photo

LABEL_SUFFIXES = frozenset({".csv", ".json", ".names", ".tsv", ".txt", ".xlsm", ".xlsx", ".xml", ".yaml", ".yml"})


@dataclass
class Scan:
    photos: dict[bytes, str] = field(default_factory=dict)
    """The stamp of each photo, by its path below the folder."""
    has_label_files: bool = False
    skipped_links: int = 0


def stamp_of(status: os.stat_result) -> str:
    return f"{status.st_size}-{status.st_mtime_ns}-{status.st_ctime_ns}"


def bytes_in(stamp: str) -> int:
    return int(stamp.partition("-")[0])


def stays_inside(path: Path, folder: Path) -> bool:
    return Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder))


def scan_folder(root: Path) -> Scan:
    """No photo is opened, unless its name does not say what it is. A link that leads outside is not followed."""
    scan, folders = Scan(), [""]
    while folders:
        prefix = folders.pop()
        try:
            entries = [entry for entry in os.scandir(root / prefix) if not is_hidden(entry.name)]
        except OSError:
            continue
        for entry in entries:
            suffix = entry.name[entry.name.rfind(".") :].lower()
            if entry.is_symlink() and not stays_inside(Path(entry), root):
                scan.skipped_links += 1
            elif entry.is_dir(follow_symlinks=False):
                folders.append(f"{prefix}{entry.name}/")
            elif suffix in LABEL_SUFFIXES:
                scan.has_label_files = True
            elif entry.is_file() and (suffix in SUFFIXES or is_photo(Path(entry))):
                try:
                    scan.photos[os.fsencode(prefix + entry.name)] = stamp_of(entry.stat())
                except OSError:  # It was removed a moment ago.
                    continue
    return scan
