"""Object names: many ways of asking come down to one singular phrase."""

from __future__ import annotations

import re
import unicodedata
from functools import cache, lru_cache
from typing import Any

from countpipe.data.nouns import singular
from countpipe.errors import InputError

MAX_NAME_LENGTH = 200
COLOURS = ("red", "orange", "yellow", "green", "blue", "purple", "pink", "brown", "black", "white", "grey")

_ASKING = re.compile(r"^(?:please )?(?:how many|count(?: up)?|(?:what is )?(?:the )?(?:total )?number of) (?:of )?")
_PICTURE = r"(?:in|on) (?:the|this|that|my) (?:image|photo|photograph|picture|pic|scene|frame)"
_TAIL = re.compile(
    r"(?: (?:are|is)(?: there)?(?: visible| shown| pictured| present)?"
    r"| there (?:are|is)| (?:can|do) you (?:see|count))?"
    rf"(?: {_PICTURE}| here)?(?: in total| total| altogether)?$"
)
_DETERMINER = re.compile(r"^(?:all (?:of )?)?(?:(?:an?|the|some|these|those|each|every) )?")
_AFTER_HEAD_NOUN = re.compile(r" (?=(?:of|in|on|with|at|under|near|wearing|holding|from|for|that|does|do) )")
_SPECTACLES = re.compile(r"(?:^|\b(?:safety|reading|sun|eye|3d|dark|protective|prescription) )glasses$")
_CATEGORIES = frozenset(
    """accessory animal appliance bird bug building character container creature decoration design dessert device dish
    drawing drink element figure fish flower food fruit furniture icon illustration image insect instrument item
    livestock logo mammal object ornament painting pastry person pet photo picture piece plant portrait poster print
    product shape snack sticker sweet symbol thing tool toy tree utensil vegetable vehicle""".split()  # noqa: SIM905
)
_JOINED = re.compile(r",? (?:and|or|plus|[&+]) |, ")


@cache
def _inflector() -> Any:
    import inflect  # It takes seconds to import, so counting never does.

    return inflect.engine()


@lru_cache(maxsize=65536)
def canonical(text: str) -> str:
    """``"Oranges"``, ``"an orange"`` and ``"how many oranges are there?"`` all give ``"orange"``."""
    if len(text) > MAX_NAME_LENGTH:
        raise InputError(f"the object's name is {len(text)} characters long; the limit is {MAX_NAME_LENGTH}")
    phrase = " ".join(unicodedata.normalize("NFKC", text).lower().replace("_", " ").split())
    while len(phrase) > 1 and (simpler := _simplified(phrase)) != phrase:
        phrase = simpler
    if not phrase:
        raise InputError("the object's name is empty: say what to count, such as 'oranges'")
    return phrase


def _simplified(phrase: str) -> str:
    phrase = _TAIL.sub("", _ASKING.sub("", phrase.strip("?!.\"' ")), count=1)
    phrase = _DETERMINER.sub("", re.sub(r" (?:are|is)(?: there)? ", " ", phrase))
    head, *rest = _AFTER_HEAD_NOUN.split(re.sub(r"\bgray\b", "grey", phrase), maxsplit=1)
    *modifiers, noun = head.split(" ")
    is_spectacles = _SPECTACLES.search(head) and not (rest and rest[0].startswith("of "))
    return " ".join([*modifiers, noun if is_spectacles else singular(noun), *rest])


def head_phrase(name: str) -> str:
    """The words up to the noun that is counted: ``"red car"`` of ``"red car in a street"``."""
    return _AFTER_HEAD_NOUN.split(name, maxsplit=1)[0]


def is_category(name: str) -> bool:
    """Whether a name takes in other names, so that a thing can rightly be counted under both."""
    return head_phrase(name).rpartition(" ")[2] in _CATEGORIES


def former_spellings(name: str) -> list[str]:
    """What 0.2.0 may have made of a canonical name, and saved in a model."""
    mistakes = {"gray": "grey", r"ie\b": "y", r"\bglasses\b": "glass", r"[es]\b": "", r"\b$": "s", r"um\b": "a"}
    return [former for pattern, text in mistakes.items() if (former := re.sub(pattern, text, name)) != name]


def summed_names(name: str) -> list[str]:
    """``"people and horse"`` gives ``"person"`` and ``"horse"``; ``"salt and pepper shaker"`` stays whole."""
    parts = _JOINED.split(name)
    ends = [part.rpartition(" ")[2] for part in parts[:-1]]
    if any(_AFTER_HEAD_NOUN.search(part) for part in parts[:-1]) or not all(part.strip("?!.\"' ") for part in parts):
        return [name]  # "man in hat and scarf"
    if ends and all(part in COLOURS for part in parts[:-1]) and parts[-1].partition(" ")[0] in COLOURS:
        # "Black and white cows" are each of both colours, and "red or green apples" are of either.
        noun = parts[-1].partition(" ")[2]
        return [*(f"{colour} {noun}" for colour in parts[:-1]), parts[-1]] if noun and " or " in name else [name]
    is_list = " " not in parts[-1] or all(singular(end) != end for end in ends)
    return list(dict.fromkeys(map(canonical, parts))) if is_list else [name]


def counted(count: int, name: str) -> str:
    """``"1 person"``, ``"3 people"``: a number with the right form of a name."""
    noun = canonical(name)
    already_plural = re.search(r"(?:[^aiuns]s|jeans|dice)$", noun.partition(" of ")[0])
    return f"{count} {noun if count == 1 or already_plural else _inflector().plural_noun(noun)}"


def number_word(number: int) -> str:
    return _inflector().number_to_words(number)
