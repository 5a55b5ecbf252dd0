"""A dataset's own folder in the home, and the stamps that let unchanged work be skipped."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import dagster as dg
import pandas as pd

from countpipe.data.dataset import Dataset
from countpipe.errors import CountpipeError
from countpipe.files import atomically, digest, write_json
from countpipe.home import Home
from countpipe.pipeline.code_versions import REPORTING, code_version
from countpipe.reporting.figures import data_uri
from countpipe.reporting.tables import Table

FORMAT = 1
SOURCE = "source.json"
DATASET_TABLES = ("photos", "count_table", "instances", "objects")
Shown = Mapping[str, Any]
"""What an asset shows in the UI: numbers, text, paths, ``Table``s, and PNG bytes."""


@contextmanager
def plain_failures() -> Iterator[None]:
    """An asset's expected failures carry their message as the description, which is all that the command prints."""
    try:
        yield
    except (CountpipeError, OSError) as error:
        raise dg.Failure(str(error), allow_retries=False) from None


def preview(table: pd.DataFrame, rows: int = 8) -> Table:
    return Table(list(table.columns), table.head(rows).astype(object).to_numpy().tolist())


class Workspace:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @classmethod
    def named(cls, name: str) -> "Workspace":
        return cls(Home().datasets / name)

    @property
    def source(self) -> str | None:
        """The folder or built-in dataset that this name belongs to, once it has been read."""
        file = self.folder / SOURCE
        return json.loads(file.read_bytes())["source"] if file.exists() else None

    def table_file(self, name: str) -> Path:
        return self.folder / f"{name}.parquet"

    def read(self, name: str) -> pd.DataFrame:
        return pd.read_parquet(self.table_file(name))

    def write(self, name: str, table: pd.DataFrame) -> None:
        with atomically(self.table_file(name)) as draft:
            table.to_parquet(draft, index=False)

    def dataset(self) -> Dataset:
        sources = {self.stamp(asset)["inputs"][0] for asset in ("count_table", "instances")}
        if sources != {self.key("coco_download")}:
            raise CountpipeError("the dataset has changed: materialize count_table and instances again")
        return self.tables()

    def tables(self) -> Dataset:
        photos, counts, instances, objects = map(self.read, DATASET_TABLES)
        return Dataset(photos, counts, instances, objects["object"].tolist())

    def write_tables(self, dataset: Dataset) -> None:
        tables = (dataset.photos, dataset.counts, dataset.instances, pd.DataFrame({"object": dataset.objects}))
        for name, table in zip(DATASET_TABLES, tables, strict=True):
            self.write(name, table)

    def model_folder(self, label: str) -> Path:
        return self.folder / "models" / label

    def stamp(self, step: str) -> dict[str, Any]:
        if (stamp := self._stamp(step)) is None:
            raise CountpipeError(f"{step} has not been materialized for {self.folder.name}: materialize it first")
        return stamp

    def key(self, step: str) -> str:
        return self.stamp(step)["key"]

    def step(
        self,
        step: str,
        inputs: list[Any],
        outputs: Iterable[Path],
        work: Callable[[], Shown],
        code: tuple[str, ...] = REPORTING,
    ) -> dg.MaterializeResult:
        """Do the work, unless these very inputs and this version of ``code`` made outputs that are still there."""
        key, stamp = digest(FORMAT, step, inputs, code_version(code)), self._stamp(step)
        is_current = stamp is not None and stamp["key"] == key and all(path.exists() for path in outputs)
        if stamp is None or not is_current:
            # Without its stamp, whatever a crash leaves here is never taken for finished.
            self._stamp_file(step).unlink(missing_ok=True)
            stamp = {"format": FORMAT, "key": key, "inputs": inputs, "shown": _as_json(work())}
            write_json(self._stamp_file(step), stamp)
        return _result(key, stamp["shown"] | _as_json({"reused": is_current}))

    def _stamp_file(self, step: str) -> Path:
        return self.folder / "stamps" / f"{step}.json"

    def _stamp(self, step: str) -> dict[str, Any] | None:
        try:
            return json.loads(self._stamp_file(step).read_bytes())
        except (FileNotFoundError, ValueError):
            return None


def materialized(content: object, shown: Shown) -> dg.MaterializeResult:
    """The result of an asset that keeps no stamp. Its data version is a digest of ``content``."""
    return _result(digest(content), _as_json(shown))


def _as_json(shown: Shown) -> dict[str, tuple[str, Any]]:
    def typed(value: Any) -> tuple[str, Any]:
        match value:
            case Table():
                return "markdown", value.markdown()
            case bytes():
                return "markdown", f"![plot]({data_uri(value)})"
            case Path():
                return "path", str(value.relative_to(Home().root))
        return "url" if str(value).startswith("http") else "plain", value

    return {name: typed(value) for name, value in shown.items()}


def _result(key: str, shown: Mapping[str, Any]) -> dg.MaterializeResult:
    makers = {"markdown": dg.MetadataValue.md, "url": dg.MetadataValue.url, "path": lambda path: Home().root / path}
    metadata = {name: makers[kind](value) if kind in makers else value for name, (kind, value) in shown.items()}
    return dg.MaterializeResult(metadata=metadata, data_version=dg.DataVersion(key))
