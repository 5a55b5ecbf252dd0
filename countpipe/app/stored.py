"""What a collection keeps on disk. A change to ``Plan`` or ``Work`` needs a new format and a migration in store.py."""

from __future__ import annotations

from pydantic import BaseModel, ConfigDict

Point = tuple[float, float]
Box = tuple[float, float, float, float]
Outline = list[Point]
"""The corners of a region. With no corners, it is the whole photo."""


class Model(BaseModel):
    model_config = ConfigDict(extra="forbid", json_schema_serialization_defaults_required=True)


class ExampleBoxes(Model):
    photo: int
    content: str
    """The digest of the photo that they are in."""
    file: str
    """The name of the collection's own copy of that photo."""
    boxes: list[Box]


class ModelChoice(Model):
    reference: str
    object: str
    """The name that the model is asked, which stays when the user renames the object."""
    version: str
    """What the reference last led to. A new champion changes it."""


class CountedObject(Model):
    """It is counted by its model if it has one, or else by its examples, or else by its name."""

    id: int
    name: str
    examples: ExampleBoxes | None = None
    model: ModelChoice | None = None


class Plan(Model):
    objects: list[CountedObject] = []
    removed: list[CountedObject] = []
    """Kept with their dots, which come back if the name is added again."""
    region: Outline = []
    """For photos with no region of their own, in shares of their width and height."""
    start_from: str | None = None
    """The reference of another dataset's model that was counting here when Learn was pressed."""


class Layer(Model):
    """A person's dots for one object in one photo."""

    dots: list[Point] = []
    covered: list[Outline] = []
    """The regions in which these dots take the place of any model's."""


class Work(Model):
    layers: dict[int, Layer] = {}
    region: Outline | None = None
    """In pixels. None follows the plan."""
    checked_for: list[int] = []
    """The objects that were being counted when the photo was marked as checked."""


class Suggestion(Model):
    candidates: list[Point]
    """Best first. The first ``count`` were counted, and the rest are near misses."""
    count: int
    low: int
    high: int
    reason: str | None = None
    """Why it needs review, if it does."""

    @property
    def counted(self) -> list[Point]:
        return self.candidates[: self.count]
