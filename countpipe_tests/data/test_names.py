import pytest
from hypothesis import given
from hypothesis import strategies as st

from countpipe.counting.colours import split_colour
from countpipe.data.names import canonical, counted, summed_names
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
    for name in ("orange", "man in red shirt", "black and white cow", "red blood cell", "brown bear", "green bean"):
        assert split_colour(name) == (None, name)
    assert [split_colour(f"orange {noun}")[0] for noun in ("tree", "fruit", "car")] == [None, None, "orange"]


def test_a_singular_is_a_word():
    singulars = "stingray hoodie smoothie berry lens canoe tomato quiche peach axe box house walrus kiwi leaf glove"
    plurals = "stingrays hoodies smoothies berries lenses canoes tomatoes quiches peaches axes boxes houses walruses"
    assert list(map(canonical, f"{plurals} kiwis leaves gloves".split())) == singulars.split()
    for name in (*singulars.split(), "safety glasses", "rhinoceros", "pumice", "tweezers", "specimen", "pelvis"):
        assert canonical(name) == name


def test_classes_with_odd_names_stay_apart():
    names = ["a", "B", "the", "count", "0", "+", "-", "?", "RBC", "car_front", "красные яблоки"]
    assert list(map(canonical, names)) == [name.lower().replace("_", " ") for name in names]


@given(
    st.lists(st.sampled_from(["the", "a", "count", "of", "are", "there", "?", "glasses", "men's", "peoples", "all"]))
)
def test_a_canonical_name_is_its_own_canonical_name(words):
    name = canonical(" ".join([*words, "lenses", *words[:2]]))
    assert canonical(name) == name


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("people and horses", ["person", "horse"]),
        ("cars, trucks, and fire engines", ["car", "truck", "fire engine"]),
        ("sheep or goats", ["sheep", "goat"]),
        ("red or green apples", ["red apple", "green apple"]),
        ("black and white cows", ["black and white cow"]),
        ("salt and pepper shakers", ["salt and pepper shaker"]),
        ("men in hats and scarves", ["man in hats and scarves"]),
    ],
)
def test_a_list_of_things_is_split_and_a_description_is_not(text, parts):
    assert summed_names(canonical(text)) == parts
