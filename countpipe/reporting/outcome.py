"""What a dataset's last finished run came to, in plain words, for the command and the app."""

from __future__ import annotations

import os
from dataclasses import asdict, dataclass
from pathlib import Path

import msgspec

from countpipe.files import write_json

OUTCOME, FORMAT = "outcome.json", 1


@dataclass(frozen=True)
class Outcome:
    promoted: bool
    """A model of this run became the dataset's champion."""
    too_few_photos: bool
    headline: str
    """Whether the new model is better."""
    sentences: list[str]
    champion: str
    """The version that ``models:/<dataset>@champion`` led to after the run, as ``models:/<dataset>/<number>``."""
    next_command: str
    report: Path
    """The report that belongs to the run's best new version."""

    def lines(self) -> list[str]:
        return [self.headline, f"Count with the champion: {self.next_command}"]

    def save(self, folder: Path) -> None:
        # A relative path stays right when the home is moved.
        write_json(folder / OUTCOME, {"format": FORMAT, **asdict(self), "report": os.path.relpath(self.report, folder)})


def read_outcome(folder: Path) -> Outcome | None:
    """``folder`` is the dataset's own in the home. None until a run has finished."""
    if not (folder / OUTCOME).exists():
        return None
    return msgspec.json.decode(
        (folder / OUTCOME).read_bytes(), type=Outcome, dec_hook=lambda _, path: (folder / path).resolve()
    )
