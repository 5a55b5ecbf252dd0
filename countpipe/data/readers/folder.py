"""A dataset's folder: its files, and which of them a label means."""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from countpipe.data.photos import visible_files
from countpipe.errors import CountpipeError, listed

_SPLITS = {"train": "train", "training": "train", "val": "val", "valid": "val", "validation": "val", "test": "test"}


class PhotoNotFound(Exception):
    pass


def split_named(text: str) -> str | None:
    """``train``, ``val`` or ``test``, where a word of a name or path says so."""
    return next((_SPLITS[word] for word in reversed(re.findall("[a-z]+", text.lower())) if word in _SPLITS), None)


def tidy(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).split())


def refuse_if_any(source: Path, problems: list[str]) -> None:
    if problems:
        raise CountpipeError(f"{source} has labels that cannot be used:{listed(problems)}")


def _parts(path: str) -> list[str]:
    # Windows ignores case and macOS decomposes accents, so labels from either may not match to the letter.
    return [part for part in unicodedata.normalize("NFC", path).casefold().split("/") if part not in ("", ".")]


class DatasetFolder:
    def __init__(self, root: Path, encoding: str) -> None:
        self.root = root
        self.encoding = encoding

    @cached_property
    def files(self) -> list[str]:
        """Paths below the root, with forward slashes."""
        start = len(self.root.as_posix().rstrip("/")) + 1
        return [path.as_posix()[start:] for path in visible_files(self.root)]

    def with_suffix(self, *suffixes: str) -> list[Path]:
        return [self.root / file for file in self.files if file.lower().endswith(suffixes)]

    def split_of(self, file: Path) -> str | None:
        return split_named(file.relative_to(self.root).as_posix())

    def text(self, file: Path) -> str:
        try:
            return file.read_text(self.encoding)
        except UnicodeError:
            raise CountpipeError(
                f"{file} is not {self.encoding.removesuffix('-sig')} text: save it as UTF-8, or name its encoding, "
                "as in --encoding cp1252 or --encoding utf-16"
            ) from None
        except (OSError, LookupError) as error:
            raise CountpipeError(f"{file} cannot be read: {error}") from None

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        index = defaultdict(list)
        for file in self.files:
            index[_parts(file)[-1]].append(file)
        return dict(index)

    @cached_property
    def _folders(self) -> set[str]:
        return {"/".join(_parts(folder)) for folder in {file.rpartition("/")[0] for file in self.files}}

    def find_photo(self, written: str, label_file: Path) -> str:
        """The file that a label names. Only files listed under the root can be the answer, whatever it says."""
        wanted = _parts(written) or [""]
        options = self._by_name.get(wanted[-1]) or self._by_name.get(unquote(wanted[-1]), [])
        if len(wanted) > 1 and "/".join(wanted[:-1]) in self._folders:
            # Its folder is here, so a namesake in another folder is another photo.
            options = [option for option in options if _parts(option)[-len(wanted) : -1] == wanted[:-1]]
        if not options:
            is_outside = ".." in wanted or re.match(r"/|\w+:", written)
            raise PhotoNotFound(f"{written} is {'outside' if is_outside else 'not in'} the dataset's folder")
        if len(options) > 1:
            ranks = {option: self._closeness(option, written, label_file) for option in options}
            options = [option for option in options if ranks[option] == max(ranks.values())]
            if len(options) > 1:
                raise PhotoNotFound(f"{written} could be any of {', '.join(options[:4])}")
        return f"{self.root}/{options[0]}"

    def _closeness(self, option: str, written: str, label_file: Path) -> tuple[int, ...]:
        pairs = zip(reversed(_parts(option)), reversed(_parts(written)), strict=False)
        shared = sum(mine == theirs for mine, theirs in pairs)
        folder, split = option.rpartition("/")[0], self.split_of(label_file)
        return (
            shared,
            self.root / option == label_file.parent / written,
            split is not None and split_named(folder) == split,
            label_file.stem.lower().rpartition("_")[2] in _parts(folder),
            (self.root / option).is_relative_to(label_file.parent),
            "images" in _parts(folder),
            option.endswith(written),
        )
