"""Freeing the disk. Everything is planned first, so that it can be shown before it goes."""

import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import BadZipFile, ZipFile

from countpipe.data.readers.archives import unpacked_folder
from countpipe.errors import CountpipeError
from countpipe.home import Home
from countpipe.pipeline.instance import open_instance
from countpipe.pipeline.locks import idle_home
from countpipe.pipeline.partitions import remove_partition
from countpipe.pipeline.saved_settings import saved_datasets, saved_values
from countpipe.pipeline.settings import COCO
from countpipe.pipeline.workspace import Workspace
from countpipe.tracking.recording import Recorder
from countpipe.tracking.registry import KEY, ORIGIN, title


class Removal(NamedTuple):
    what: str
    size: int
    """In bytes, on this machine."""
    remove: Callable[[], object]


def _datasets() -> list[str]:
    return sorted(folder.name for folder in Home().datasets.glob("[!.]*") if folder.is_dir())


def _size(paths: Iterable[Path]) -> int:
    files = (file for path in paths for file in (path.rglob("*") if path.is_dir() else [path]))
    return sum(file.lstat().st_size for file in files if file.is_file())


def _delete(paths: Iterable[Path]) -> None:
    for path in paths:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)


def _photos(name: str) -> Any | None:
    workspace = Workspace.named(name)
    return workspace.read("photos") if workspace.table_file("photos").exists() else None


def dataset_rows() -> Iterator[tuple[str, str, int | str, str, int]]:
    """Name, source, photos, champion and bytes."""
    registry = Recorder()
    for name in _datasets():
        workspace, photos, champion = Workspace.named(name), _photos(name), registry.champion(name)
        best = champion.tags.get(ORIGIN, title(champion)) if champion else ""
        size = _size([workspace.folder, Home().artifacts / name, *_own_shards(name), *_own_download(name)])
        yield name, workspace.source or "", "" if photos is None else len(photos), best, size


@contextmanager
def _while_idle() -> Iterator[None]:
    with idle_home(Home()) as is_idle:
        if not is_idle:
            raise CountpipeError("a run is in progress in this home: try again when it has finished")
        yield


@contextmanager
def pruning(name: str | None, keep: int) -> Iterator[list[Removal]]:
    registry = Recorder()
    if name is not None:
        name = registry.resolve(f"{name}/latest").name
    with _while_idle() if registry.versions() else nullcontext():  # A lock would make a home of this folder.
        yield _old_versions(registry, lambda model, dataset: name in (None, model, dataset), keep)


def _old_versions(registry: Recorder, is_chosen: Callable[[str, str | None], bool], keep: int) -> list[Removal]:
    """Two names can share a run and its files, which go only with the last version that uses them."""
    everything, going = registry.versions(), []
    starting_points = _starting_points(registry)
    for model in dict.fromkeys(version.name for version in everything):
        versions, aliased = [one for one in everything if one.name == model], registry.aliases(model).values()
        for version in versions[: max(0, len(versions) - keep)]:
            dataset = registry.dataset_of(version)
            # A shared registry also holds models that are not countpipe's, or not of this home.
            is_ours = KEY in version.tags and (registry.is_in_home or dataset in _datasets())
            is_needed = str(version.version) in aliased or title(version) in starting_points
            if is_ours and not is_needed and is_chosen(model, dataset):
                going.append(version)
    gone = set(map(title, going))
    staying = {version.run_id for version in everything if title(version) not in gone}
    # A champion keeps the version that it was trained as.
    champions = {one.run_id for one in everything if str(one.version) in registry.aliases(one.name).values()}
    going = [one for one in going if ORIGIN in one.tags or one.run_id not in champions]
    last_of_run = {version.run_id: version for version in going if version.run_id not in staying}
    removals = []
    for version in going:
        files = registry.files_here(version) if (is_last := last_of_run.get(version.run_id) is version) else []
        removals.append(
            Removal(title(version), _size(files), partial(_delete_version, registry, version, is_last, files))
        )
    return removals


def _delete_version(registry: Recorder, version: Any, with_run: bool, files: list[Path]) -> None:
    _delete(files)  # First, so that no crash leaves files that nothing lists.
    registry.delete(version, with_run)


def _starting_points(registry: Recorder) -> set[str]:
    """The versions that some dataset's saved settings retrain from."""
    found = set()
    for name in saved_datasets():
        with suppress(CountpipeError):
            if (start := str(saved_values(name).get("start_from"))).startswith("models:/"):
                found.add(title(registry.resolve(start)))
    return found


@contextmanager
def dataset_removal(name: str) -> Iterator[list[Removal]]:
    if (name := "-".join(name.split())) not in _datasets():
        raise CountpipeError(
            f"there is no dataset {name!r} in {Home().root}. There are: {', '.join(_datasets()) or 'none'}"
        )
    folder = Workspace.named(name).folder
    with _while_idle():
        if user := _read_from(folder, _datasets()):
            raise CountpipeError(f"the photos of the dataset {user} are inside {folder}: move them out first")
        shards, download = _own_shards(name), _own_download(name)
        shared = {"the stored features of its photos": shards, "its downloaded or unpacked copy": download}
        yield [
            *_old_versions(Recorder(), lambda model, dataset: dataset == name, keep=0),
            *(Removal(what, _size(paths), partial(_delete, paths)) for what, paths in shared.items() if paths),
            Removal(f"its tables, settings and reports in {folder}", _size([folder]), partial(_forget, name)),
        ]


def _forget(name: str) -> None:
    with open_instance(Home()) as instance:
        remove_partition(instance, name)
    _delete([Workspace.named(name).folder])


def _read_from(folder: Path, datasets: Iterable[str]) -> str | None:
    """A dataset of the user's own whose labels or photos lie in a folder."""
    for name in datasets:
        if (source := Workspace.named(name).source) and Path(source).is_absolute():
            paths = [] if (photos := _photos(name)) is None else photos["path"]
            places = {Path(source), *(Path(path).parent for path in paths)}
            if any(place.resolve().is_relative_to(folder.resolve()) for place in places):
                return name
    return None


def _own_download(name: str) -> list[Path]:
    """COCO's files, or the unpacked copy of a zip that is still there, unless another dataset reads them."""
    source, others = Workspace.named(name).source, [other for other in _datasets() if other != name]
    if not source or source in [Workspace.named(other).source for other in others]:
        return []
    if source != COCO and not Path(source).is_file():
        return []
    folder = Home().downloads / COCO if source == COCO else unpacked_folder(Path(source))
    return [folder] if folder.exists() and not _read_from(folder, others) else []


def _own_shards(name: str) -> list[Path]:
    """The store's shards that hold nothing but photos that no other dataset has."""
    contents = {one: set(photos["content"]) for one in _datasets() if (photos := _photos(one)) is not None}
    own, shards = contents.pop(name, set()).difference(*contents.values()), []
    for shard in Home().embeddings.rglob("[!.]*.zip") if own else []:
        with suppress(BadZipFile), ZipFile(shard) as archive:
            if {key.partition("-")[0] for key in archive.namelist()} <= own:
                shards.append(shard)
    return shards
