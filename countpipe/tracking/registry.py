"""Finding model versions and their files, and moving the alias ``champion``."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

from countpipe.tracking.connection import (  # isort: skip
    artifact_location,
    connect,
    explained,
    moved_here,
    outside_uri,
    require_storage_driver,
)

import mlflow.artifacts

from countpipe.counting.bundle import GRAPH, MANIFEST, WEIGHTS
from countpipe.counting.loading import load_counter
from countpipe.errors import CountpipeError
from countpipe.files import atomically, digest
from countpipe.home import Home

CHAMPION = "champion"
# Tags of a version.
KEY, DECISION, REPORT_FOLDER, PHOTOS = "countpipe.key", "countpipe.decision", "countpipe.report", "countpipe.photos"
ORIGIN = "countpipe.origin"
"""What a version is, if it was not trained under its name: another model's version, or the shipped counter."""
# A tag of a registered model. A champion that it does not list was put there by a person.
_CHOSEN_BY_CONTEST = "countpipe.chosen_by_contest"
_COUNTER_ARTIFACT = "artifacts/counter"


def title(version: Any) -> str:
    return f"{version.name} version {version.version}"


def local_path(uri: str) -> Path | None:
    address = urlsplit(uri)
    return Path(url2pathname(address.path)) if address.scheme == "file" else Path(uri) if uri[:1] == "/" else None


class Registry:
    def __init__(self, home: Home | None = None) -> None:
        self.home = home or Home()

    @cached_property
    @explained()
    def client(self) -> Any:
        return connect(self.home)

    @property
    def is_in_home(self) -> bool:
        return not outside_uri()

    @explained()
    def prepare(self, dataset: str, kinds: Iterable[str]) -> None:
        """Fail now, and not after the training, if a dataset's models could not be registered."""
        experiment = self.client.get_experiment_by_name(dataset)
        require_storage_driver(
            experiment.artifact_location if experiment else artifact_location(self.home, dataset) or ""
        )
        for name in (dataset, *(f"{dataset}-{kind}" for kind in kinds)):
            owners = {self.dataset_of(version) for version in self.versions(name)[-1:]} - {dataset, None}
            if owners:
                raise CountpipeError(
                    f"the model {name!r} belongs to the dataset {owners.pop()!r}: give this one another --name"
                )

    @explained()
    def versions(self, name: str | None = None) -> list[Any]:
        """Every version, or every version of one model, oldest first."""
        if not outside_uri() and not self.home.database.exists():
            return []
        # MLflow's filters cannot hold every name, so an odd one is picked out here.
        only = f"name = '{name}'" if name and re.fullmatch(r"[\w .-]+", name) else None
        found, token = [], None
        while True:
            page = self.client.search_model_versions(only, page_token=token)
            found += [version for version in page if name in (None, version.name)]
            if not (token := page.token):
                return sorted(found, key=lambda version: (version.name, int(version.version)))

    def named(self, name: str) -> list[Any]:
        """The versions of a name as a person types it: the dataset in a folder "my shelf" is called my-shelf."""
        return self.versions(name) or self.versions("-".join(name.split()))

    @explained()
    def aliases(self, name: str) -> dict[str, str]:
        return {alias: str(number) for alias, number in self.client.get_registered_model(name).aliases.items()}

    def champion(self, name: str) -> Any | None:
        versions = self.versions(name)
        number = self.aliases(name).get(CHAMPION) if versions else None
        return next((version for version in versions if str(version.version) == number), None)

    def with_key(self, name: str, key: str) -> Any | None:
        """The version that was made from this key, unless its files are gone."""
        matching = (version for version in reversed(self.versions(name)) if version.tags.get(KEY) == key)
        return next(filter(self.has_files, matching), None)

    def resolve_key(self, name: str, key: str) -> Any:
        if version := self.with_key(name, key):
            return version
        raise CountpipeError(f"this {name} model is not registered yet: materialize eval_reports first")

    def resolve(self, reference: str) -> Any:
        """``NAME@alias``, ``NAME/3``, ``NAME/latest``, or ``NAME`` for its champion; with or without ``models:/``."""
        name, alias, number = re.fullmatch(  # type: ignore[union-attr]
            r"(.*?)(?:@(.*)|/(.*))?", reference.removeprefix("models:/"), re.DOTALL
        ).groups()
        if not (versions := self.named(name)):
            known = ", ".join(sorted({version.name for version in self.versions()})) or "none"
            where = "the MLflow server" if outside_uri() else self.home.root
            raise CountpipeError(f"there is no model {name!r} in {where}. Registered models: {known}")
        name, latest = versions[-1].name, versions[-1]
        by_number = {str(version.version): version for version in versions}
        if found := (by_number | {"latest": latest}).get(number or self.aliases(name).get(alias or CHAMPION, "")):
            return found
        message = f"{name} has no {number or alias or CHAMPION!r}. Its versions: {', '.join(by_number)}"
        if not number and DECISION in latest.tags and (dataset := self.dataset_of(latest)) and self.champion(dataset):
            message += f". The last was {latest.tags[DECISION]}. The dataset's best is models:/{dataset}@{CHAMPION}"
        raise CountpipeError(message)

    def folder(self, reference: str) -> Path:
        return self.folder_of(self.resolve(reference))

    def folder_of(self, version: Any) -> Path:
        """The version's model folder: where it lies if that is on this machine, or else a kept download."""
        uri = f"{self.location(version)}/{_COUNTER_ARTIFACT}"
        if not self._download_of(uri).exists() and not self.has_files(version):
            raise CountpipeError(
                f"the files of {title(version)} are gone. Run its dataset again, or promote another version"
            )
        return self._fetched(uri)

    def report_of(self, version: Any) -> Path | None:
        """The folder of the latest report that was written about a version."""
        folder = version.tags.get(REPORT_FOLDER)
        return self._fetched(f"{self.location(version).rpartition('/')[0]}/{folder}") if folder else None

    @explained()
    def location(self, version: Any) -> str:
        return moved_here(self.client.get_model_version_download_uri(version.name, version.version), self.home)

    @explained()
    def has_files(self, version: Any) -> bool:
        uri = f"{self.location(version)}/{_COUNTER_ARTIFACT}"
        if folder := local_path(uri):
            names = {file.name for file in folder.glob("*")}
        else:
            listed = mlflow.artifacts.list_artifacts(uri, tracking_uri=self.client.tracking_uri)
            names = {file.path.rpartition("/")[2] for file in listed}
        return names >= {MANIFEST, WEIGHTS, GRAPH}

    def fault_of(self, version: Any) -> str | None:
        """If a version's own files are why it cannot count: "gone" or "damaged"."""
        if not self.has_files(version):
            return "gone"
        folder = self.folder_of(version)
        try:
            load_counter(folder)
        except CountpipeError as error:
            # Anything else, such as an encoder that cannot be fetched just now, is not the version's fault.
            if any(str(folder / name) in str(error) for name in (MANIFEST, WEIGHTS, GRAPH)):
                return "damaged"
            raise
        return None

    @explained()
    def files_here(self, version: Any) -> list[Path]:
        """What a version's run takes on this machine: its own folder, or what was downloaded from it."""
        root = (location := self.location(version)).rpartition("/")[0]
        if (folder := local_path(root)) and folder.parent.name == version.run_id:
            return [folder.parent]
        return [self._download_of(f"{location}/{_COUNTER_ARTIFACT}"), self._download_of(f"{root}/report")]

    def _download_of(self, uri: str) -> Path:
        return self.home.downloads / "models" / digest(uri)

    @explained()
    def _fetched(self, uri: str) -> Path:
        if folder := local_path(uri):
            return folder
        if not (copy := self._download_of(uri)).exists():
            with atomically(copy) as draft:
                draft.mkdir()
                mlflow.artifacts.download_artifacts(uri, dst_path=str(draft), tracking_uri=self.client.tracking_uri)
        return copy / uri.rpartition("/")[2]

    @explained()
    def promote(self, version: Any, by_hand: bool) -> None:
        def list_as_chosen(*versions: Any) -> None:
            numbers = " ".join(str(one.version) for one in versions if one) or "none"
            self.client.set_registered_model_tag(version.name, _CHOSEN_BY_CONTEST, numbers)

        # Both are listed while the alias moves, so that a crash in between does not look like a person's choice.
        list_as_chosen(*() if by_hand else (self.champion(version.name), version))
        self.client.set_registered_model_alias(version.name, CHAMPION, version.version)
        if not by_hand:
            list_as_chosen(version)

    @explained()
    def was_chosen_by_hand(self, champion: Any) -> bool:
        """With ``countpipe models promote``, or by moving the alias in MLflow."""
        if listed := self.client.get_registered_model(champion.name).tags.get(_CHOSEN_BY_CONTEST):
            return str(champion.version) not in listed.split()
        # 0.2.0 wrote no such tag. There the contests' choice is the last version that they promoted.
        promoted = [one for one in self.versions(champion.name) if one.tags.get(DECISION, "").startswith("promoted")]
        return not promoted or promoted[-1].version != champion.version

    @explained()
    def run_of(self, version: Any) -> Any | None:
        """None if the version has no run, or the run was deleted for good."""
        try:
            return self.client.get_run(version.run_id) if version.run_id else None
        except mlflow.MlflowException as error:
            if error.error_code == "RESOURCE_DOES_NOT_EXIST":
                return None
            raise

    @explained()
    def dataset_of(self, version: Any) -> str | None:
        """Each dataset is an experiment."""
        run = self.run_of(version)
        return run and self.client.get_experiment(run.info.experiment_id).name
