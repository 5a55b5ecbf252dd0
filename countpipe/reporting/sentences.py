"""Scores in plain words, for someone who is deciding whether to use a model."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from countpipe.data.dataset import Dataset
from countpipe.data.splits import TEST, TRAIN, VALIDATION
from countpipe.evaluation.metrics import is_dense

ENOUGH_TEST_PHOTOS = 20
FEWEST_PHOTOS_OF_AN_OBJECT = 3
NO_BIAS = 0.02


def photos(count: int, kind: str = "") -> str:
    return f"{count:,} {kind} photo{'s' * (count != 1)}".replace("  ", " ")


def _percent(share: float) -> str:
    return f"{share:.1%}" if 0 < share < 0.1 or 0.99 < share < 1 else f"{share:.0%}"


def _amount(things: float) -> str:
    return f"{things:.{1 if things >= 1 else 2}f}"


def in_brief(subject: str, summary: Mapping[str, Any]) -> str:
    exact, off = _percent(summary["total"]["accuracy"]), _amount(summary["total"]["mae"])
    return f"{subject} is exactly right {exact} of the time, and off by {off} on average."


def origin(title: str, trained_at: datetime, dataset: Dataset, started_from: str | None) -> str:
    objects = ", ".join(dataset.objects) if len(dataset.objects) <= 4 else f"{len(dataset.objects)} kinds of object"
    start = f", starting from {started_from}" if started_from else ""
    learned = photos(len(dataset.photos_in(TRAIN, VALIDATION)), "labelled")
    return f"{title} was trained on {trained_at:%Y-%m-%d at %H:%M %Z} with {learned} of {objects}{start}."


def performance(summary: Mapping[str, Any] | None, dataset: Dataset) -> list[str]:
    if summary is None or not summary["total"]["n"]:
        return ["No photos are set aside for testing, so there are too few to tell how well it counts. Label more."]
    tested = len(dataset.photos_in(TEST))
    parts = (_accuracy(summary, dataset), _bias(summary), _false_alarms(summary), _weakest(summary), _review(summary))
    return [*filter(None, parts), _certainty(summary, tested)]


def _accuracy(summary: Mapping[str, Any], dataset: Dataset) -> str:
    total, everyday, tested = summary["total"], summary["everyday"], len(dataset.photos_in(TEST))
    counts = dataset.listed_pairs(TEST)["count"]
    scale = f", where the true count averages {counts[counts > 0].mean():,.0f}" if is_dense(summary) else ""
    scope = f", for counts up to {summary['limit']} as in the paper," if summary["limit"] else ""
    exact, within = _percent(total["accuracy"]), _percent(everyday["within_tolerance"])
    hits = [
        f"exactly right {exact} of the time",
        f"within {everyday['tolerance'] * 100:g}% of the truth {within} of the time",
    ]
    if is_dense(summary):
        hits.reverse()  # A good count of a crowd is seldom exact.
    elif within == exact and (summary["limit"] or not summary["high_counts"]):
        hits.pop()  # With small counts, a tolerance in per cent allows no error at all.
    return (
        f"On {photos(tested, 'test')} that it never saw{scope} it is {', and '.join(hits)}. "
        f"On average it is off by {_amount(total['mae'])}{scale}."
    )


def _bias(summary: Mapping[str, Any]) -> str | None:
    if (bias := summary["everyday"]["bias"]) is None:
        return None
    if abs(bias) < NO_BIAS:
        return f"It leans neither way: summed over the photos, it is within {NO_BIAS:.0%} of the true total."
    way, amount = ("under", "fewer") if bias < 0 else ("over", "more")
    return (
        f"It tends to {way}count: where the object is present, it finds {_percent(abs(bias))} {amount} than there are."
    )


def _false_alarms(summary: Mapping[str, Any]) -> str | None:
    share = summary["everyday"]["false_alarms"]
    return f"Asked for something that is not there, it finds some {_percent(share)} of the time." if share else None


def _weakest(summary: Mapping[str, Any]) -> str | None:
    judged = {name: one for name, one in summary["by_object"].items() if one["n"] >= FEWEST_PHOTOS_OF_AN_OBJECT}
    weakest = sorted((name for name in judged if judged[name]["mmae"]), key=lambda name: -judged[name]["mmae"])
    listed = [
        f"{name} (off by {_amount(judged[name]['mae'])} on average, {photos(judged[name]['n'])})"
        for name in weakest[: min(3, len(judged) - 1)]
    ]
    return f"It is weakest on {', then '.join(listed)}." if listed else None


def _review(summary: Mapping[str, Any]) -> str | None:
    if not summary["present"]["n"]:
        return None
    share = summary["everyday"]["needs_review"]
    marked = f", and it marks {_percent(share)} of those counts for review" if share else ""
    coverage = _percent(summary["present"]["coverage"])
    return f"Where the object is present, its 90% range holds the truth {coverage} of the time{marked}."


def _certainty(summary: Mapping[str, Any], tested: int) -> str:
    if tested < ENOUGH_TEST_PHOTOS:
        return (
            f"With {photos(tested, 'test')} there are too few to tell for sure: these figures could be far off. "
            f"About {ENOUGH_TEST_PHOTOS} would give a fair idea."
        )
    low, high = summary["intervals"]["mae"]
    return f"On more photos like these, expect it to be off by {_amount(low)} to {_amount(high)} on average."
