"""Counting the photo on screen at once, and the rest in the background."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import countpipe
from countpipe.app.collection import Collection, Question
from countpipe.app.corrections import as_dots, as_region
from countpipe.app.store import PhotoRecord
from countpipe.app.stored import Box, CountedObject, Suggestion
from countpipe.app.trained import follow_champions
from countpipe.counting.query import Examples, Query
from countpipe.counting.result import Count
from countpipe.data.photos import Photo
from countpipe.errors import CountpipeError, InputError

if TYPE_CHECKING:
    from countpipe.counting.counter import Counter, Look

QUIET_SECONDS = 2.5
"""How long the background waits after a count on screen, since another example is likely to follow."""
CHAMPION_CHECK_SECONDS = 60

log = logging.getLogger(__name__)


class Counting:
    def __init__(self, is_paused: Callable[[], bool]) -> None:
        self.problems: dict[str, str] = {}
        """By collection: why nothing can be counted. The background leaves it alone until this is cleared."""
        self._is_paused = is_paused
        self._watched: dict[str, Collection] = {}
        self._on_screen, self._loading = threading.Lock(), threading.Lock()
        self._quiet_until = 0.0
        self._champions_checked: dict[str, float] = {}
        self._stopping = threading.Event()
        self._counter = lru_cache(4)(_load_counter)
        self._kept_photo = lru_cache(4)(lambda path, content: Photo(path))
        self._kept_look = lru_cache(2)(lambda counter, photo: counter.look(photo))
        self._kept_examples = lru_cache(16)(Examples)
        self._thread = threading.Thread(target=self._count_in_background, name="counting", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join(10)

    def watch(self, collection: Collection) -> None:
        """Count this collection in the background, ahead of any that was opened earlier."""
        if next(iter(self._watched), None) != collection.name:
            self._watched = {collection.name: collection} | self._watched

    def plan_changed(self, collection: Collection) -> None:
        self._quiet_until = time.monotonic() + QUIET_SECONDS
        self.problems.pop(collection.name, None)

    def count_on_screen(self, collection: Collection, photo_id: int) -> None:
        with self._on_screen:
            try:
                self._count(collection, photo_id, keep=True)
            finally:
                self._quiet_until = time.monotonic() + QUIET_SECONDS

    def _count(self, collection: Collection, photo_id: int, keep: bool) -> None:
        photo = collection.photo(photo_id)
        questions = collection.questions(photo)
        try:
            asked = [self._prepare(collection, question) for question in questions]
        except Exception as error:
            raise self._halt(collection, error) from error
        try:
            looks = self._looks(collection, photo, {counter for counter, _ in asked}, keep)
            results = [looks[counter].ask({"": query})[""] for counter, query in asked]
        except InputError as error:
            collection.record_failure(photo, error)
        except (CountpipeError, OSError) as error:  # Such as an encoder that cannot be downloaded.
            raise self._halt(collection, error) from error
        except Exception as error:  # One bad photo costs its own row only.
            collection.record_failure(photo, InputError(_explained(error)))
        else:
            suggestions = [_suggestion(result, photo) for result in results]
            collection.record_answers(photo, list(zip(questions, suggestions, strict=True)))

    def _halt(self, collection: Collection, error: Exception) -> CountpipeError:
        self.problems[collection.name] = message = _explained(error)
        return CountpipeError(message)

    def _looks(
        self, collection: Collection, record: PhotoRecord, counters: set[Counter], keep: bool
    ) -> dict[Counter, Look]:
        if not counters:
            return {}
        # A photo that holds examples is read from their copy, so that it is encoded once for both purposes.
        path = next(collection.examples.glob(f"{record.content}*"), collection.path_of(record))
        photo = self._kept_photo(path, record.content) if keep else Photo(path)
        return {counter: self._kept_look(counter, photo) if keep else counter.look(photo) for counter in counters}

    def _prepare(self, collection: Collection, question: Question) -> tuple[Counter, Query]:
        one, examples = question.object, None
        if one.examples and not one.model:
            examples = self._examples(collection.examples / one.examples.file, one.examples.content, one.examples.boxes)
        counter = self._counter_for(one)
        [query] = counter.queries(one.model.object if one.model else one.name, None, examples).values()
        return counter, Query(query.name, query.examples, as_region(question.region))

    def _examples(self, file: Path, content: str, boxes: list[Box]) -> Examples:
        return self._kept_examples(self._kept_photo(file, content), tuple(boxes))

    def _counter_for(self, one: CountedObject) -> Counter:
        with self._loading:
            if one.model:
                return self._counter(one.model.version)
            return self._counter("examples" if one.examples else "shipped")

    def _count_in_background(self) -> None:
        is_warm = False
        while not self._stopping.wait(0.2):
            if self._watched and not is_warm and not self._stopping.wait(0.5):
                is_warm = True
                with suppress(Exception), self._loading:  # The first count reports what is wrong.
                    self._counter("examples")
            try:
                while not self._should_wait() and self._count_next():
                    pass
            except Exception:
                log.exception("Counting in the background failed")
                self._stopping.wait(5)

    def _should_wait(self) -> bool:
        is_busy = self._on_screen.locked() or time.monotonic() < self._quiet_until
        return is_busy or self._is_paused() or self._stopping.is_set()

    def _count_next(self) -> bool:
        for collection in list(self._watched.values()):
            self._follow_champions(collection)
            with collection.store.transaction():
                can_count = collection.store.plan().objects and collection.name not in self.problems
                waiting = collection.store.photos("waiting AND NOT gone LIMIT 1") if can_count else []
            if waiting:
                with suppress(CountpipeError):  # It is on the photo's row, or in ``problems``.
                    self._count(collection, waiting[0].id, keep=False)
                return True
        return False

    def _follow_champions(self, collection: Collection) -> None:
        """The schedule or the command may have crowned another model."""
        if time.monotonic() >= self._champions_checked.get(collection.name, 0):
            self._champions_checked[collection.name] = time.monotonic() + CHAMPION_CHECK_SECONDS
            with suppress(CountpipeError):
                if follow_champions(collection):
                    self.problems.pop(collection.name, None)


def _load_counter(model: str) -> Counter:
    if model == "examples":
        from countpipe.counting.point_counter import example_counter

        return example_counter(False)
    return countpipe.load(model)


def _explained(error: Exception) -> str:
    if isinstance(error, CountpipeError | OSError):
        return str(error)
    log.error("Counting failed", exc_info=error)
    return f"counting failed ({type(error).__name__}: {error})"


def _suggestion(result: Count, photo: PhotoRecord) -> Suggestion:
    counted = [point for _, point in sorted(zip(result.scores, result.points, strict=True), key=lambda pair: -pair[0])]
    candidates = as_dots([*counted, *result.near_misses], (photo.width, photo.height))
    reason = (result.reason or "the model is unsure") if result.needs_review else None
    return Suggestion(candidates=candidates, count=len(counted), low=result.low, high=result.high, reason=reason)
