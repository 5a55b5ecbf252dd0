"""What the served model makes of a request. test_serving.py sends requests to a real server."""

import base64

import pandas as pd
import pytest

from countpipe.tracking import serving
from countpipe.tracking.serving import Refusal, answer_rows
from countpipe_tests.support.pictures import discs, encoded, patchwork


def text(picture):
    return base64.b64encode(encoded(picture)).decode()


GOOD = {"image": text(discs(["red"] * 3, cell=40)), "object": "circles"}


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ({"object": " "}, "name is empty"),
        ({"object": None}, "name at least one object"),
        ({"image": "photo.jpg"}, "image must be a photo's bytes"),
        ({"examples": [[500, 500, 520, 520]]}, "lies outside"),
        ({"examples": {"left": 1}}, "four numbers"),
        ({"examples": [[0, 0, 9, 9]], "examples_from": "photo.jpg"}, "examples_from must be"),
        ({"examples_from": GOOD["image"]}, "give them in examples"),
        ({"region": [500, 500, 600, 600]}, "lies outside"),
    ],
)
def test_an_error_names_its_own_row(shipped, bad, message):
    with pytest.raises(Refusal, match=f"^row 2: .*{message}"):
        answer_rows(shipped, pd.DataFrame([GOOD, GOOD, GOOD | bad, GOOD]))


def test_too_many_photos_are_refused_at_once(shipped):
    request = pd.DataFrame({"image": [text(patchwork(seed, (8, 8))) for seed in range(101)], "object": "dog"})
    with pytest.raises(Refusal, match="100 different photos, not 101"):
        answer_rows(shipped, request)


def test_counting_stops_when_the_time_is_up(shipped, monkeypatch):
    monkeypatch.setattr(serving, "SHARE_OF_TIMEOUT", 0)
    with pytest.raises(Refusal, match="time-out of 60 s"):
        answer_rows(shipped, pd.DataFrame([GOOD]))
