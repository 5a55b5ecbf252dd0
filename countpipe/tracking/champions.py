"""Setting newly trained models against today's champions, on today's labels."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from countpipe.counting.bundle import SHIPPED
from countpipe.data.dataset import Dataset
from countpipe.data.names import canonical
from countpipe.errors import InputError
from countpipe.evaluation.duels import Contender, Judge
from countpipe.evaluation.promotion import Contest, Ruling, hold_contest, ignores_object, loss_to_a_constant
from countpipe.evaluation.scoring import SavedModel
from countpipe.kinds import photo_kinds
from countpipe.tracking.recording import Recorder, Submission
from countpipe.tracking.registry import DECISION, ORIGIN, PHOTOS, title

THE_SHIPPED = "the shipped counter"


@dataclass(frozen=True, eq=False)
class Entry:
    """A model that this run trained, or found already trained."""

    version: Any
    start: Path | None = None
    """What it was fine-tuned from."""


class Election:
    """Works out who should hold each alias. Nothing in the registry changes until ``carry_out``."""

    def __init__(
        self,
        registry: Recorder,
        name: str,
        dataset: Dataset,
        entries: Sequence[Entry],
        open_model: Callable[[Path], SavedModel],
        is_unattended: bool = False,
        for_the_dataset: bool = True,
    ) -> None:
        """Without ``for_the_dataset``, as in the shapes laboratory, only each entry's own alias is contested."""
        self.registry, self.name, self.dataset, self.entries = registry, name, dataset, entries
        self.judge, self._open, self._is_unattended = Judge(dataset), open_model, is_unattended
        self.models: dict[Contender, SavedModel] = {}
        self.versions: dict[Contender, Any] = {}
        self._trained_encoders = {self._encoder(open_model(registry.folder_of(entry.version))) for entry in entries}

        names = [entry.version.name for entry in entries]
        if for_the_dataset:
            names += [*(f"{name}-{kind.name}" for kind in photo_kinds()), name]
        self.shipped = self._if_it_can_answer(SHIPPED, THE_SHIPPED, 0) if for_the_dataset else None
        self.rulings = {one: self._sitting(one) for one in dict.fromkeys(names)}
        self.entrants = {entry: self._of_version(entry.version) for entry in entries}
        self.starts = {
            entry: self._if_it_can_answer(entry.start, "its starting point", None) if entry.start else None
            for entry in entries
        }
        self.blind = {
            one
            for one in self.entrants.values()
            if ignores_object(self.models[one].counter, dataset, self.models[one].embeddings)
        }
        self.constant_losses = {
            one: loss for one in self.entrants.values() if (loss := loss_to_a_constant(self.judge, one))
        }
        for entry in entries:
            self._rule_on_kind(entry)
        if for_the_dataset:
            self._rule_on_dataset()

    @staticmethod
    def _encoder(model: SavedModel) -> object:
        return model.manifest.encoder and model.manifest.encoder.weights

    def _contender(self, folder: Path, called: str, photos: int | None) -> Contender:
        """One contender for one model, however many names it goes by."""
        model = self._open(folder)
        for known, same in self.models.items():
            if same.digest == model.digest:
                return known
        for name in self.dataset.objects:
            model.counter.understand(name)
        is_slow = self._encoder(model) not in self._trained_encoders
        self.models[contender := Contender(called, model.answers, photos, model.manifest.held_out, is_slow)] = model
        return contender

    def _if_it_can_answer(self, folder: Path, called: str, photos: int | None) -> Contender | None:
        try:
            return self._contender(folder, called, photos)
        except InputError:
            return None

    def _of_version(self, version: Any) -> Contender:
        origin, photos = version.tags.get(ORIGIN), version.tags.get(PHOTOS)
        called = origin if origin and origin.startswith(self.name) else title(version)
        contender = self._contender(self.registry.folder_of(version), called, None if photos is None else int(photos))
        self.versions.setdefault(contender, version)
        return contender

    def _sitting(self, name: str) -> Ruling:
        """An alias as it stands. A champion that can no longer count leaves it vacant, and blocks nothing."""
        if (version := self.registry.champion(name)) is None:
            return Ruling(name, Contest(None, None))
        if fault := self.registry.fault_of(version):
            why = f"its files are {fault}"
        else:
            try:
                champion = self._of_version(version)
                return Ruling(name, Contest(champion, champion), champion, self.registry.was_chosen_by_hand(version))
            except InputError:
                why = "it does not know all of today's objects"
        return Ruling(name, Contest(None, None), why_vacant=f"{title(version)} was the champion, but {why}")

    def _rule_on_kind(self, entry: Entry) -> None:
        ruling, entrant, start = self.rulings[entry.version.name], self.entrants[entry], self.starts[entry]
        challengers = [one for one in (entrant, start) if one and one not in self.blind]
        if holder := ruling.before or start:
            self._rule(ruling, holder, challengers)
        elif challengers and entrant not in self.constant_losses:
            ruling.contest = Contest(None, entrant)

    def _rule_on_dataset(self) -> None:
        ruling = self.rulings[self.name]
        of_kinds = [self.rulings[entry.version.name].champion or one for entry, one in self.entrants.items()]
        others = [other.champion for other in self.rulings.values() if other is not ruling]
        challengers = [one for one in (*of_kinds, *others, self.shipped) if one and one not in self.blind]
        self._rule(ruling, ruling.before or self.shipped or (challengers or of_kinds)[0], challengers)
        for entry, entrant in self.entrants.items():
            # The best of all is the best of its kind, even if a constant does as well.
            if entrant is ruling.champion and not self.rulings[entry.version.name].champion:
                self.rulings[entry.version.name].contest = Contest(None, entrant)

    def _rule(self, ruling: Ruling, holder: Contender, challengers: list[Contender]) -> None:
        ruling.contest = hold_contest(self.judge, holder, challengers)
        # A person's choice gives way only to a model that a person has just had trained.
        fresh = [one for entry, one in self.entrants.items() if DECISION not in entry.version.tags]
        may_replace = ruling.contest.winner in fresh and not self._is_unattended
        ruling.is_kept_by_hand = ruling.was_by_hand and ruling.contest.winner is not holder and not may_replace

    def decision(self, entry: Entry, name: str | None = None) -> str:
        """What became of an entry under its own name, or another. It follows the word "was"."""
        entrant, own = self.entrants[entry], self.rulings[entry.version.name]
        ruling, loss = self.rulings[name] if name else own, self.constant_losses.get(entrant)
        no_better = f"it is no better than {loss.holder} ({loss.figures})" if loss else ""
        if self.versions[entrant].run_id != entry.version.run_id:
            return f"not promoted: it is the very same model as {entrant.title}"
        if entrant in self.blind and entrant is not ruling.champion:
            return "not promoted: it gives the same count whatever the object"
        if ruling.champion is None:
            return f"not promoted: {no_better}"
        if entrant not in (ruling.before, ruling.champion, *ruling.contest.duels):
            return self.decision(entry)  # It lost within its kind, and went no further.
        return ruling.decision(entrant) + (f"; but {no_better}" if loss and entrant is ruling.champion else "")

    def carry_out(self) -> dict[str, Any]:
        """Move the aliases. Returns the version that each moved one now leads to."""
        moved = {}
        for name, ruling in self.rulings.items():
            if (champion := ruling.champion) and champion is not ruling.before:
                moved[name] = self._registered(champion, name)
                # The reason comes first, since no later run can tell it once the alias has moved.
                self.registry.set_tag(moved[name], DECISION, self._promotion(ruling, champion))
                self.registry.promote(moved[name], by_hand=False)
        for entry, entrant in self.entrants.items():
            # A sitting champion keeps the decision that made it one.
            if entrant is not self.rulings[entry.version.name].before or DECISION not in entry.version.tags:
                self.registry.set_tag(entry.version, DECISION, self.decision(entry))
        return moved

    def forget_other_answers(self) -> None:
        """Drop the cached answers of models that no longer take part."""
        kept = {model.cache_file for model in self.models.values()}
        for file in set(next(iter(kept)).parent.glob("*.parquet")) - kept:
            file.unlink()

    def _promotion(self, ruling: Ruling, champion: Contender) -> str:
        if champion is ruling.contest.holder:
            return f"promoted: it is {champion.title}, which no trained model has beaten"
        return ruling.decision(champion)

    def _registered(self, contender: Contender, name: str) -> Any:
        if contender not in self.versions:
            model, objects = self.models[contender], list(map(canonical, self.dataset.objects))
            tags = {ORIGIN: THE_SHIPPED, PHOTOS: "0"} if contender is self.shipped else {ORIGIN: "a starting point"}
            submission = Submission(name, self.name, objects, f"copy-{model.digest}", model.folder, tags=tags)
            self.versions[contender] = self.registry.register(submission)
        return self.registry.register_as(name, self.versions[contender])
