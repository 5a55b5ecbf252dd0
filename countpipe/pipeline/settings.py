"""Every setting, as typed config: the launchpad's ``resources.settings.config``, and ``countpipe run --set``."""

import os
import re
from dataclasses import fields
from pathlib import Path
from typing import Any, Literal, get_type_hints

import dagster as dg
import yaml
from pydantic import ConfigDict, Field, ValidationError, create_model

from countpipe.data.balancing import ABSENT_PER_PHOTO, BALANCE_RATIO
from countpipe.data.coco_download import OFFICIAL_URL
from countpipe.data.countbench.records import QUESTIONS_URL, RECORDS_URL
from countpipe.data.readers import DEFAULT_ENCODING, dataset_name
from countpipe.data.splits import VALIDATION_SHARE
from countpipe.encoders.spec import EncoderSpec
from countpipe.errors import CountpipeError, listed
from countpipe.generating.shapes import ShapeSettings
from countpipe.kinds import KINDS, kind_named, photo_kinds
from countpipe.kinds.description import KindSettings, PhotoKind

SHAPES, COCO = "shapes", "coco"
BUILT_IN_MODELS = ["mlp", "instance"]
"""What ``shapes`` and ``coco`` train unless told otherwise: the paper's model, and the one that replaces it."""


class Group(dg.Config):
    model_config = ConfigDict(extra="forbid")


def _group(name: str, defaults: Any) -> Any:
    """A group with the fields of a dataclass, at this instance's values."""
    types = get_type_hints(type(defaults))
    declared: dict[str, Any] = {
        one.name: (types[one.name], Field(getattr(defaults, one.name), **one.metadata)) for one in fields(defaults)
    }
    return create_model(name, __base__=Group, **declared)


QuickShapes = _group("QuickShapes", ShapeSettings(train_images=320, test_images=60, image_size=128, min_shape_size=24))
LabShapes = _group("LabShapes", ShapeSettings())


class Coco(Group):
    base_url: str = OFFICIAL_URL
    photo_limit: int | None = Field(None, ge=5, description="Fetch only this many photos, for a trial.")


class Balance(Group):
    absent_per_photo: int = Field(ABSENT_PER_PHOTO, ge=0, description="Seeded absent pairs added for each photo.")
    ratio: float = Field(BALANCE_RATIO, ge=1, description="The most that one count may outnumber another.")


class CountBench(Group):
    folder: str | None = Field(None, description="A local copy. By default COUNTPIPE_COUNTBENCH, or else a download.")
    records_url: str = RECORDS_URL
    questions_url: str = QUESTIONS_URL


class OpenAI(Group):
    model: str = "gpt-5.4-mini"
    base_url: str | None = Field(None, description="By default OPENAI_BASE_URL, or else OpenAI's own.")
    concurrency: int = Field(8, ge=1, le=64)
    timeout_seconds: float = Field(60, gt=0)
    retries: int = Field(5, ge=0)
    max_tokens: int = Field(1000, ge=1)


class Lab(Group):
    experiment: Literal["none", "baseline", "fusions", "noise", "duplicates", "seeds"] = "none"
    shapes: LabShapes = LabShapes()  # type: ignore[valid-type]
    fusion: str = Field("gated_tanh", description="gated_tanh, or concat, add_n or mul_n with or without gated_.")
    width: int = Field(32, ge=2)
    reads: Literal["crops", "classes", "coordinates"] = "crops"
    compare: bool = Field(False, description="Let box-count's boxes see each other.")
    big: bool = Field(False, description="Give easy-vqa another convolution.")
    crop_size: int = Field(15, ge=4, le=64)
    epochs: int | None = Field(None, ge=1, description="By default 5, or 12 with noisy boxes.")
    learning_rate: float = Field(4e-3, gt=0)


def _with_kind_groups() -> Any:
    groups = {kind.name: _group(kind.settings.__name__, kind.settings()) for kind in photo_kinds()}
    declared: dict[str, Any] = {name: (group, group()) for name, group in groups.items()}
    return create_model("KindGroups", __base__=dg.Config, **declared)


class Settings(_with_kind_groups()):  # type: ignore[misc]
    """What to train on, and how."""

    dataset: str = Field(SHAPES, description="shapes, coco or a path. COUNTPIPE_DATASET sets the default.")
    name: str | None = Field(None, description="By default, the dataset's folder's.")
    models: list[str] | None = Field(None, description=f"Any of {', '.join(KINDS)}. By default, those that suit.")
    start_from: str | None = Field(None, description="shipped, a model's folder, or models:/NAME@champion.")
    encoding: str = Field(DEFAULT_ENCODING, description="Of label files that are text.")
    unlabelled_as_background: bool = Field(False, description="A photo with no labels holds nothing.")
    classes: dict[str, str] = Field({}, description="New names for classes. One name merges them; an empty one drops.")
    validation_share: float = Field(VALIDATION_SHARE, gt=0, le=0.5)
    seed: int = Field(0, ge=0)
    tolerance: float = Field(0.1, ge=0, le=1, description="In reports, a count within this share is good enough.")
    dask_scheduler: str | None = Field(None, description="Embed on this scheduler's workers, as in tcp://host:8786.")
    shapes: QuickShapes = QuickShapes()  # type: ignore[valid-type]
    coco: Coco = Coco()
    balance: Balance = Balance()
    countbench: CountBench = CountBench()
    openai: OpenAI = OpenAI()
    lab: Lab = Lab()

    @classmethod
    def groups(cls) -> dict[str, type[Group]]:
        return {name: type(one.default) for name, one in cls.model_fields.items() if isinstance(one.default, Group)}

    @classmethod
    def checked(cls, values: dict[str, Any]) -> "Settings":
        """Settings from a command or a file, or an error that names what is wrong."""
        if unknown := sorted(values.keys() - cls.model_fields.keys()):
            raise CountpipeError(f"there is no setting {unknown[0]!r}; there are {', '.join(cls.model_fields)}")
        try:
            groups = {name: one.model_validate(values[name]) for name, one in cls.groups().items() if name in values}
            settings = cls(**{"dataset": default_dataset(), **values, **groups})
        except ValidationError as error:
            group = [name for name, one in cls.groups().items() if one.__name__ == error.title]
            faults = [f"{'.'.join(map(str, [*group, *fault['loc']]))}: {fault['msg']}" for fault in error.errors()]
            raise CountpipeError(f"some settings are wrong:{listed(faults)}") from None
        if settings.name is not None:
            checked_name(settings.name)
        if settings.models == []:
            raise CountpipeError("name at least one model to train")
        for name in settings.models or []:
            kind_named(name)
        for kind in photo_kinds():
            settings.of_kind(kind).encoder_spec()
        return settings

    @property
    def local_path(self) -> Path | None:
        return None if self.dataset in (SHAPES, COCO) else Path(os.path.abspath(Path(self.dataset).expanduser()))  # noqa: PTH100

    @property
    def dataset_name(self) -> str:
        if self.name is None:
            folder = dataset_name(self.local_path) if self.local_path else self.dataset
            return re.sub(r"[^\w.-]+|\.{3,}", "-", folder).strip(".-")[:80] or "dataset"
        return checked_name(self.name)

    @property
    def named_models(self) -> list[str] | None:
        """The models to train, or None where that depends on the labels."""
        return BUILT_IN_MODELS if self.models is None and not self.local_path else self.models

    @property
    def photo_kinds(self) -> list[PhotoKind]:
        return [kind for kind in photo_kinds() if kind in map(kind_named, self.named_models or [])]

    @property
    def shape_kinds(self) -> list[str]:
        return [name for name in dict.fromkeys(self.named_models or []) if not isinstance(kind_named(name), PhotoKind)]

    def of_kind(self, kind: PhotoKind) -> KindSettings:
        return kind.settings(**getattr(self, kind.name).model_dump())

    def encoder(self, kind: PhotoKind) -> EncoderSpec:
        spec = self.of_kind(kind).encoder_spec()
        assert spec, f"the kind {kind.name} names no encoder"
        return spec


def checked_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,79}", name) or "..." in name:  # Dagster writes a range of partitions as a...b.
        raise CountpipeError(f"the name {name!r} must be up to 80 letters, digits, dots and dashes")
    return name


def read_settings_file(file: Path) -> dict:
    try:
        values = yaml.safe_load(file.read_bytes())
    except yaml.YAMLError as error:
        raise CountpipeError(f"{file} is not valid YAML: {error}") from None
    if not isinstance(values, dict | None):
        raise CountpipeError(f"{file} must map the names of settings to their values")
    return values or {}


def default_dataset() -> str:
    return os.environ.get("COUNTPIPE_DATASET") or SHAPES
