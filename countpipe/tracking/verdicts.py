"""An election's result in a sentence or two: is the new model better than what there was?"""

from __future__ import annotations

from typing import NamedTuple

from countpipe.reporting.page import Verdict
from countpipe.tracking.champions import Election, Entry
from countpipe.tracking.registry import DECISION, title


class Finding(NamedTuple):
    ranking: list[Entry]
    """The first is the one that the verdict speaks of."""
    verdict: Verdict
    promoted: bool
    too_few_photos: bool


def finding(election: Election) -> Finding:
    ruling, entrants = election.rulings[election.name], election.entrants
    holder, champion = ruling.contest.holder, ruling.champion
    assert holder and champion
    duels = {
        entry: ruling.contest.duels.get(one) or election.judge.duel(one, holder) for entry, one in entrants.items()
    }

    def rank(entry: Entry) -> tuple:
        duel, entrant = duels[entry], entrants[entry]
        takes_over = entrant is champion and champion is not ruling.before
        share_of_error = duel.challenger_error / (duel.challenger_error + duel.holder_error or 1)
        return not takes_over, DECISION in entry.version.tags, entrant is not champion, share_of_error

    ranking = sorted(entrants, key=rank)
    best, duel, entrant = ranking[0], duels[ranking[0]], entrants[ranking[0]]
    name, loss = title(best.version), election.constant_losses.get(entrant)
    promoted = entrant is champion and champion is not ruling.before
    notes = [f"{ruling.why_vacant}."] if ruling.why_vacant else []
    if promoted:
        why = f"It {duel.finding}." if entrant is not holder else "There was nothing to compare it with."
        headline = f"The new model, {name}, is now the champion of {ruling.name}. {why}"
        notes += ["The champion that it replaces had been chosen by hand."] * ruling.was_by_hand
    elif entrant is champion:
        headline = (
            f"Nothing has changed: {entrant.title} is still the champion{', chosen by hand' * ruling.was_by_hand}."
        )
    else:
        why = election.decision(best, election.name).removeprefix("not promoted: it ")
        headline = f"The new model, {name}, {why}."
        if f"{champion.title} " not in f"{why.rpartition('), ')[2]} ":
            headline += f" The champion of {ruling.name} is {champion.title}."
        if duel.won and ruling.was_by_hand:
            notes.append(
                f"To use it: countpipe models promote {election.name} {best.version.name}/{best.version.version}"
            )
    if loss and entrant is champion:
        headline += f" But do not rely on it: it is no better than {loss.holder} ({loss.figures})."
    elif loss:
        notes.append(f"It is no better than {loss.holder} ({loss.figures}).")
    is_sure = duel.is_held_out and not loss
    is_worse = entrant is not champion and duel.challenger_error > duel.holder_error
    verdict = Verdict(headline, "bad" if is_worse else "good" if entrant is champion and is_sure else "unsure", notes)
    return Finding(ranking, verdict, promoted, not duel.is_held_out)
