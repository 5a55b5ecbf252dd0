import json

import msgspec
import numpy as np
import pytest
from PIL import Image, ImageDraw

import countpipe
from countpipe.counting.bundle import read_manifest
from countpipe.counting.handover import combined
from countpipe.counting.policy import FORMAT_2_POLICY, NEWEST_POLICY
from countpipe.counting.result import Count
from countpipe.generating.surfaces import empty_picture
from countpipe.training import objectness
from countpipe.training.policy import save_policy
from countpipe_tests.counting.test_counter import FIVE, copied_model, edit_manifest  # noqa: F401
from countpipe_tests.support.commands import REPOSITORY
from countpipe_tests.support.pictures import discs

GREY = Image.new("RGB", (800, 600), "grey")
NOISE = np.random.default_rng(0).integers(0, 256, (600, 800, 3), np.uint8)


@pytest.mark.parametrize("fast", [False, True])
def test_a_blank_noisy_or_textured_picture_holds_nothing(fast):
    pictures = [GREY, NOISE, *(empty_picture(np.random.default_rng(seed)) for seed in (1, 2))]
    table = countpipe.load(fast=fast).count_batch(pictures, ["eggs", "screws", "vehicles", "people"])
    assert table["count"].tolist() == [0] * 16
    assert not table["needs_review"].any()


def test_one_small_thing_on_a_noisy_surface_is_not_taken_for_the_surface(shipped):
    picture = Image.fromarray(NOISE // 4 + 96)
    ImageDraw.Draw(picture).circle((500, 200), 25, "red")
    assert shipped.count(picture, "circles").points == [pytest.approx((500, 200), abs=8)]


def test_a_word_that_the_model_does_not_know_needs_review(shipped):
    results = shipped.count_objects(FIVE, ["Tauben", "яблоки", "violins"])
    assert [result.needs_review for result in results.values()] == [True, True, False]
    assert "may not know the word 'tauben'" in results["Tauben"].reason


def test_a_list_of_names_is_their_sum_with_each_thing_counted_once(shipped):
    results = shipped.count_objects(FIVE, ["red circles and blue circles", "circles or red circles"]).values()
    assert [(result.count, len(set(result.points))) for result in results] == [(4, 4), (5, 5)]


def test_real_people_and_horses_are_summed(shipped, real_data):
    assert shipped.count(real_data / "coco/train2017/000000031164.jpg", "people and horses").count == 4


def test_a_colour_that_names_a_kind_is_no_filter(shipped, real_data):
    results = shipped.count_objects(real_data / "fsc147/images/2748.jpg", ["orange fruit", "oranges"])
    assert results["orange fruit"].count == results["oranges"].count > 15


def test_potatoes_are_not_surely_eggs_and_not_eggs_as_well(shipped, real_data):
    look = shipped.look(real_data / "fsc147/images/5291.jpg")
    assert all("more like 'potato'" in look.count(name).reason for name in ("eggs", "kiwis"))
    results = look.count_objects(["eggs", "potatoes", "vegetables"])
    assert [results[name].count for name in ("eggs", "potatoes")] == [0, 11]
    assert not results["potatoes"].needs_review
    assert results["vegetables"].count == look.count("vegetables").count


def test_a_few_small_things_in_a_large_photo_get_a_closer_look(shipped, real_data):
    result = shipped.count(real_data / "field/vehicles/train/train-08.jpg", "vehicles")
    assert result.count == pytest.approx(52, rel=0.3)


def test_a_model_decides_by_the_policy_that_it_was_saved_with(copied_model):  # noqa: F811
    edit_manifest(copied_model, lambda manifest: manifest["policy"]["presence"].update(surely_absent=99))
    assert countpipe.load(copied_model).count(FIVE, "circles").count == 0


def test_older_formats_get_the_policy_that_they_had():
    fixtures = REPOSITORY / "countpipe_tests/fixtures"
    assert read_manifest(fixtures / "format-1/instance").policy == FORMAT_2_POLICY

    deciding = {key: value for key, value in msgspec.to_builtins(FORMAT_2_POLICY).items() if key != "doubt" and value}
    assert deciding == json.loads((fixtures / "format-2-policy.json").read_text())


def test_what_a_user_taught_is_left_to_the_head(copied_model):  # noqa: F811
    save_policy(copied_model, ["Eggs"])
    policy = read_manifest(copied_model).policy
    assert policy.for_name("egg").surfaces is None
    assert policy.for_name("screw").surfaces == read_manifest(countpipe.model_folder(None)).policy.surfaces


def test_a_name_that_an_older_release_misspelled_still_finds_its_row(copied_model):  # noqa: F811
    edit_manifest(copied_model, lambda manifest: manifest.update(format=2, objects=["hoody", "stingrey", "berry"]))
    understand = countpipe.load(copied_model).understand
    assert list(map(understand, ["hoodies", "stingrays", "cookies"])) == ["hoody", "stingrey", "cookie"]


def test_hundreds_of_things_too_small_for_one_look_are_counted_and_boxed(shipped):
    colours = ["red"] * 400 + ["blue"] * 100
    look = shipped.look(discs(colours, cell=130))
    result = look.count("circles")
    assert result.low <= 500 <= result.high
    assert len({(x // 130, y // 130) for x, y in result.points}) == len(result.boxes) == pytest.approx(500, rel=0.02)
    assert look.count("blue circles").count == pytest.approx(100, rel=0.05)


@pytest.mark.slow
def test_there_is_no_limit_of_two_thousand(shipped):
    assert shipped.count(discs(["red"] * 3000, cell=108), "circles").count == pytest.approx(3000, rel=0.02)


def test_a_crowd_that_the_head_sees_in_clumps_is_recounted_by_example_and_needs_review(shipped, real_data):
    result = shipped.count(real_data / "field/seeds/train/train-05.jpg", "seeds")
    assert result.count == pytest.approx(216, rel=0.25)
    assert result.needs_review


@pytest.mark.parametrize(
    ("count", "score", "taken", "needs_review"),
    [(50, 0.9, 50, False), (50, 0.7, 40, True), (30, 0.86, 40, False), (30, 0.99, 30, False), (99, 0.9, 99, True)],
)
def test_the_more_believable_of_two_counts_is_taken_and_the_range_spans_both(count, score, taken, needs_review):
    by_name, by_example = (Count(n, n, n, n, scores=[sure] * n) for n, sure in ((40, 0.8), (count, score)))
    result = combined(by_name, by_example, NEWEST_POLICY.handover, disagreement=2)
    assert (result.count, result.needs_review) == (taken, needs_review)
    assert result.low < min(40, count) < max(40, count) < result.high


def test_colours_of_real_things(shipped, real_data):
    results = shipped.count_objects(real_data / "coco/train2017/000000001875.jpg", ["red buses", "yellow buses"])
    assert [result.count for result in results.values()] == [1, 0]


def test_things_of_two_colours_need_review(shipped):
    red, blue = (np.asarray(discs([colour] * 4)) for colour in ("red", "blue"))
    halved = np.where(((np.arange(len(red)) - 24) % 96 < 48)[:, None, None], red, blue)
    assert "unclear which of the 4" in shipped.count(halved, "red circles").reason


def test_a_mass_of_specks_is_not_surely_nothing(shipped):
    result = shipped.count(discs(["red"] * 900, cell=21), "circles")
    assert result.needs_review or result.low <= 900 <= result.high


@pytest.mark.slow
@pytest.mark.skipif(not objectness.DEBIAN_FONT.exists(), reason="needs Noto Color Emoji")
def test_the_check_for_surfaces_can_be_rebuilt(copied_model, real_data):  # noqa: F811
    edit_manifest(copied_model, lambda manifest: manifest["policy"].update(surfaces=None))
    objectness.rebuild(real_data / "coco", copied_model, share=0.04)
    assert [countpipe.load(copied_model).count(photo, "circles").count for photo in (NOISE, FIVE)] == [0, 5]
    assert countpipe.load(copied_model).count(NOISE, "screws").count == 0


def test_the_mlp_marks_a_name_that_it_was_not_trained_on():
    counter = countpipe.load(REPOSITORY / "countpipe_tests/fixtures/format-2/mlp")
    results = counter.count_objects(FIVE, ["circles", "elephants"])
    assert [result.needs_review for result in results.values()] == [False, True]
