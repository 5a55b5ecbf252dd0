"""Why an answer by name should be checked by a person."""

from __future__ import annotations

import numpy as np

from countpipe.counting.policy import Doubt, Policy
from countpipe.counting.result import Count
from countpipe.counting.verdict import Verdict
from countpipe.data.names import is_category
from countpipe.encoders.text import TextEncoder
from countpipe.models.rivals import RIVALS

BOX_THEM = "box a few of them as examples"


def doubt_about_name(name: str, result: Count, verdict: Verdict, text: TextEncoder, rule: Doubt) -> str | None:
    """For a name that the model was not trained on."""
    if result.count and np.median(verdict.name_scores) >= rule.telling_score:
        return None
    if rare := [word for word in name.split() if not text.knows(word)]:
        return f"the model may not know the word {rare[0]!r}: try a common English name, or {BOX_THEM}"
    if result.count and not is_category(name) and (rival := _look_alike(verdict, rule)):
        return f"what was counted looks more like {rival!r} than {name!r}"
    return None


def _look_alike(verdict: Verdict, rule: Doubt) -> str | None:
    scores = verdict.patches.rival_scores[verdict.finds, : len(RIVALS)].mean(0)
    best = int(scores.argmax())
    is_related = verdict.question.kinship[best] >= rule.related
    return RIVALS[best] if scores[best] - verdict.name_scores.mean() > rule.rival_lead and not is_related else None


def doubt_about_count(result: Count, verdict: Verdict, policy: Policy) -> str | None:
    """For the head's own count."""
    rule, count = policy.doubt, result.count
    is_clearly_named = np.median(verdict.name_scores) >= rule.telling_score
    if count and policy.surfaces and verdict.objectness < policy.surfaces.doubtful and not is_clearly_named:
        return f"what was counted may be only the pattern of a surface: if not, {BOX_THEM}"
    if verdict.expected < rule.several:
        return None
    if not count:
        is_close_call = result.high >= rule.several or verdict.presence > 0.25
        return f"several things here might be what was named: if so, {BOX_THEM}" if is_close_call else None
    if len(verdict.rows) >= policy.candidates.most and verdict.expected > policy.candidates.most / 2:
        return f"there are too many to count by name: {BOX_THEM}"
    if verdict.other_look is not None and verdict.expected > rule.disagreement * verdict.other_look:
        return f"a closer look found only about {verdict.other_look:.0f}"
    if count >= rule.several and verdict.find_size < rule.tiny:
        return f"the things are too small to be sure of: {BOX_THEM}"
    if count >= rule.several and np.mean(result.scores) < rule.weak_finds:
        return f"many of the things counted are uncertain: {BOX_THEM}"
    return None
