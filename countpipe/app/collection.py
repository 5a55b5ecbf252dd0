"""A folder of photos and the work done on it. All of its state is in its store, so two servers can share one."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from countpipe.app import corrections
from countpipe.app.overlaps import with_overlaps_marked
from countpipe.app.scanning import Scan, bytes_in, scan_folder, stamp_of, stays_inside
from countpipe.app.schema import Edit, PhotoRow, PhotoState, Summary
from countpipe.app.store import FILE_NAME, UNREAD, PhotoRecord, Store
from countpipe.app.stored import CountedObject, Outline, Plan, Suggestion, Work
from countpipe.data.photos import Photo
from countpipe.errors import CountpipeError, InputError
from countpipe.files import digest, file_digest

RELEASE = version("countpipe")


class NotFound(CountpipeError):
    pass


class Question(NamedTuple):
    """One object that has yet to be counted in one photo."""

    object: CountedObject
    region: Outline

    @property
    def key(self) -> str:
        """Changes whenever the answer might. A new release may ship other weights."""
        method = self.object.model or self.object.examples
        return digest(RELEASE, method.model_dump() if method else self.object.name, self.region)


class Collection:
    def __init__(self, place: Path) -> None:
        self.place, self.name = place, place.name
        self.uploads, self.examples, self.dataset = place / "uploads", place / "examples", place / "checked"
        self.store = Store(place / FILE_NAME)
        with self.store.transaction():
            self.key, folder = self.store.key(), self.store.folder()
        self.folder = Path(os.fsdecode(folder)) if folder else None
        self.scan = Scan()
        """Of the given folder, or else of the uploads, when they were last listed."""

    @property
    def root(self) -> Path:
        return self.folder or self.uploads

    def path_of(self, photo: PhotoRecord) -> Path:
        return (self.uploads if photo.uploaded else self.root) / os.fsdecode(photo.path)

    def name_of(self, photo: PhotoRecord) -> str:
        # A file's name need not be valid text.
        return "uploads/" * bool(photo.uploaded and self.folder) + photo.path.decode(errors="backslashreplace")

    def rescan(self) -> None:
        """Notice photos that were added, changed or removed."""
        scans = {True: scan_folder(self.uploads)} | ({False: scan_folder(self.folder)} if self.folder else {})
        self.scan = scans[not self.folder]
        found = {(path, uploaded): stamp for uploaded, one in scans.items() for path, stamp in one.photos.items()}
        with self.store.transaction():
            for photo in self.store.photos("1"):
                stamp = found.pop((photo.path, photo.uploaded), None)
                if stamp is None and not photo.gone:
                    self.store.update_photo(photo.id, {"gone": 1})
                elif stamp is not None and (photo.gone or stamp != photo.stamp):
                    self.store.update_photo(photo.id, UNREAD | {"stamp": stamp})
            self.store.add_photos((*key, found[key]) for key in sorted(found))
            sizes = self.store.sizes_worked_on()
            unread = self.store.photos("content IS NULL AND error IS NULL AND NOT gone") if sizes else []
        for photo in unread:
            if bytes_in(photo.stamp) in sizes:  # It may have been corrected under another name.
                with suppress(CountpipeError):
                    self.photo(photo.id)

    def photo(self, photo_id: int) -> PhotoRecord:
        """The record of a photo that can be read, with its content and size as they are now."""
        with self.store.transaction():
            found = self.store.photos("id = ? AND NOT gone", photo_id)
        if not found:
            raise NotFound("that photo is no longer in the folder")
        photo, path = found[0], self.path_of(found[0])
        try:
            if not stays_inside(path, self.uploads if photo.uploaded else self.root):
                raise InputError(f"{path} is a link that leads outside the folder")
            if (stamp := stamp_of(path.stat())) == photo.stamp and photo.content:
                return photo
            width, height = Photo(path).size
            facts = {"stamp": stamp, "content": file_digest(path), "width": width, "height": height}
        except FileNotFoundError:
            with self.store.transaction():
                self.store.update_photo(photo_id, {"gone": 1})
            raise NotFound("that photo is no longer in the folder") from None
        except (InputError, OSError) as error:
            raise InputError(self.record_failure(photo, error, unreadable=True)) from None
        with self.store.transaction():
            self.store.update_photo(photo_id, UNREAD | facts)
            self.refresh("id = ?", photo_id)
            return self.store.photos("id = ?", photo_id)[0]

    def record_failure(self, photo: PhotoRecord, error: Exception, unreadable: bool = False) -> str:
        message = str(error).replace(str(self.path_of(photo)), self.name_of(photo))
        message = message.encode(errors="backslashreplace").decode()
        with self.store.transaction():
            self.store.update_photo(photo.id, {"error": message} | ({"content": None} if unreadable else {}))
            self.refresh("id = ?", photo.id)
        return message

    def rows(self, since: int) -> tuple[list[PhotoRow], list[int]]:
        """The photos that changed after a revision, and the ids of those that went."""
        photos = self.store.photos("revision > ?", since)
        return [self.row(photo) for photo in photos if not photo.gone], [photo.id for photo in photos if photo.gone]

    def row(self, photo: PhotoRecord) -> PhotoRow:
        summary = Summary.model_validate_json(photo.summary) if photo.summary else None
        return PhotoRow(
            id=photo.id, name=self.name_of(photo), stamp=photo.stamp, revision=photo.revision, summary=summary
        )

    def state(self, photo_id: int) -> PhotoState:
        self.photo(photo_id)
        with self.store.transaction():
            return self.state_of(self.store.photos("id = ?", photo_id)[0], self.store.plan())

    def state_of(self, photo: PhotoRecord, plan: Plan) -> PhotoState:
        work = self.store.work(photo.content)
        region = corrections.region_of(plan, work, (photo.width or 0, photo.height or 0))
        suggestions = with_overlaps_marked(plan, self._suggestions(photo, plan, region))
        layers = corrections.layer_states(plan, work, region, suggestions)
        checked = corrections.is_checked(plan, work)
        return PhotoState(
            id=photo.id,
            name=self.name_of(photo),
            content=photo.content or "",
            width=photo.width or 0,
            height=photo.height or 0,
            region=region,
            layers=layers,
            summary=corrections.summarized(layers, checked, photo.error),
            needs_counting=not (checked or photo.error) and any(layer.suggestion is None for layer in layers),
            revision=photo.revision,
        )

    def _suggestions(self, photo: PhotoRecord, plan: Plan, region: Outline) -> dict[int, Suggestion]:
        return self.store.suggestions(photo.content, {one.id: Question(one, region).key for one in plan.objects})

    def refresh(self, where: str, *values: object) -> None:
        """Work out again what the list shows of some photos."""
        plan = self.store.plan()
        for photo in self.store.photos(where, *values):
            state = self.state_of(photo, plan)
            summary = None if state.summary.status == "waiting" else state.summary.model_dump_json()
            self.store.update_photo(photo.id, {"summary": summary, "waiting": state.needs_counting})

    def questions(self, photo: PhotoRecord) -> list[Question]:
        with self.store.transaction():
            plan = self.store.plan()
            state = self.state_of(photo, plan)
            if not state.needs_counting:
                self.refresh("id = ? AND waiting", photo.id)
                return []
        pairs = zip(plan.objects, state.layers, strict=True)
        return [Question(one, state.region) for one, layer in pairs if layer.suggestion is None]

    def record_answers(self, photo: PhotoRecord, answers: list[tuple[Question, Suggestion]]) -> None:
        assert photo.content
        with self.store.transaction():
            # A slow answer to an earlier question must not replace the answer to today's.
            current = {(one.object.id, one.key) for one in self.questions(photo)}
            for question, suggestion in answers:
                if (question.object.id, question.key) in current:
                    self.store.save_suggestion(photo.content, question.object.id, question.key, suggestion)
            self.refresh("content = ?", photo.content)

    def edit(self, photo_id: int, edit: Edit) -> PhotoState:
        """The file is not looked at, so an edit is kept even if it has just been renamed or its disk unplugged."""
        with self.store.transaction():
            if not (found := self.store.photos("content = ? ORDER BY id != ?", edit.content, photo_id)):
                raise InputError("the photo was replaced by another picture, so the edit was not made")
            _check_places(edit, photo := found[0])
            plan = self.store.plan()
            if {change.object for change in edit.layers} - {one.id for one in plan.objects + plan.removed}:
                raise InputError("the edit is for an object that is not being counted")
            if self.store.is_new_edit(edit.id):
                work, size = self.store.work(photo.content), (photo.width, photo.height)
                suggestions = self._suggestions(photo, plan, corrections.region_of(plan, work, size))
                corrections.apply_edit(edit, plan, work, size, suggestions)
                if edit.region is not None:  # The old region may be why it could not be counted.
                    self.store.update_photo(photo.id, {"error": None})
                self.save_work(photo, work)
            return self.state_of(self.store.photos("id = ?", photo.id)[0], plan)

    def save_work(self, photo: PhotoRecord, work: Work) -> None:
        assert photo.content
        self.store.save_work(photo.content, self.name_of(photo), bytes_in(photo.stamp), work)
        self.refresh("content = ?", photo.content)

    @contextmanager
    def changing_plan(self) -> Iterator[Plan]:
        """Yield the plan to change. Photos that are not checked then wait to be counted by it."""
        with self.store.transaction():
            before = _methods(plan := self.store.plan())
            yield plan
            self.store.save_plan(plan)
            if _methods(plan) != before:
                self.count_again()

    def count_again(self) -> None:
        """Try failed photos again, and count those whose suggestions are out of date."""
        with self.store.transaction():
            self.store.forget_summaries()
            self.refresh("content IN (SELECT content FROM work) AND NOT gone")


def _methods(plan: Plan) -> Mapping[int, str]:
    return {one.id: Question(one, plan.region).key for one in plan.objects}


def _check_places(edit: Edit, photo: PhotoRecord) -> None:
    corrections.as_region(edit.region or [])
    places = [*(edit.region or []), *(dot for change in edit.layers for dot in (change.accept or []) + change.add)]
    if any(x > photo.width or y > photo.height for x, y in places):
        raise InputError(f"a dot or a corner lies outside the photo, which is {photo.width} by {photo.height} pixels")
