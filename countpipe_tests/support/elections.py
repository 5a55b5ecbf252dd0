"""Real model folders in a real registry, whose answers are off by as much as a test says."""

import json
import shutil
from functools import cache

from countpipe.evaluation.scoring import SavedModel
from countpipe.home import Home
from countpipe.tracking.champions import Election, Entry
from countpipe.tracking.recording import Recorder, Submission
from countpipe.tracking.registry import PHOTOS
from countpipe.tracking.verdicts import finding
from countpipe_tests.support.commands import REPOSITORY
from countpipe_tests.support.tables import counted_dataset, off_by

NUTS = counted_dataset(train=14, validation=6)
SHIPPED_IS_OFF_BY = 0.3


class Scripted(SavedModel):
    def answers(self, pairs):
        original = pairs.assign(count=pairs["image"].map(NUTS.counts.set_index("image")["count"]))
        share = self.manifest.calibration.get("off_by", SHIPPED_IS_OFF_BY)
        return pairs.assign(predicted=off_by(share).answers(original)["predicted"])


def model_folder(share):
    if not (folder := Home().root.parent / f"off-by-{share}").exists():
        shutil.copytree(REPOSITORY / "countpipe_tests/fixtures/format-2/mlp", folder)
        manifest = json.loads((folder / "model.json").read_text())
        manifest["calibration"]["off_by"] = share
        (folder / "model.json").write_text(json.dumps(manifest))
    return folder


def registered(share, kind="mlp", name="nuts", **more):
    submission = Submission(
        f"{name}-{kind}", name, ["nut"], str(share), model_folder(share), tags={PHOTOS: "20"}, **more
    )
    return Recorder().register(submission)


def elect(share, kind="mlp", start=None, dataset=NUTS, is_unattended=False):
    """Register a model and hold the contests, as a run does. Returns its decision, and what the run finds."""
    entry = Entry(registered(share, kind), start)
    opened = cache(lambda folder: Scripted(folder, dataset, Home().embeddings, Home().data, 0))
    election = Election(Recorder(), "nuts", dataset, [entry], opened, is_unattended)
    result = election.decision(entry), finding(election)
    election.carry_out()
    return result


def champion_is_off_by(name):
    manifest = json.loads((Recorder().folder(name) / "model.json").read_text())
    return manifest["calibration"].get("off_by", SHIPPED_IS_OFF_BY)
