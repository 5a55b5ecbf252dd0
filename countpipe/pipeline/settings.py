"""Every setting, as typed config: the launchpad's ``resources.settings.config``, and ``countpipe run --set``."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any, Literal, get_type_hints

import dagster as dg
import yaml
from pydantic import ConfigDict, Field, ValidationError, create_model

from countpipe.data.balancing import ABSENT_PER_PHOTO, BALANCE_RATIO
from countpipe.data.coco_download import OFFICIAL_URL
from countpipe.data.countbench.records import QUESTIONS_URL, RECORDS_URL
from countpipe.data.readers import DEFAULT_ENCODING, dataset_root
from countpipe.data.shapes import ShapeSettings
from countpipe.data.splits import VALIDATION_SHARE
from countpipe.encoders.spec import CLIP_B32, DEFAULT_PATCHES, OWL_VIT, EncoderSpec
from countpipe.errors import CountpipeError, listed
from countpipe.home import Home
from countpipe.models import PHOTO_KINDS, checked_kind
from countpipe.pipeline.instance import exclusive_run

SHAPES, COCO = "shapes", "coco"
SAVED_SETTINGS = "settings.yaml"


class Group(dg.Config):
    model_config = ConfigDict(extra="forbid")


def _shapes_group(name: str, defaults: ShapeSettings) -> Any:
    types = get_type_hints(ShapeSettings)
    declared: dict[str, Any] = {one.name: (types[one.name], getattr(defaults, one.name)) for one in fields(defaults)}
    return create_model(name, __base__=Group, **declared)


QuickShapes = _shapes_group(
    "QuickShapes", ShapeSettings(train_images=320, test_images=60, image_size=128, min_shape_size=24)
)
LabShapes = _shapes_group("LabShapes", ShapeSettings())


class Coco(Group):
    base_url: str = OFFICIAL_URL
    photo_limit: int | None = Field(None, ge=5, description="Fetch only this many photos, for a trial.")


class Balance(Group):
    absent_per_photo: int = Field(ABSENT_PER_PHOTO, ge=0, description="Seeded absent pairs added for each photo.")
    ratio: float = Field(BALANCE_RATIO, ge=1, description="The most that one count may outnumber another.")


class Mlp(Group):
    encoder: str = Field(CLIP_B32, description="An open_clip architecture and its weights.")
    loss: Literal["mmae", "mae", "mse"] = "mmae"
    width: int = Field(512, ge=8)
    dropout: float = Field(0.2, ge=0, lt=1)
    epochs: int = Field(25, ge=1)
    learning_rate: float = Field(2e-3, gt=0)
    weight_decay: float = Field(0.05, ge=0)
    patience: int = Field(10, ge=1, description="Epochs without a better validation score before stopping.")


class Instance(Group):
    patches: int = Field(DEFAULT_PATCHES, ge=16, le=DEFAULT_PATCHES, description="The most patches in one pass.")
    epochs: int = Field(8, ge=1)
    learning_rate: float | None = Field(None, gt=0, description="By default 0.003, or 0.001 with start_from.")
    weight_decay: float = Field(0.05, ge=0)
    patience: int = Field(5, ge=1)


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


class Settings(dg.ConfigurableResource):
    """What to train on, and how."""

    dataset: str = Field(SHAPES, description="shapes, coco or a path. COUNTPIPE_DATASET sets the default.")
    name: str | None = Field(None, description="By default, the dataset's folder's.")
    models: list[str] = Field(list(PHOTO_KINDS), description="mlp, instance, easy-vqa or box-count.")
    start_from: str | None = Field(None, description="shipped, a model's folder, or models:/NAME@champion.")
    encoding: str = Field(DEFAULT_ENCODING, description="Of CSV and YOLO label files.")
    validation_share: float = Field(VALIDATION_SHARE, gt=0, le=0.5)
    seed: int = Field(0, ge=0)
    dask_scheduler: str | None = Field(None, description="Embed on this scheduler's workers, as in tcp://host:8786.")
    shapes: QuickShapes = QuickShapes()  # type: ignore[valid-type]
    coco: Coco = Coco()
    balance: Balance = Balance()
    mlp: Mlp = Mlp()
    instance: Instance = Instance()
    countbench: CountBench = CountBench()
    openai: OpenAI = OpenAI()
    lab: Lab = Lab()

    @contextmanager
    def yield_for_execution(self, context: dg.InitResourceContext) -> Iterator["Settings"]:
        with exclusive_run(Home(), context):
            yield self

    @classmethod
    def checked(cls, values: dict[str, Any]) -> "Settings":
        """Settings from a command or a file, or an error that names what is wrong."""
        if unknown := sorted(values.keys() - cls.model_fields.keys()):
            raise CountpipeError(f"there is no setting {unknown[0]!r}; there are {', '.join(cls.model_fields)}")
        try:
            groups = {
                name: type(field.default).model_validate(values[name])
                for name, field in cls.model_fields.items()
                if isinstance(field.default, Group) and name in values
            }
            return cls(**{"dataset": default_dataset(), **values, **groups})
        except ValidationError as error:
            faults = [f"{error.title}: {'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors()]
            raise CountpipeError(f"some settings are wrong:{listed(faults)}") from None

    def as_run_config(self) -> dict[str, Any]:
        return {"resources": {"settings": {"config": self.model_dump()}}}

    @property
    def local_path(self) -> Path | None:
        return None if self.dataset in (SHAPES, COCO) else Path(os.path.abspath(Path(self.dataset).expanduser()))  # noqa: PTH100

    @property
    def dataset_name(self) -> str:
        if self.name is None:
            folder = dataset_root(self.local_path).name if self.local_path else self.dataset
            return re.sub(r"[^\w.-]+", "-", folder).strip(".-")[:80] or "dataset"
        if not re.fullmatch(r"\w[\w.-]{0,79}", self.name):
            raise CountpipeError(f"the name {self.name!r} must be up to 80 letters, digits, dots and dashes")
        return self.name

    @property
    def photo_kinds(self) -> list[str]:
        return [kind for kind in PHOTO_KINDS if kind in map(checked_kind, self.models)]

    @property
    def shape_kinds(self) -> list[str]:
        return [kind for kind in dict.fromkeys(map(checked_kind, self.models)) if kind not in PHOTO_KINDS]

    def encoder(self, kind: str) -> EncoderSpec:
        if kind == "mlp" and self.mlp.encoder == OWL_VIT:
            raise CountpipeError(f"mlp.encoder must be one of open_clip's, such as {CLIP_B32}")
        return EncoderSpec(self.mlp.encoder) if kind == "mlp" else EncoderSpec(OWL_VIT, patches=self.instance.patches)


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
