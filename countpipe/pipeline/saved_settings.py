"""Each dataset's own settings: those of its last run, in a file that may be edited."""

from pathlib import Path
from typing import Any

import yaml

from countpipe.files import write_text
from countpipe.home import Home
from countpipe.pipeline.settings import COCO, SHAPES, Settings, default_dataset, read_settings_file
from countpipe.pipeline.workspace import Workspace

SAVED_SETTINGS = "settings.yaml"


def settings_file(name: str) -> Path:
    return Workspace.named(name).folder / SAVED_SETTINGS


def saved_datasets() -> list[str]:
    return sorted(file.parent.name for file in Home().datasets.glob(f"*/{SAVED_SETTINGS}"))


def portable(settings: Settings) -> dict[str, Any]:
    """Settings whose paths hold from any working folder and, if they lie in the home, after it has moved."""

    def from_home(path: Path) -> str:
        return f"./{path.relative_to(Home().root).as_posix()}" if path.is_relative_to(Home().root) else str(path)

    values = settings.model_dump() | {"name": settings.dataset_name}
    if settings.local_path:
        values["dataset"] = from_home(settings.local_path)
    if (start := settings.start_from) and start != "shipped" and not start.startswith("models:/"):
        values["start_from"] = from_home(Path(start).expanduser().resolve())
    return values


def save_settings(settings: Settings) -> None:
    write_text(
        settings_file(settings.dataset_name), yaml.safe_dump(portable(settings), sort_keys=False, allow_unicode=True)
    )


def saved_values(name: str) -> dict[str, Any]:
    """A dataset's saved settings, unchecked. One that has none yet has only its source, if even that is known."""
    if (file := settings_file(name)).exists():
        values = read_settings_file(file)
        in_home = [key for key in ("dataset", "start_from") if str(values.get(key)).startswith("./")]
        return values | {key: str(Home().root / values[key]) for key in in_home} | {"name": name}
    sources = {Settings(dataset=default_dataset()).dataset_name: default_dataset(), SHAPES: SHAPES, COCO: COCO}
    source = Workspace.named(name).source or sources.get(name)
    return {"name": name} | ({"dataset": source} if source else {})
