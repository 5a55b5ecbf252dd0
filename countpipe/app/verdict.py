"""Whether a newly learned model takes over, and saying so in plain words.

A run compares its model with the dataset's champion, or at first with counting by name. It knows nothing of the
examples or the other model that the user was counting with, so that comparison is made here. Between two versions
of one champion, the run's choice stands.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from countpipe.app.checked import copied_photos
from countpipe.app.collection import Collection, Question
from countpipe.app.schema import LearningState
from countpipe.app.stored import CountedObject
from countpipe.app.trained import champion_of, choose_model, learned_model
from countpipe.data.names import canonical
from countpipe.evaluation.duels import FEWEST_PHOTOS
from countpipe.files import file_digest
from countpipe.reporting.outcome import Outcome

BETTER = "The new model is better"
SWITCHED = "The unchecked photos are counted with it."
KEPT = "The counts stay as they are. Check more photos, then learn again."


class Comparison(NamedTuple):
    """Mean errors of the count, over checked photos that the new model answered without having seen them."""

    photos: int
    before: float
    after: float

    def __str__(self) -> str:
        return (
            f"Tested on {self.photos} checked photos, each hidden from it in turn, its count is off by "
            f"{self.after:.1f} a photo. The counts that you started from were off by {self.before:.1f}."
        )

    def verdict(self) -> LearningState:
        """For a model that is no worse."""
        if self.after < self.before and self.photos >= FEWEST_PHOTOS:
            return LearningState(status="better", message=f"{BETTER}. {SWITCHED}", detail=str(self))
        finding = f"{BETTER} so far" if self.after < self.before else "The new model is just as good"
        caution = f", though {self.photos} photos are too few to be sure" * (self.photos < FEWEST_PHOTOS)
        return LearningState(status="undecided", message=f"{finding}{caution}. {SWITCHED}", detail=str(self))


def compare(
    collection: Collection, objects: list[CountedObject], held_out: Mapping[str, Mapping[str, int]]
) -> Comparison | None:
    """None unless two photos have both a held-out answer and one from the way that they were counted before."""
    errors = []
    for photo, copy in copied_photos(collection) if held_out and objects else ():
        with collection.store.transaction():
            questions = {one.id: Question(one, photo.region).key for one in objects}
            before = collection.store.suggestions(photo.content, questions)
        after = held_out.get(file_digest(copy), {})
        if all(one.id in before and one.name in photo.dots and canonical(one.name) in after for one in objects):
            counts = [(len(photo.dots[one.name]), before[one.id].count, after[canonical(one.name)]) for one in objects]
            errors.append([sum(abs(count[side] - count[0]) for count in counts) for side in (1, 2)])
    if len(errors) < 2:  # The one photo may be the one that the examples were drawn in.
        return None
    return Comparison(len(errors), *(sum(side) / len(errors) for side in zip(*errors, strict=True)))


def conclude(collection: Collection, objects: list[CountedObject], outcome: Outcome) -> LearningState:
    """``objects`` are as they were when the run began."""
    no_better = LearningState(status="not_better", message=f"The new model is no better. {KEPT}")
    if not (learned := learned_model(collection.name)):
        return no_better.model_copy(update={"detail": outcome.headline})
    reference, manifest = learned
    objects = [one for one in objects if canonical(one.name) in manifest.objects]
    if reference != champion_of(collection.name):  # It did not beat counting by name, but it may beat the examples.
        objects = [one for one in objects if one.examples or one.model]
    follows_it = all(one.model and one.model.reference == reference for one in objects)
    comparison = compare(collection, objects, manifest.held_out)
    if comparison and comparison.after > comparison.before and not follows_it:
        return no_better.model_copy(update={"detail": str(comparison)})
    if not _switch(collection, objects, reference):
        return no_better.model_copy(update={"detail": outcome.headline})
    if comparison and comparison.after <= comparison.before:
        return comparison.verdict()
    has_met_its_rival = follows_it or not any(one.examples or one.model for one in objects)
    if outcome.promoted and not outcome.too_few_photos and has_met_its_rival:
        return LearningState(status="better", message=f"{BETTER}. {SWITCHED}", detail=outcome.headline)
    message = f"The new model is ready, but it takes more checked photos to tell whether it is better. {SWITCHED}"
    return LearningState(status="undecided", message=message)


def _switch(collection: Collection, objects: list[CountedObject], reference: str) -> bool:
    """False if they are all counted with this version already. An object that was changed meanwhile is left alone."""
    choices = {one.id: choose_model(reference, one.name) for one in objects}
    with collection.changing_plan() as plan:
        for one in plan.objects:
            one.model = choices[one.id] if one in objects else one.model
    return any(one.model != choices[one.id] for one in objects)
