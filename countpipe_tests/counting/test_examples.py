"""Counting by example, with the shipped weights."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import countpipe
from countpipe.counting.query import Examples
from countpipe.counting.slicing import MARGIN, TILE, slices
from countpipe.counting.views import View
from countpipe.data.photos import Photo
from countpipe.encoders.dino import PATCH, Dino
from countpipe.kinds.point import SHIPPED_POINT
from countpipe_tests.support.crowds import centres, crowd, right_points


@pytest.mark.parametrize("examples", [1, 3, 10])
@pytest.mark.parametrize("name", ["disc", "bar"])
def test_only_what_is_like_the_examples_is_counted(shipped, name, examples):
    picture, boxes = crowd(0, 9, 7, second_share=0.4)
    result = shipped.count(picture, examples=boxes[name][:examples])
    assert result.count == len(result.scores) == right_points(result, boxes[name]) == len(boxes[name])
    assert result.low <= result.count <= result.high
    assert not result.needs_review


@pytest.mark.parametrize("cell", [12, 150])
@pytest.mark.parametrize("fast", [False, True])
def test_the_things_may_be_of_any_size(cell, fast):
    picture, boxes = crowd(1, 7, 6, cell)
    result = countpipe.load(fast=fast).count(picture, examples=boxes["disc"][:3])
    assert result.count == right_points(result, boxes["disc"]) == len(boxes["disc"])


def test_one_photos_examples_count_others(shipped):
    (first, boxes), (second, others), (empty, _) = (
        crowd(seed, 8, 6, second_share=share) for seed, share in enumerate([0, 0.5, 1])
    )
    table = shipped.count_batch([second, empty], examples=Examples(first, boxes["disc"][:3]))
    assert table["count"].tolist() == [len(others["disc"]), 0]


def test_nothing_is_lost_or_doubled_at_the_seams_of_tiles(shipped):
    picture, boxes = crowd(2, 34, 22, cell=30, empty_share=0)
    result = shipped.count(picture, examples=boxes["disc"][:3])
    assert result.count == right_points(result, boxes["disc"]) == 34 * 22


@pytest.mark.slow
def test_twenty_thousand_things(shipped):
    picture, boxes = crowd(3, 160, 125, cell=24, empty_share=0)
    result = shipped.count(picture, examples=boxes["disc"][::7000])
    assert abs(result.count - 20_000) <= 20
    assert right_points(result, boxes["disc"]) >= 19_980


def test_a_region_is_counted_with_examples_from_outside_it(shipped):
    picture, boxes = crowd(4, 10, 6)
    inside = [box for box, (x, _) in zip(boxes["disc"], centres(boxes["disc"]), strict=True) if x > 200]
    result = shipped.count(picture, region=(200, 0, 400, 240), examples=boxes["disc"][:3])
    assert result.count == right_points(result, inside) == len(inside)


def test_another_example_on_the_same_look_encodes_nothing(shipped, monkeypatch):
    picture, boxes = crowd(5, 8, 6, second_share=0.5)
    look, box = shipped.look(picture), np.array(boxes["disc"][0])
    first = look.count(examples=[box])
    monkeypatch.delattr(Dino, "tokens")
    assert look.count(examples=[box + 1]).count == first.count == len(boxes["disc"])


def test_the_range_allows_for_leaving_out_what_the_edge_cuts(shipped):
    picture, _ = crowd(7, 4, 8, empty_share=0)
    whole, cut = (shipped.count(picture.crop((0, 0, width, 320)), examples=[(8, 8, 32, 32)]) for width in (160, 146))
    assert whole.low > 24 >= cut.low
    assert whole.count == cut.count == 32


def test_examples_that_show_no_thing_are_not_trusted(shipped):
    picture, boxes = crowd(6, 8, 6)
    assert "few pixels" in shipped.count(picture.resize((32, 24)), examples=[(4, 4, 6.5, 6.5)]).reason
    assert "differ" in shipped.count(picture, examples=[boxes["disc"][0], (0, 0, 200, 200)]).reason
    assert shipped.count(Image.new("RGB", (300, 200), "grey"), examples=[(50, 50, 80, 80)]).needs_review


@given(st.integers(3, 400), st.integers(3, 120))
def test_tiles_are_bounded_and_each_place_is_in_one_core(columns, rows):
    view = View(Photo(Image.new("RGB", (200, 100))))
    places = np.random.default_rng(0).random((200, 2)) * view.size
    tiles = list(slices(view, np.multiply((columns, rows), PATCH) / view.size))
    assert (sum(tile.depth(tile.from_photo(places)) > 0 for tile in tiles) == 1).all()
    assert all(tile.size.max() <= TILE * PATCH for tile in tiles)
    assert len(tiles) <= (columns // (TILE - 2 * MARGIN) + 1) * (rows // (TILE - 2 * MARGIN) + 1)


def test_the_shipped_weights_are_small():
    assert sum(file.stat().st_size for file in SHIPPED_POINT.iterdir()) < 5e6


def test_real_seeds_and_nuclei_are_found_where_they_are(shipped, real_data):
    from benchmarks.field import scores
    from benchmarks.field_sets import field_photos

    for name in ("seeds", "marrow"):
        photos = field_photos(real_data, name, "train")[:2]
        found = scores(photos, [shipped.count(photo.path, examples=photo.examples) for photo in photos])
        assert found["precision"] > 0.7 and found["recall"] > 0.7
