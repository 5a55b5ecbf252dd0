import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from countpipe.counting.result import from_distribution
from countpipe.evaluation.metrics import logged_scores, selection_error, summary

ROWS = pd.DataFrame(
    [
        ("a", "cat", 1, 1.0, 1, 1, 1, False),
        ("a", "dog", 0, 0.5, 2, 0, 2, False),
        ("a", "cup", 0, 0.5, 0, 0, 0, False),
        ("b", "cat", 3, 1.0, 2, 1, 2, False),
        ("b", "dog", 20, 1.0, 25, 18, 30, True),
    ],
    columns=["image", "object", "count", "weight", "predicted", "low", "high", "lower_bound"],
)


def test_scores_worked_by_hand():
    scores = summary(ROWS)
    assert scores["total"] == pytest.approx({"n": 4, "accuracy": 1.5 / 3, "mmae": 1.25 / 3, "mae": 2 / 3, "rmse": 1})
    assert scores["mrmse"] == pytest.approx((math.sqrt(1 / 2) + math.sqrt(29 / 2) + 0) / 3)
    assert scores["high_counts"]["15-24"].items() >= {"n": 1, "mae": 5, "median_relative_error": 0.25}.items()
    assert (scores["present"]["coverage"], scores["present"]["width"]) == pytest.approx((2 / 3, 13 / 3))
    assert (scores["confusion"][0][2], scores["confusion"][10][10]) == (0.5, 1)
    assert scores["intervals"]["accuracy"] == [0, 0.75]


def test_choosing_forgives_passing_a_lower_bound():
    assert selection_error(ROWS) == pytest.approx(1.25 / 4)


def test_everyday_scores_worked_by_hand():
    found = summary(ROWS, limit=None, tolerance=0.25)["everyday"]
    assert (found["within_tolerance"], found["bias"], found["false_alarms"]) == pytest.approx((2.5 / 4, -1 / 24, 0.5))


@given(st.lists(st.floats(0.001, 1), min_size=1, max_size=60))
def test_a_range_holds_its_count_and_its_share_of_the_chances(weights):
    chances = np.array(weights) / sum(weights)
    result = from_distribution(chances, tail=0.05)
    assert 0 <= result.low <= result.count <= result.high < len(chances)
    assert chances[result.low : result.high + 1].sum() >= 0.9 - 1e-9


def test_with_no_limit_every_count_is_in_the_total_its_interval_and_what_is_logged():
    truths = [8, *range(20, 50)]
    rows = pd.DataFrame({"image": truths, "object": "nut", "count": truths, "weight": 1.0, "low": 0, "high": 99})
    found = summary(rows.assign(predicted=8), limit=None)
    assert found["total"] == found["all_counts"]
    assert 20 < found["intervals"]["mae"][0] < found["total"]["mae"] == logged_scores(found)["test_mae"]
