"""Which list of classes a YOLO label file's numbers refer to."""

from __future__ import annotations

from typing import TypeVar

from countpipe.data.readers.folder import DatasetFolder, name_of, parent_of, tidy
from countpipe.data.readers.yolo_config import YoloConfig
from countpipe.data.readers.yolo_rows import starts_with_a_row
from countpipe.errors import CountpipeError

_LIST_NAMES = ("classes.txt", "labels.txt", "class_names.txt", "names.txt", "label_list.txt", "labelmap.txt")
Names = dict[int, str]
T = TypeVar("T")


def class_list_files(folder: DatasetFolder) -> list[str]:
    named_so = [file for file in folder.with_suffix(".txt") if name_of(file).lower() in _LIST_NAMES]
    named_so.sort(key=lambda file: _LIST_NAMES.index(name_of(file).lower()))
    # A photo may be called classes.jpg.
    return folder.with_suffix(".names", "_darknet.labels") + [
        file for file in named_so if (start := folder.start_of(file)) and not starts_with_a_row(start)
    ]


class ClassLists:
    """A YAML names the classes of everything below it, unless the folders there have lists that differ."""

    def __init__(self, folder: DatasetFolder, configs: list[YoloConfig], named: str | None) -> None:
        self._folder = folder
        self._lists: dict[str, str] = {}
        for file in sorted(class_list_files(folder), key=lambda file: file != named):
            self._lists.setdefault(parent_of(file), file)
        self._configs = {
            ""
            if (file := folder.relative(config.file)).startswith("../") or len(configs) == 1
            else parent_of(file): config
            for config in configs
            if config.names
        }

    def for_folders(self, folders: set[tuple[str, str]]) -> dict[tuple[str, str], Names]:
        """The names for each pair of a folder of labels and the folder of their photos."""
        lists = {pair: _nearest(self._lists, *pair) for pair in sorted(folders)}
        read = {file: self._read(file) for file in dict.fromkeys(lists.values()) if file}
        lists_differ = len({tuple(names.values()) for names in read.values()}) > 1
        chosen = {}
        for pair, file in lists.items():
            config = _nearest(self._configs, *pair)
            if config and config.names and not (file and lists_differ):
                chosen[pair] = config.names
                if file and read[file] != config.names:
                    self._folder.report.note(f"classes are named by {config.file.name}, and not by {file}")
            else:
                chosen[pair] = read[file] if file else self._only_list()
        return chosen

    def _only_list(self) -> Names:
        lists = [self._read(file) for file in self._lists.values()]
        if lists and all(names == lists[0] for names in lists):
            return lists[0]
        raise CountpipeError(
            f"{self._folder.root} does not name its classes{' in every folder' if lists else ''}: "
            "add data.yaml with 'names', or classes.txt"
        )

    def _read(self, file: str) -> Names:
        names = list(map(tidy, self._folder.text(file).rstrip().splitlines()))
        if "" in names:
            raise CountpipeError(
                f"{self._folder.root / file}, line {names.index('') + 1} is blank, so class {names.index('')} "
                "has no name: name it, or remove the line if the labels do not count it"
            )
        self._folder.report.files.append(file)
        return dict(enumerate(names))


def _nearest(by_folder: dict[str, T], *starts: str) -> T | None:
    """The value of the deepest folder that holds one of the starting folders."""
    holding = [top for start in starts for top in by_folder if not top or f"{start}/".startswith(f"{top}/")]
    return by_folder[max(holding, key=lambda top: top.count("/") + bool(top))] if holding else None
