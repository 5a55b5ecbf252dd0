"""Where a dataset comes from, and telling whether it has changed."""

import json
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from countpipe.data.catalog import file_stamp
from countpipe.data.coco_download import download_coco
from countpipe.data.dataset import table_digest
from countpipe.data.labels import Labels
from countpipe.data.readers import ReadOptions, dataset_root, read_labels
from countpipe.errors import CountpipeError
from countpipe.files import atomically, digest, write_json
from countpipe.generating.shape_files import write_coco
from countpipe.generating.shapes import ShapeSettings
from countpipe.home import Home
from countpipe.pipeline.code_versions import READING
from countpipe.pipeline.locks import dataset_lock, held
from countpipe.pipeline.saved_settings import saved_values
from countpipe.pipeline.settings import COCO, Settings
from countpipe.pipeline.workspace import FORMAT, SOURCE, Workspace


def dataset_path(settings: Settings, workspace: Workspace) -> Path:
    """The dataset's labels: where they lie, or downloaded or generated if they are not there yet."""
    if settings.local_path:
        return settings.local_path
    if settings.dataset == COCO:
        with held(Home(), "coco-download", "downloading COCO", f"a run of {settings.dataset_name}"):
            return download_coco(Home().downloads / COCO, settings.coco.base_url, settings.coco.photo_limit)
    shapes, folder = ShapeSettings(**settings.model_dump()["shapes"]), workspace.folder / "generated"

    def generate() -> dict:
        with atomically(folder) as draft:
            write_coco(draft, shapes)
        return {}

    workspace.step("generated", [asdict(shapes)], [folder], generate, READING)
    return folder


def built_in_dataset(name: str) -> Path:
    with dataset_lock(Home(), name, "countpipe table"):
        chosen = {key: value for key, value in saved_values(name).items() if key == name}  # Its size or its limit.
        return dataset_path(Settings.checked({"dataset": name, **chosen}), Workspace.named(name))


def read(settings: Settings, path: Path) -> Labels:
    return read_labels(path, ReadOptions(settings.encoding, settings.unlabelled_as_background, settings.classes))


def _origin(settings: Settings) -> str:
    return str(dataset_root(settings.local_path).resolve()) if settings.local_path else settings.dataset


def may_take_name(settings: Settings, name: str) -> bool:
    """A name belongs to the source that was last read under it, or that its saved settings name.

    A folder that is gone is taken to have moved.
    """
    owners = [Workspace.named(name).source]
    with suppress(CountpipeError):
        owners.append(saved_values(name).get("dataset"))
    origins = [_origin(Settings(dataset=str(owner))) for owner in owners if owner]
    return _origin(settings) in origins or all(Path(one).is_absolute() and not Path(one).exists() for one in origins)


def check_name_is_free(settings: Settings, workspace: Workspace) -> None:
    if workspace.source and not may_take_name(settings, workspace.folder.name):
        raise CountpipeError(
            f"the name {settings.dataset_name!r} belongs to the dataset {workspace.source}: "
            f"give {settings.dataset} another with --name, or with the setting name"
        )


def check_source(settings: Settings) -> None:
    if settings.local_path and not settings.local_path.exists():
        raise CountpipeError(f"the dataset {settings.local_path} does not exist")


def claim_name(settings: Settings, workspace: Workspace) -> None:
    write_json(workspace.folder / SOURCE, {"format": FORMAT, "source": _origin(settings)})


def remember_read(workspace: Workspace, signature: str) -> None:
    write_json(workspace.folder / "stamps" / "last_read.json", signature)


def last_read(workspace: Workspace) -> str:
    return json.loads((workspace.folder / "stamps" / "last_read.json").read_bytes())


def labels_digest(labels: Labels) -> str:
    return digest(table_digest(labels.instances), table_digest(labels.stated), labels.objects)


def quick_signature(labels: Labels) -> str:
    """Changes with the labels or with any photo's file, and reads no photo."""
    photos = labels.photos.dropna(subset="path")
    facts = photos[["image", "given_split", "exhaustive"]].assign(stamp=photos["path"].map(file_stamp))
    return digest(labels_digest(labels), table_digest(facts), labels.missing)
