"""Object names: many ways of asking come down to one singular phrase."""

from __future__ import annotations

import re
import unicodedata
from functools import cache, lru_cache
from typing import Any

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
# inflect takes every final s for a plural's, and every final men for man's.
_NOT_PLURAL = re.compile(
    r"(?:(?<!men)(?<!\bem)(?<!gur)(?<!tut)(?<!ea)us|sis|itis|\b(?:gas|lens|canvas|atlas|iris|ibis|tennis|mantis|trellis"
    r"|chassis|christmas|(?:sun|eye)glasses|goggles|jeans|pants|shorts|trousers|pliers|tongs|binoculars|headphones"
    r"|dice|data|ramen|specimen|abdomen|stamen|cyclamen))$"
)
_LATIN_PLURALS = {"cacti": "cactus", "fungi": "fungus", "octopi": "octopus", "nuclei": "nucleus", "larvae": "larva"}


@cache
def _inflector() -> Any:
    from unittest.mock import patch

    # inflect has typeguard recompile it on every import, which takes longer than counting a photo.
    with patch("typeguard.typechecked", lambda function: function):
        import inflect

    return inflect.engine()


@lru_cache(maxsize=65536)
def canonical(text: str) -> str:
    """``"Oranges"``, ``"an orange"`` and ``"how many oranges are there?"`` all give ``"orange"``."""
    if len(text) > MAX_NAME_LENGTH:
        raise InputError(f"the object's name is {len(text)} characters long; the limit is {MAX_NAME_LENGTH}")
    phrase = " ".join(unicodedata.normalize("NFKC", text).lower().replace("_", " ").split()).strip("?!.\"' ")
    phrase = _TAIL.sub("", _ASKING.sub("", phrase), count=1)
    phrase = _DETERMINER.sub("", re.sub(r" (?:are|is)(?: there)? ", " ", phrase)).replace("gray", "grey")
    if not any(character.isalnum() for character in phrase):
        raise InputError("the object's name is empty: say what to count, such as 'oranges'")
    head, *rest = _AFTER_HEAD_NOUN.split(phrase, maxsplit=1)
    *modifiers, noun = head.split(" ")
    # On their own, glasses are as likely to be spectacles.
    return " ".join([*modifiers, noun if head == phrase == "glasses" else _singular(noun), *rest])


def _singular(noun: str) -> str:
    if noun in _LATIN_PLURALS:
        return _LATIN_PLURALS[noun]
    if noun.endswith("people"):
        return noun.removesuffix("people") + "person"
    may_be_plural = re.search(r"(?:[a-rt-z]s|men|children|oxen|geese|teeth|feet|[ml]ice)$", noun)
    if not may_be_plural or len(noun) < 3 or _NOT_PLURAL.search(noun):
        return noun
    return _inflector().singular_noun(noun) or noun


def counted(count: int, name: str) -> str:
    """``"1 person"``, ``"3 people"``: a number with the right form of a name."""
    noun = canonical(name)
    already_plural = re.search(r"(?:[^aiuns]s|jeans|dice)$", noun.partition(" of ")[0])
    return f"{count} {noun if count == 1 or already_plural else _inflector().plural_noun(noun)}"


def number_word(number: int) -> str:
    return _inflector().number_to_words(number)


def split_colour(name: str) -> tuple[str | None, str]:
    """``"red car"`` gives ``"red"`` and ``"car"``. A colour at the end is the object itself, as with an orange."""
    words = name.split()
    colours = [word for word in words[:-1] if word in COLOURS]
    if len(colours) != 1 or _AFTER_HEAD_NOUN.search(name.partition(colours[0])[0]):  # Not "man in red shirt".
        return None, name
    words.remove(colours[0])
    return colours[0], " ".join(words)
