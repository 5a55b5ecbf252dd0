"""Answering a request to the served model: a table with a photo and a question in each row."""

from __future__ import annotations

import base64
import binascii
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, wraps
from typing import Any

import pandas as pd
from mlflow.environment_variables import MLFLOW_SCORING_SERVER_REQUEST_TIMEOUT
from mlflow.exceptions import MlflowException
from mlflow.protos.databricks_pb2 import INVALID_PARAMETER_VALUE

import countpipe
from countpipe.counting.counter import Counter
from countpipe.counting.export import encoders_of
from countpipe.counting.query import Examples, Query
from countpipe.counting.result import FIELDS, PLACE_FIELDS, REVIEW_FIELDS
from countpipe.data.nesting import refuse_deep_json
from countpipe.data.photos import Photo
from countpipe.encoders.runtime import image_tower
from countpipe.errors import InputError
from countpipe.progress import in_threads

MOST_ROWS = 1000
PHOTOS_PER_MINUTE = 100
"""What a request may hold for each minute of MLflow's time-out: ordinary photos on two cores, with time to spare."""
SHARE_OF_TIMEOUT = 0.9
ANSWER_COLUMNS = (*FIELDS[1:], *reversed(PLACE_FIELDS), "scores", *REVIEW_FIELDS)


class Refusal(MlflowException):
    """A 400. MLflow would put a printout of the whole request before its message."""

    def __init__(self, cause: str) -> None:
        super().__init__(cause, INVALID_PARAMETER_VALUE)
        self.cause = cause


def ready_counter(folder: str) -> Counter:
    """A counter with its encoders loaded, since MLflow reports the server healthy as soon as this returns."""
    counter = countpipe.load(folder)
    for spec in encoders_of(counter):
        image_tower(spec)
    if server := sys.modules.get("mlflow.pyfunc.scoring_server"):
        _refuse_plainly(server)
    return counter


@cache
def _refuse_plainly(server: Any) -> None:
    """MLflow parses a request before the model sees it, and has no hook there, so its handler is wrapped."""
    invocations = server.invocations

    @wraps(invocations)
    def guarded(body: bytes | str, content_type: str | None, *more: Any, **options: Any) -> Any:
        try:
            if "json" in (content_type or ""):
                refuse_deep_json(body.encode() if isinstance(body, str) else body, "the request")
            return invocations(body, content_type or "", *more, **options)
        except InputError as error:
            raise Refusal(str(error)) from None
        except Refusal as refusal:
            raise Refusal(refusal.cause) from None

    server.invocations = guarded


def answer_rows(counter: Counter, request: pd.DataFrame) -> pd.DataFrame:
    """A row of answers for each row of the request. All are checked first, and one photo is encoded once."""
    seconds = MLFLOW_SCORING_SERVER_REQUEST_TIMEOUT.get()
    deadline = time.monotonic() + SHARE_OF_TIMEOUT * seconds
    if len(request) > MOST_ROWS:
        raise Refusal(f"a request may have {MOST_ROWS} rows, not {len(request)}")
    rows = [{key: value for key, value in row.items() if not _is_blank(value)} for row in request.to_dict("records")]
    asked = _asked_of_each_photo(counter, rows)
    if len(asked) > (most := max(1, PHOTOS_PER_MINUTE * seconds // 60)):
        raise Refusal(f"a request may have {most} different photos, not {len(asked)}")

    def check_time() -> None:
        if time.monotonic() > deadline:  # MLflow would answer 504, and leave the counting running.
            raise Refusal(f"these photos take more than the time-out of {seconds} s: send fewer at a time")

    def answer(image: str) -> dict[int, dict[str, Any]]:
        with _blamed_on(min(asked[image])):
            look = counter.look(_photo(image, "image"))
        answers: dict[int, dict[str, Any]] = {}
        for queries in _asked_together(asked[image]):
            check_time()
            with _blamed_on(min(queries)):
                results = look.ask({str(number): query for number, (_, query) in queries.items()})
            answers |= {
                number: {"object": label, **vars(results[str(number)])} for number, (label, _) in queries.items()
            }
        return answers

    answers = {number: row for of_photo in in_threads(answer, asked) for number, row in of_photo.items()}
    table = pd.DataFrame([answers[number] for number in range(len(rows))], columns=ANSWER_COLUMNS)
    # pandas would make a missing reason NaN, which is not JSON.
    return table.assign(reason=pd.Series([answers[number]["reason"] for number in range(len(rows))], dtype=object))


Asked = dict[int, tuple[str, Query]]
"""The label and the query of each row, by its number."""


def _asked_of_each_photo(counter: Counter, rows: list[dict[str, Any]]) -> dict[str, Asked]:
    asked: dict[str, Asked] = defaultdict(dict)
    examples: dict[tuple[str, str], Examples] = {}  # Rows with the same examples share what is encoded of them.
    for number, row in enumerate(rows):
        with _blamed_on(number):
            if not isinstance(image := row.get("image"), str) or not isinstance(row.get("object", ""), str):
                raise InputError("image and object must be text")
            if "examples_from" in row and "examples" not in row:
                raise InputError("examples_from says where the boxes are: give them in examples")
            key = (row.get("examples_from", image), str(row.get("examples")))
            if "examples" in row and key not in examples:
                photo = _photo(key[0], "examples_from" if "examples_from" in row else "image")
                examples[key] = Examples(photo, _boxes(row["examples"]))
            [asked[image][number]] = counter.queries(row.get("object"), row.get("region"), examples.get(key)).items()
    return asked


def _asked_together(asked: Asked) -> list[Asked]:
    """Names in one region are asked together, as the command asks them, since each can be a rival of the others."""
    groups: dict[object, Asked] = defaultdict(dict)
    for number, (label, query) in asked.items():
        groups[query.examples, query.region][number] = label, query
    return list(groups.values())


def _boxes(examples: Any) -> Any:
    """A list of boxes, or text like ``40,52,68,80 90,55,118,84``, which a CSV request can hold."""
    return examples.split() if isinstance(examples, str) else examples


def _is_blank(value: Any) -> bool:
    return pd.api.types.is_scalar(value) and pd.isna(value)


def _photo(text: str, column: str) -> Photo:
    """Never a path or a URL."""
    try:
        content = base64.b64decode("".join(text.rpartition(";base64,")[2].split()), validate=True)
    except (binascii.Error, ValueError):
        raise InputError(f"{column} must be a photo's bytes in base64") from None
    return Photo(content)


@contextmanager
def _blamed_on(row: int) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise Refusal(f"row {row}: {error}") from None
