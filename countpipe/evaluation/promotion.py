"""Which counter should be the champion, and why."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from countpipe.counting.counter import Counter
from countpipe.data.dataset import Dataset
from countpipe.data.splits import TRAIN, VALIDATION
from countpipe.evaluation.baselines import Constant
from countpipe.evaluation.duels import Contender, Duel, Judge, pairs_of
from countpipe.evaluation.scoring import predictions

PROBED_PHOTOS, PROBED_OBJECTS = 40, 20


@dataclass
class Contest:
    """For one alias. The holder is the champion or, where there is none, what the user had before."""

    holder: Contender | None
    winner: Contender | None
    duels: dict[Contender, Duel] = field(default_factory=dict)
    """Each challenger's, against the holder."""


@dataclass
class Ruling:
    """What becomes of one registered model's alias."""

    name: str
    contest: Contest
    before: Contender | None = None
    """The champion that there was, if it can still count."""
    was_by_hand: bool = False
    is_kept_by_hand: bool = False
    """The contest's winner has to wait, because a person chose the champion."""
    why_vacant: str = ""
    """Why the champion that there was could not take part."""

    @property
    def champion(self) -> Contender | None:
        return self.before if self.is_kept_by_hand else self.contest.winner

    def decision(self, contender: Contender) -> str:
        """What became of a contender, to follow "was"."""
        duel, winner, champion = self.contest.duels.get(contender), self.contest.winner, self.champion
        if contender is champion is self.before:
            return "already the champion" + ", chosen by hand" * self.was_by_hand
        finding = f"it {duel.finding}" if duel else "it is the first champion of its kind"
        if contender is champion:
            if not duel and self.why_vacant:
                return f"promoted: {self.why_vacant}"
            replaced = "; that champion had been chosen by hand" * self.was_by_hand
            return f"promoted: {finding}{replaced}" + (f"; {self.why_vacant}" if self.why_vacant else "")
        assert champion and winner
        if contender is self.before:
            return f"replaced: {champion.title} {self.contest.duels[champion].finding}"
        if self.is_kept_by_hand and duel and duel.won:
            return f"not promoted: {finding}, but that champion was chosen by hand, so it stays"
        if duel and duel.won:
            return f"not promoted: {finding}, but {winner.title} is better still"
        if champion is self.before:
            by_hand = ", chosen by hand" * self.was_by_hand
            return f"not promoted: {finding}, so {champion.title} stays the champion{by_hand}"
        return f"not promoted: {finding}, so the champion is {champion.title}"


def hold_contest(judge: Judge, holder: Contender, challengers: Iterable[Contender]) -> Contest:
    """The holder stays unless it is beaten. If several beat it, the one with the lowest error wins."""
    duels = {one: judge.duel(one, holder) for one in dict.fromkeys(challengers) if one is not holder}
    winner, *others = [one for one, duel in duels.items() if duel.won] or [holder]
    for other in others:
        duel = judge.duel(other, winner)
        winner = other if duel.challenger_error < duel.holder_error else winner
    return Contest(holder, winner, duels)


def loss_to_a_constant(judge: Judge, contender: Contender) -> Duel | None:
    """The duel that shows a counter to be no better than always giving one answer, if there is one."""
    count = Constant(judge.dataset).result.count
    constant = Contender(f"always answering {count}", lambda pairs: pairs.assign(predicted=count), photos_learned=0)
    duel = judge.duel(contender, constant)
    is_lost = duel.is_held_out and duel.challenger_error >= duel.holder_error and duel.challenger_error > 0
    return duel if is_lost else None


def ignores_object(counter: Counter, dataset: Dataset, embeddings: Path) -> bool:
    """True if the name changes no count, on photos whose true count does change with it."""
    present = dataset.listed_pairs(TRAIN, VALIDATION).query("count > 0")
    objects = list(dict.fromkeys([*present["object"].value_counts().index, *dataset.objects]))[:PROBED_OBJECTS]
    photos = dataset.photos[dataset.photos["image"].isin(present["image"])].sort_values("content")
    pairs = pairs_of(dataset, photos.head(5 * PROBED_PHOTOS))
    counts = pairs[pairs["object"].isin(objects)].groupby("image")["count"]
    # Where each photo is labelled for one object alone, nothing says that the others' counts are the same.
    images = counts.size().index[(counts.nunique() > 1) | (counts.size() == 1)][:PROBED_PHOTOS].to_frame(index=False)
    if len(objects) < 2 or images.empty:
        return False
    for some in (images[:1], images[1:]):  # One photo clears most models.
        answers = predictions(counter, dataset, some.merge(pd.Series(objects, name="object"), how="cross"), embeddings)
        if (answers.groupby("image")["predicted"].nunique() > 1).any():
            return False
    return True
