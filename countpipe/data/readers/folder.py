"""A dataset's folder: its files, and which of them a label means."""

from __future__ import annotations

import os
import re
import unicodedata
from collections import defaultdict
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from countpipe.data.labels import ReadingReport
from countpipe.data.listing import list_folder
from countpipe.data.photos import SUFFIXES
from countpipe.data.readers.options import ReadOptions
from countpipe.data.readers.split_names import split_in_name, split_of_folder
from countpipe.errors import CountpipeError, listed

PHOTO_SUFFIXES = tuple(SUFFIXES)
_YOLO_OUTPUT = re.compile(r"(?:.*/)?runs/(?:(?:detect|segment|pose|obb|classify|track)/|[\w-]+/exp\d*/)")
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}(?:-|__)")


class PhotoNotFound(Exception):
    pass


def tidy(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).split())


def refuse_if_any(source: Path, problems: list[str]) -> None:
    if problems:
        raise CountpipeError(f"{source} has labels that cannot be used:{listed(problems)}")


def folded(path: str) -> str:
    # Windows ignores case and macOS decomposes accents, so labels from either may not match to the letter.
    return unicodedata.normalize("NFC", path).casefold()


def parent_of(file: str) -> str:
    return file.rpartition("/")[0]


def name_of(file: str) -> str:
    return file.rpartition("/")[2]


def stem_of(file: str) -> str:
    return name_of(file).rsplit(".", 1)[0]


def is_photo_name(file: str) -> bool:
    return file.lower().endswith(PHOTO_SUFFIXES)


def spellings(name: str) -> list[str]:
    """A file's name as written, and as it may have been before it was put in a URL or uploaded to Label Studio."""
    plain = name_of(unquote(name.partition("?")[0]))
    return [name, plain, _UPLOAD_PREFIX.sub("", plain)]


def read_text(file: Path, encoding: str) -> str:
    try:
        return file.read_text(encoding)
    except UnicodeError:
        raise CountpipeError(
            f"{file} is not {encoding.removesuffix('-sig')} text: save it as UTF-8, or name its encoding, "
            "as in --encoding cp1252 or --encoding utf-16"
        ) from None
    except (OSError, LookupError) as error:
        raise CountpipeError(f"{file} cannot be read: {error}") from None


def _parts(path: str) -> list[str]:
    return [part for part in folded(path).split("/") if part not in ("", ".")]


class DatasetFolder:
    """Files are named by their paths below the root, with forward slashes."""

    def __init__(self, root: Path, options: ReadOptions) -> None:
        self.root, self.options = root, options
        self.report = ReadingReport()
        self.files, unreadable = list_folder(root)
        self.report.leave_out("pipes, devices and folders that cannot be opened", *unreadable)
        outputs = {file: found[0] for file in self.files if "runs/" in file and (found := _YOLO_OUTPUT.match(file))}
        if outputs:
            self.report.leave_out("folders of a detector's output", *dict.fromkeys(outputs.values()))
            self.files = [file for file in self.files if file not in outputs]
        self.photos = list(filter(is_photo_name, self.files))
        self.splits: dict[str, str | None] | None = None
        """The dataset's photos and their splits, where a file defines the dataset as only part of the folder."""

    def with_suffix(self, *suffixes: str) -> list[str]:
        return [file for file in self.files if file.lower().endswith(suffixes)]

    def relative(self, file: Path) -> str:
        return Path(os.path.relpath(file, self.root)).as_posix()

    def path_of(self, file: str) -> str:
        return f"{self.root}/{file}"

    def split_of(self, label_file: str) -> str | None:
        """The split of a file that labels many photos."""
        return split_in_name(stem_of(label_file)) or split_of_folder(parent_of(label_file))

    def text(self, file: str) -> str:
        return read_text(self.root / file, self.options.encoding)

    def start_of(self, file: str, size: int = 4096) -> bytes:
        """A file's first bytes, for telling what it is. Without zeros, UTF-16 can be recognized too."""
        try:
            with (self.root / file).open("rb") as opened:
                return opened.read(size).replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")
        except OSError as error:
            raise CountpipeError(f"{self.root / file} cannot be read: {error.strerror}") from None

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        index = defaultdict(list)
        for file in self.files:
            index[folded(name_of(file))].append(file)
        return dict(index)

    @cached_property
    def _photos_by_stem(self) -> dict[str, list[str]]:
        index = defaultdict(list)
        for file in self.photos:
            index[folded(stem_of(file))].append(file)
        return dict(index)

    @cached_property
    def _folders(self) -> set[str]:
        return {folded(folder) for folder in set(map(parent_of, self.files))}

    def photos_called(self, name: str) -> list[str]:
        """The files of this name, which may lack its suffix, in any folder."""
        name = folded(name)
        if found := self._by_name.get(name):
            return found
        for spelling in map(folded, spellings(name)):
            if found := self._by_name.get(spelling) or self._photos_by_stem.get(spelling):
                return found
        return []

    def find_photo(self, written: str, label_file: str, split: str | None = None) -> str:
        """The file that a label names. Only files listed under the root can be the answer, whatever it says."""
        options = self.photos_called(name_of(written))
        if "/" in written and (folders := _parts(parent_of(written))) and "/".join(folders) in self._folders:
            # Its folder is here, so a namesake in another folder is another photo.
            options = [option for option in options if _parts(option)[-len(folders) - 1 : -1] == folders]
        if not options:
            is_outside = ".." in written.split("/") or re.match(r"/|\w+:", written)
            raise PhotoNotFound(f"{written} is {'outside' if is_outside else 'not in'} the dataset's folder")
        if len(options) > 1:
            split = split or self.split_of(label_file)
            ranks = {option: _closeness(option, written, label_file, split) for option in options}
            best = max(ranks.values())
            options = [option for option in options if ranks[option] == best]
            if len(options) > 1:
                raise PhotoNotFound(f"{written} could be any of {', '.join(options[:4])}")
        return options[0]


def _closeness(option: str, written: str, label_file: str, split: str | None) -> tuple[int, ...]:
    folder, label_folder = parent_of(option), parent_of(label_file)
    pairs = zip(reversed(_parts(folder)), reversed(_parts(parent_of(written))), strict=False)
    return (
        sum(mine == theirs for mine, theirs in pairs),
        option == f"{label_folder}/{written}".removeprefix("/"),
        split is not None and split_of_folder(folder) == split,
        stem_of(label_file).lower().rpartition("_")[2] in _parts(folder),
        f"/{option}".startswith(f"/{label_folder}".rstrip("/") + "/"),
        not {"images", "jpegimages"}.isdisjoint(_parts(folder)),
        option.endswith(written),
    )
