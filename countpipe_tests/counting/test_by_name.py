import json

import msgspec
import numpy as np
import pytest
from PIL import Image, ImageDraw

import countpipe
from countpipe.counting.bundle import read_manifest
from countpipe.counting.policy import FORMAT_2_POLICY
from countpipe.training.policy import save_policy
from countpipe.training.textures import empty_picture
from countpipe_tests.counting.test_counter import FIVE, copied_model, edit_manifest  # noqa: F401
from countpipe_tests.support.commands import REPOSITORY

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
    result = shipped.count(real_data / "field/vehicles/train/train-00.jpg", "vehicles")
    assert result.count == pytest.approx(22, rel=0.25)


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
