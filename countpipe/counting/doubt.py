"""When finds are not to be believed, and why an answer by name should be checked by a person."""

from __future__ import annotations

import numpy as np

from countpipe.counting.policy import Doubt, Policy
from countpipe.counting.result import Count
from countpipe.counting.verdict import Verdict
from countpipe.data.names import COLOURS, is_category
from countpipe.encoders.text import TextEncoder
from countpipe.models.rivals import RIVALS

_BOX_THEM = "box a few of them as examples"
_TOO_SMALL_TO_NAME = f"there are things too small to name: if they are what you want, {_BOX_THEM}"
# That a stamp looks like a square or a picture is no sign that it is not a stamp.
_IS_SPECIFIC = [not is_category(rival) and rival not in ("circle", "square", "pattern", "frame") for rival in RIVALS]


def is_surface(verdict: Verdict, policy: Policy) -> bool:
    """Whether the finds are only pieces of a blank, noisy or textured surface."""
    rule = policy.surfaces
    # Only the whole photo is judged. Tiles of small things are enlarged until they blur, which looks like a surface.
    if not rule or verdict.patches.tiling.detail > 1:
        return False
    threshold = rule.threshold if verdict.sureness >= 0.5 else rule.threshold_for_guesses
    return verdict.objectness < threshold and verdict.name_scores.max() < rule.telling_score


def doubt_about_surface(verdict: Verdict, policy: Policy) -> str | None:
    assert policy.surfaces
    if verdict.hides_things:
        return _TOO_SMALL_TO_NAME
    if verdict.presence < 0.5 or verdict.objectness < policy.surfaces.surely_bare:
        return None
    return f"it sees only the pattern of a surface: if there are things in it, {_BOX_THEM}"


def doubt_about_name(name: str, result: Count, verdict: Verdict, text: TextEncoder, rule: Doubt) -> str | None:
    """For a name that the model was not trained on."""
    score = np.median(verdict.name_scores) if result.count else -np.inf
    if score < rule.faint_score and (rare := [word for word in name.split() if not text.knows(word)]):
        return f"the model may not know the word {rare[0]!r}: try a common English name, or {_BOX_THEM}"
    if result.count and score < rule.telling_score and not is_category(name) and (rival := _look_alike(verdict, rule)):
        return f"what was counted looks more like {rival!r} than {name!r}"
    return None


def _look_alike(verdict: Verdict, rule: Doubt) -> str | None:
    scores = verdict.patches.rival_scores[verdict.finds, : len(RIVALS)].mean(0)
    best = int(np.where(_IS_SPECIFIC, scores, -np.inf).argmax())
    is_related = verdict.question.kinship[best] >= rule.related
    return RIVALS[best] if scores[best] - verdict.name_scores.mean() > rule.rival_lead and not is_related else None


def doubt_about_count(result: Count, verdict: Verdict, policy: Policy) -> str | None:
    """For the head's own count."""
    rule, count = policy.doubt, result.count
    if verdict.hides_things:
        return _TOO_SMALL_TO_NAME
    is_clearly_named = np.median(verdict.name_scores) >= rule.telling_score
    if count and policy.surfaces and verdict.objectness < policy.surfaces.doubtful and not is_clearly_named:
        return f"what was counted may be only the pattern of a surface: if not, {_BOX_THEM}"
    if verdict.expected < rule.several:
        return None
    if not count:
        is_close_call = result.high >= rule.several or verdict.presence > 0.25
        return f"several things here might be what was named: if so, {_BOX_THEM}" if is_close_call else None
    if len(verdict.rows) >= policy.candidates.most and verdict.expected > policy.candidates.most / 2:
        return f"there are too many to count by name: {_BOX_THEM}"
    if verdict.other_look is not None and verdict.expected > rule.disagreement * verdict.other_look:
        return f"a closer look found only about {verdict.other_look:.0f}"
    if count >= rule.several and verdict.find_size < rule.tiny:
        return f"the things are too small to be sure of: {_BOX_THEM}"
    if count >= rule.several and np.mean(result.scores) < rule.weak_finds:
        return f"many of the things counted are uncertain: {_BOX_THEM}"
    return None


def doubt_about_colour(colour: str, chances: np.ndarray, scores: np.ndarray, rule: Doubt) -> str | None:
    """For the things counted of any colour: their ``chances`` of this one, and the encoder's ``scores`` for each."""
    if not len(chances):
        return None
    if (np.abs(chances - 0.5) < rule.clear_colour - 0.5).mean() > 0.2:
        return f"it is unclear which of the {len(chances)} found are {colour}"
    if chances.max() < 0.5 and COLOURS[scores.mean(0).argmax()] == colour:
        return f"none of the {len(chances)} found looks {colour}: if that is only part of their name, leave it out"
    return None
