"""Counting "red cars": the cars are counted first, and then each is asked whether it is red."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from PIL import Image

from countpipe.counting.policy import Colours
from countpipe.counting.result import Count, subset
from countpipe.counting.views import View
from countpipe.data.names import COLOURS, head_phrase

# Where each hue ends, in degrees.
_HUES = {14: "red", 44: "orange", 70: "yellow", 172: "green", 258: "blue", 312: "purple", 344: "pink", 360: "red"}
# Shadows, windows and tyres are colourless on a thing of any colour, so a hue counts for more.
_WEIGHTS = np.array([1 if colour in ("black", "white", "grey") else 2.5 for colour in COLOURS])
PICTURE_SIDE = 512

# After each colour, the things that it names a kind of, whatever colour they are to the eye.
_KINDS = {
    "red": "ant blood cabbage carpet cedar cell corpuscle deer fox herring kangaroo kite light maple mullet oak onion "
    "panda pine snapper squirrel velvet wine wolf",
    "orange": "blossom fruit grove half juice marmalade orchard peel pip seed segment slice tree wedge",
    "yellow": "jacket onion perch warbler",
    "green": "bean heron house iguana onion pea sea tea turtle",
    "blue": "berry cheese crab heron jay jeans mussel shark spruce tit whale",
    "purple": "finch heron martin",
    "pink": "salmon",
    "brown": "bear bread hare pelican rat rice sugar trout",
    "black": "bear berry bird board coffee currant eyed forest hole rhino rhinoceros tea walnut widow",
    "white": "blood board cell chocolate oak pine rhino rhinoceros shark stork tailed wine",
    "grey": "heron hound seal squirrel whale wolf",
}


def split_colour(name: str) -> tuple[str | None, str]:
    """``"red car"`` gives ``"red"`` and ``"car"``. The colour stays in "orange", "brown bear" and "man in red"."""
    words = head_phrase(name).split()
    places = [place for place, word in enumerate(words) if word in COLOURS and place < len(words) - 1]
    if len(places) != 1 or words[places[0] + 1] in ("and", *_KINDS[words[places[0]]].split()):
        return None, name
    words = name.split()
    return words.pop(places[0]), " ".join(words)


def _pixel_shares(picture: Image.Image, boxes: np.ndarray, white_from: float) -> np.ndarray:
    """(boxes, colours): how much of the middle of each box has each colour's name."""
    steps = np.linspace(0.25, 0.75, 7)
    xs, ys = (
        ((boxes[:, [axis]] * (1 - steps) + boxes[:, [axis + 2]] * steps) * (picture.size[axis] - 1)).round().astype(int)
        for axis in (0, 1)
    )
    samples = np.asarray(picture.convert("HSV"))[ys[:, :, None], xs[:, None]].reshape(len(boxes), -1, 3) / 255
    hue, saturation, value = samples.transpose(2, 0, 1)
    named = np.array(list(_HUES.values()))[np.searchsorted(list(_HUES), hue * 360)]
    rules = {
        "black": value < 0.2,
        "white": (saturation < 0.16) & (value > white_from),
        "grey": (saturation < 0.16) | (saturation * value < 0.12),
        "pink": (named == "red") & (saturation < 0.5) & (value > 0.7),
        "brown": (named == "orange") & (value < 0.68),
    }
    return np.equal.outer(np.select(list(rules.values()), list(rules), named), COLOURS).mean(1)


def colour_chances(view: View, boxes: np.ndarray, scores: np.ndarray | float, rule: Colours) -> dict[str, np.ndarray]:
    """Each box's chance of each colour, from the pixels and the encoder's ``scores`` for the name in each colour."""
    side = PICTURE_SIDE if len(boxes) < 1000 else 4 * PICTURE_SIDE
    shares = _pixel_shares(view.photo.resized((side, side), view.region), boxes, rule.white_from)
    evidence = rule.pixel_trust * (shares * _WEIGHTS).clip(max=1.2) + rule.encoder_trust * scores
    chances = np.exp(evidence - evidence.max(1, keepdims=True))
    return dict(zip(COLOURS, (chances / chances.sum(1, keepdims=True)).T, strict=True))


def of_colour(view: View, result: Count, colour: str, rule: Colours) -> Count:
    """The part of an answer whose boxes have a colour, going by their pixels alone."""
    if not result.count:
        return result
    kept = colour_chances(view, view.in_shares(result.boxes), 0, rule)[colour] > 0.5
    return replace(subset(result, kept), near_misses=[])


def thinned(chances: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """The distribution of the count when the first n boxes are there with ``chances[n]``, and each may be ``kept``."""
    among_first, result = np.zeros((2, len(chances)))
    among_first[0], result[0] = 1, chances[0]
    for chance, keep in zip(chances[1:], kept, strict=True):
        among_first = among_first * (1 - keep) + np.roll(among_first, 1) * keep
        result += chance * among_first
    return result
