"""The files under a folder that are the user's own and can be opened."""

from __future__ import annotations

import os
import stat
from pathlib import Path
from typing import NamedTuple

from countpipe.files import DATA_FOLDER

SYSTEM_NAMES = frozenset({"__macosx", "@eadir", "$recycle.bin", "system volume information", "thumbs.db", DATA_FOLDER})


class Listing(NamedTuple):
    """Paths below the folder, with forward slashes, in a stable order."""

    files: list[str]
    unreadable: list[str]
    """Pipes, sockets, devices, and folders that could not be listed."""


def is_hidden(name: str) -> bool:
    return name.startswith((".", "~$")) or name.lower() in SYSTEM_NAMES


def is_special(path: str | os.PathLike[str]) -> bool:
    """True for a pipe, a socket or a device, which could keep a reader waiting for ever."""
    try:
        mode = Path(path).stat().st_mode
    except OSError:
        return False
    return not (stat.S_ISREG(mode) or stat.S_ISDIR(mode))


def list_folder(folder: Path) -> Listing:
    """Links are followed. Hidden files and the operating system's are passed over."""
    listing, seen, pending = Listing([], []), set(), [""]
    while pending:
        prefix = pending.pop()
        if (real := os.path.realpath(folder / prefix)) in seen:  # A link back to a folder already listed.
            continue
        seen.add(real)
        try:
            with os.scandir(real) as entries:
                visible = {entry.name: entry for entry in entries if not is_hidden(entry.name)}
        except OSError:
            listing.unreadable.append(prefix)
            continue
        folders = []
        for name in sorted(visible):
            entry = visible[name]
            if entry.is_file(follow_symlinks=False):
                listing.files.append(prefix + name)
            elif os.path.isdir(entry):  # noqa: PTH112  # It does not raise, whatever a link points to.
                folders.append(f"{prefix}{name}/")
            else:  # A broken link is listed, so that whoever opens it reports it.
                (listing.unreadable if is_special(entry) else listing.files).append(prefix + name)
        pending += reversed(folders)
    return listing
