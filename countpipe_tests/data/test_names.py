import pytest

from countpipe.data.names import canonical, counted, split_colour
from countpipe.errors import InputError

SAME = {
    "orange": [
        "Oranges",
        "an orange",
        "how many oranges are there?",
        "How many oranges are in this photo?",
        " ORANGE ",
    ],
    "person": ["people", "persons", "count the people", "number of people in the image"],
    "red car": ["red cars", "How many red cars can you see?", "red_car"],
    "wine glass": ["wine glasses", "wine glass"],
    "bus": ["bus", "buses"],
    "knife": ["knives"],
    "mouse": ["mice"],
    "sheep": ["sheep"],
    "scissors": ["scissors"],
    "bottle of wine": ["bottles of wine"],
    "person wearing hats": ["how many people are wearing hats"],
    "menu": ["menus"],
    "cactus": ["cactus", "cacti"],
}


@pytest.mark.parametrize(("name", "text"), [(name, text) for name, texts in SAME.items() for text in texts])
def test_ways_of_asking_mean_the_same(name, text):
    assert canonical(text) == name


@pytest.mark.parametrize(("text", "cause"), [("", "empty"), (" ?! ", "empty"), ("x" * 201, "limit is 200")])
def test_unusable_names_are_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        canonical(text)


def test_prompts_have_the_right_plurals():
    asked = [(1, "people"), (3, "person"), (0, "knife"), (2, "bus"), (2, "sheep"), (4, "scissors"), (2, "wine glass")]
    expected = ["1 person", "3 people", "0 knives", "2 buses", "2 sheep", "4 scissors", "2 wine glasses"]
    assert [counted(*pair) for pair in asked] == expected


def test_only_a_colour_of_the_thing_itself_is_set_apart():
    assert split_colour("big red car") == ("red", "big car")
    for name in ("orange", "man in red shirt", "black and white cow"):
        assert split_colour(name) == (None, name)
