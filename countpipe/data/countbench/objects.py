"""Object names that cannot give the answer away."""

from __future__ import annotations

import re
import unicodedata

from countpipe.data.names import canonical
from countpipe.errors import InputError

MOST_WORDS = 6
_NUMBERS = (
    "zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|(?:thir|four|fif|six|seven|eigh|nine)teen"
    "|(?:twen|thir|for|fif|six|seven|eigh|nine)ty|hundred|thousand|million|dozen"
)
_QUANTITIES = (
    "single|both|pair|duo|duet|twin|double|twice|trio|triple|triplet|thrice|triptych|diptych|quad|quartet"
    "|(?:quadr|quint|sext|sept|oct)(?:uple|uplet|et)|nonet|second|third|fifth|eighth|ninth"
)
_NUMBER_WORD = re.compile(
    rf"(?:(?:{_NUMBERS})+(?:some|fold|th|pack|piece)?|{_QUANTITIES})(?:e?s)?|couple|i{{2,3}}|iv|vi{{1,3}}|ix"
)


def _words(text: str) -> list[str]:
    visible = "".join(character for character in text if unicodedata.category(character) != "Cf")
    # Numerals go before normalizing, which would turn a Roman one into letters.
    spelled = "".join("0" if character.isnumeric() else character for character in visible)
    return re.findall(r"[^\W_]+(?:'s)?", unicodedata.normalize("NFKC", spelled).lower())


def _is_number(word: str) -> bool:
    return any(map(str.isnumeric, word)) or bool(_NUMBER_WORD.fullmatch(word.removesuffix("'s")))


def has_number(text: str) -> bool:
    return any(map(_is_number, _words(text)))


def without_numbers(text: str) -> str | None:
    """The words of a name less every number, or None if no usable name is left."""
    phrase = " ".join(word for word in _words(text) if not _is_number(word))
    phrase = re.sub(r"^(?:(?:an?|the|sets?|of) )+|(?: of)+$", "", phrase)
    try:
        return phrase if canonical(phrase) and len(phrase.split()) <= MOST_WORDS else None
    except InputError:
        return None


def object_of_question(question: str) -> str | None:
    """CountBenchQA's "How many light bulbs are there in the image?" gives "light bulbs"."""
    asked = re.match(r"how many (.+?) (?:are|is|does|do)\b", question, re.IGNORECASE)
    return without_numbers(asked[1] if asked else question)


def agree(first: str, second: str) -> bool:
    """Whether two names have the same noun, as "gaming headsets" and "headset" do."""
    return canonical(first).split(" of ")[0].split()[-1] == canonical(second).split(" of ")[0].split()[-1]
