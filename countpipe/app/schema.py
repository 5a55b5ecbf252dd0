"""What the API takes and gives. The browser code's types are generated from these."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from countpipe.app.stored import CountedObject, Model, Outline, Point, Suggestion
from countpipe.counting.query import MAX_EXAMPLES
from countpipe.counting.regions import MAX_CORNERS

MAX_DOTS = 200_000
MAX_OBJECTS = 100

# A dot is known by its place, so every place is rounded the same way.
Pixel = Annotated[float, Field(ge=0, le=10**7, allow_inf_nan=False), AfterValidator(lambda value: round(value, 1))]
Dots = Annotated[list[tuple[Pixel, Pixel]], Field(max_length=MAX_DOTS)]
Corners = Annotated[list[tuple[Pixel, Pixel]], Field(max_length=MAX_CORNERS)]
Status = Literal["waiting", "counted", "edited", "checked", "failed"]


class LayerEdit(Model):
    object: int
    accept: Dots | None = None
    """The model's dots that were on screen, by default its latest. The first edit makes them the person's."""
    remove: Dots = Field(default=[])
    add: Dots = Field(default=[])


class Edit(Model):
    """One change to one photo. Edits from two tabs merge, and one that is sent twice is made once."""

    id: str = Field(min_length=8, max_length=64)
    content: str = Field(max_length=64)
    """The digest of the photo that was on screen."""
    layers: list[LayerEdit] = Field(default=[], max_length=MAX_OBJECTS)
    region: Corners | None = None
    checked: bool | None = None
    seen: dict[int, int] = Field(default={})
    """With ``checked``, each object's count on screen. The photo is not marked as checked if it is another."""


class ObjectChange(Model):
    """Only the fields that are sent are changed."""

    name: str | None = None
    model: str | None = None
    """A registered model's reference, or null to count by examples or by name."""


class ExamplesChange(Model):
    photo: int
    boxes: list[tuple[Pixel, Pixel, Pixel, Pixel]] = Field(max_length=MAX_EXAMPLES)


class SharedRegion(Model):
    photo: int
    """The photo whose region every untouched photo gets."""


class NewCollection(Model):
    name: str = Field(default="photos", max_length=200)
    sample: bool = False


class LabelImport(Model):
    checked: bool = False


class Imported(Model):
    photos: int
    dots: int
    kept: int
    """Photos that were left alone, since they had been edited here."""
    left_out: list[str]
    """Each kind of label that was not read, and how many."""


class Tally(Model):
    object: int
    count: int
    low: int
    high: int
    reason: str | None = None


class Summary(Model):
    status: Status = "waiting"
    tallies: list[Tally] = Field(default=[])
    doubt: float = 0
    """The widest range as a share of its count, below 1, plus 1 if a count needs review."""
    error: str | None = None


class PhotoRow(Model):
    id: int
    name: str
    stamp: str
    revision: int
    summary: Summary | None
    """Null until it has been counted."""


class LayerState(Model):
    object: int
    own: list[Point]
    suggested: list[Point]
    """The model's dots, where the person's have not replaced them."""
    is_corrected: bool
    suggestion: Suggestion | None

    @property
    def dots(self) -> list[Point]:
        return self.own + self.suggested


class PhotoState(Model):
    id: int
    name: str
    content: str
    width: int
    height: int
    region: Outline
    layers: list[LayerState]
    summary: Summary
    needs_counting: bool
    revision: int


class LearningState(Model):
    status: Literal["idle", "running", "better", "undecided", "not_better", "failed"] = "idle"
    message: str = ""
    detail: str = ""
    share_done: float | None = None
    """Of the step that ``message`` names, if that is known."""
    has_report: bool = False


class CollectionState(Model):
    name: str
    key: str
    """Tells this collection from a namesake in another home."""
    folder: str | None
    dataset: str
    revision: int
    objects: list[CountedObject]
    has_region: bool
    photos: list[PhotoRow]
    """Those that changed after the revision that was asked about."""
    gone: list[int]
    waiting: int
    has_label_files: bool
    skipped_links: int
    problem: str | None
    learning: LearningState


class CollectionEntry(Model):
    name: str
    photos: int


class Welcome(Model):
    given: str | None
    """The collection of the folder that the app was started with."""
    collections: list[CollectionEntry]
    colours: list[str]
    upload_suffixes: list[str]
    max_upload_bytes: int
    max_examples: int


class TrainedModel(Model):
    reference: str
    name: str
    objects: list[str]


class FolderTotal(Model):
    folder: str
    object: str
    photos: int
    checked: int
    count: int
    low: int
    high: int
    needs_review: int
    not_counted: int
