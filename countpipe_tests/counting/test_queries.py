import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import countpipe
from countpipe.counting.query import Examples
from countpipe.counting.regions import holds
from countpipe.encoders.family import Family
from countpipe.errors import InputError
from countpipe_tests.counting.test_counter import FIVE, copied_model, edit_manifest  # noqa: F401


@pytest.fixture(scope="module")
def look(shipped):
    return shipped.look(FIVE)


def test_each_thing_counted_has_a_point_in_its_box_and_a_score(look):
    result = look.count("circles")
    assert len(result.points) == len(result.scores) == 5
    assert all(b[0] < x < b[2] and b[1] < y < b[3] for (x, y), b in zip(result.points, result.boxes, strict=True))
    assert 1 >= min(result.scores) > max([0.5, *(score for _, _, score in result.near_misses)])
    assert (result.needs_review, result.reason) == (False, None)


def test_a_second_name_on_the_same_look_encodes_nothing(look, monkeypatch):
    look.count("circles")
    monkeypatch.delattr(Family, "run")
    assert [look.count(name).count for name in ("dogs", "red circles")] == [0, 3]


def test_a_polygon_counts_the_things_whose_points_it_holds(look):
    upper_left, lower_right = [(0, 0), (290, 0), (0, 290)], "290,0,900,0,900,900,0,900,0,290"
    parts = [look.count("circles", region) for region in (upper_left, lower_right)]
    assert [part.count for part in parts] == [3, 2]
    assert sorted(parts[0].points + parts[1].points) == sorted(look.count("circles").points)
    assert all(part.low <= part.count == len(part.boxes) == len(part.scores) <= part.high for part in parts)


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9)), min_size=1), st.integers(1, 9))
def test_polygons_that_share_an_edge_share_no_point(points, cut):
    halves = [(0, 0), (cut, 0), (10 - cut, 10), (0, 10)], [(cut, 0), (10, 0), (10, 10), (10 - cut, 10)]
    assert (holds(halves[0], np.array(points)) ^ holds(halves[1], np.array(points))).all()


@pytest.mark.parametrize(
    "region", [[(0, 0), (9, 9)], [(0, 0), (5, 5), (9, 9)], [(900, 0), (990, 0), (990, 50)], [(0, 0), (9,), (1, 9)]]
)
def test_a_polygon_that_holds_nothing_is_refused(look, region):
    with pytest.raises(InputError, match="region"):
        look.count("circles", region)


def test_a_model_that_does_not_locate_refuses_a_polygon():
    from countpipe.counting.counter import _in_region
    from countpipe.counting.result import Count

    with pytest.raises(InputError, match="must be a box"):
        _in_region(Count(3, 3.0, 2, 4), ((0, 0), (9, 0), (0, 9)))


@pytest.mark.parametrize(
    ("boxes", "cause"),
    [
        ([], "from 1 to 10"),
        ([(1, 1, 9, 9)] * 11, "not 11"),
        ([(900, 10, 950, 60)], "outside the photo, which is"),
        ([(50, 50, 20, 90)], "empty"),
        ([(0.1, 0.1, 0.3, 0.3)], "in pixels"),
        ([(1, 2, 3)], "four numbers"),
        (["1,2,x,4"], "four numbers"),
        ([(1, 2, float("nan"), 9)], "four numbers"),
        (7, "four numbers"),
    ],
)
def test_bad_examples_are_refused_with_their_cause(look, boxes, cause):
    with pytest.raises(InputError, match=cause):
        look.count(examples=boxes)


def test_examples_come_in_any_usual_form_and_are_cut_to_the_photo():
    for boxes in ([(-4, 2, 30, 40)], (-4, 2, 30, 40), np.array([[-4, 2, 30, 40]]), ["-4,2,30,40"]):
        assert Examples(FIVE, boxes).boxes == ((0, 2, 30, 40),)


def test_only_a_model_of_one_object_needs_no_name(look, copied_model):  # noqa: F811
    with pytest.raises(InputError, match="name at least one object"):
        look.count()
    edit_manifest(copied_model, lambda manifest: manifest.update(objects=["circle"]))
    [row] = countpipe.load(copied_model).count_batch(FIVE).itertuples()
    assert (row.object, row.count, len(row.points), row.needs_review) == ("circle", 5, 5, False)
