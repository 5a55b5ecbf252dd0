"""Where a dataset comes from, and telling whether it has changed."""

import json
from dataclasses import asdict
from pathlib import Path

from countpipe.data.catalog import file_stamp
from countpipe.data.coco_download import download_coco
from countpipe.data.dataset import table_digest
from countpipe.data.labels import Labels
from countpipe.data.readers import dataset_root
from countpipe.data.shape_files import write_coco
from countpipe.data.shapes import ShapeSettings
from countpipe.errors import CountpipeError
from countpipe.files import atomically, digest, write_json
from countpipe.home import Home
from countpipe.pipeline.settings import COCO, SAVED_SETTINGS, Settings, read_settings_file
from countpipe.pipeline.workspace import FORMAT, Workspace


def dataset_path(settings: Settings, workspace: Workspace) -> Path:
    """The dataset's labels: where they lie, or downloaded or generated if they are not there yet."""
    if settings.local_path:
        return settings.local_path
    if settings.dataset == COCO:
        return download_coco(Home().downloads / COCO, settings.coco.base_url, settings.coco.photo_limit)
    shapes, folder = ShapeSettings(**settings.model_dump()["shapes"]), workspace.folder / "generated"

    def generate() -> dict:
        with atomically(folder) as draft:
            write_coco(draft, shapes)
        return {}

    workspace.step("generated", [asdict(shapes)], [folder], generate)
    return folder


def built_in_dataset(name: str) -> Path:
    with Home().lock("home"):
        saved = Workspace.named(name).folder / SAVED_SETTINGS
        values = read_settings_file(saved) if saved.exists() else {}
        chosen = {name: values[name]} if name in values else {}  # Its size, or its limit on photos.
        return dataset_path(Settings.checked({"dataset": name, **chosen}), Workspace.named(name))


def _origin(settings: Settings) -> str:
    return str(dataset_root(settings.local_path).resolve()) if settings.local_path else settings.dataset


def check_name_is_free(settings: Settings, workspace: Workspace) -> None:
    """A name belongs to one source. A folder that is gone is taken to have moved."""
    if (file := workspace.folder / "source.json").exists():
        owner = json.loads(file.read_bytes())["source"]
        if owner != _origin(settings) and (Path(owner).exists() or not Path(owner).is_absolute()):
            raise CountpipeError(
                f"the name {settings.dataset_name!r} belongs to the dataset {owner}: "
                f"give {settings.dataset} another with --name"
            )


def claim_name(settings: Settings, workspace: Workspace) -> None:
    write_json(workspace.folder / "source.json", {"format": FORMAT, "source": _origin(settings)})


def labels_digest(labels: Labels) -> str:
    return digest(table_digest(labels.instances), table_digest(labels.stated), labels.objects)


def quick_signature(labels: Labels) -> str:
    """Changes with the labels or with any photo's file, and reads no photo."""
    photos = labels.photos.dropna(subset="path")
    facts = photos[["image", "given_split", "exhaustive"]].assign(stamp=photos["path"].map(file_stamp))
    return digest(labels_digest(labels), table_digest(facts), labels.missing)
