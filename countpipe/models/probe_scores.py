"""The arithmetic of the name probes. It runs on torch's arrays in training and on numpy's in counting."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

MEANING, ABOUT_PATCH, TRAITS = 512, 10, 64


def patch_logits(
    weights: Mapping[str, Any], meanings: Any, about: Any, scores: Any, familiar: Any, library: Any
) -> Any:
    """(..., patches, names): the encoder's own ``scores``, corrected by what each name's labels have taught."""
    lag, centred = library.amax(familiar, -1)[..., None] - scores, meanings - weights["centre"]
    # A small layer that all names share, so that a rare one learns from the common ones what a whole object is.
    traits = (centred @ weights["meaning_traits"].T * 8 + about @ weights["box_traits"].T).clip(0)
    learned = centred @ weights["patch_weights"].T * 8 + about @ weights["box_weights"].T / 2
    learned = learned + traits @ (weights["trait_weights"] * 0.1 + weights["common_traits"] * 0.3).T
    return scores + 2 - weights["rivalry"] * lag.clip(0) + learned + weights["patch_bias"]


def presence_logits(weights: Mapping[str, Any], meanings: Any, logits: Any, familiar: Any, library: Any) -> Any:
    """(..., names): from the best patches, the scene as a whole, and which familiar things are in it too."""
    best = library.amax(logits, -2)
    strength = best + library.log(library.exp(2 * (logits - best[..., None, :])).sum(-2)) / 2
    scene = (meanings.mean(-2) - weights["centre"]) @ weights["scene_weights"].T * 16
    company = 1 / (1 + library.exp(-2 * library.amax(familiar, -2) - 5)) @ weights["company_weights"].T * 2
    return strength * weights["gain"] + scene + company + weights["bias"]
