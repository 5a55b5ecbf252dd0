"""A model as a folder that holds all it needs to count on another machine, with no network."""

from __future__ import annotations

import shutil
from pathlib import Path

from countpipe.counting.bundle import GRAPH, MANIFEST, WEIGHTS
from countpipe.counting.counter import Counter
from countpipe.counting.loading import load_counter
from countpipe.counting.point_counter import example_counter
from countpipe.counting.wheel import write_counting_wheel
from countpipe.encoders.runtime import BUNDLED, converted
from countpipe.encoders.spec import EncoderSpec
from countpipe.errors import CountpipeError
from countpipe.files import atomically

README = """\
A countpipe model, with the encoders that it runs: {encoders}.
They are converted from their authors' published weights, whose licences apply.

To count with it, in this folder and with Python 3.11 or 3.12:

    pip install --no-compile {wheel}
    countpipe count PHOTOS --model .{question}

The install fetches a few libraries. Counting needs no network. `countpipe count --help` lists the options.
"""


def encoders_of(counter: Counter) -> list[EncoderSpec]:
    """Every encoder that a question may need, whether it has a name or examples."""
    return list(dict.fromkeys([*counter.encoders, *example_counter().encoders]))


def export_model(model: Path, folder: Path) -> None:
    """Write the model's files, its encoders and the counting-only install to a new or empty folder."""
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise CountpipeError(f"{folder} is not empty: choose a new folder")
    # The counting-only install has only int8, and loading checks that the model answers the same in it.
    counter = load_counter(model, precision="int8")
    encoders = {converted(spec): spec.weights for spec in encoders_of(counter)}
    with atomically(folder.resolve()) as draft:
        draft.mkdir()
        for name in (MANIFEST, WEIGHTS, GRAPH):
            shutil.copyfile(model / name, draft / name)
        for encoder in encoders:
            (draft / BUNDLED / encoder.name).mkdir(parents=True)
            for file in encoder.iterdir():
                shutil.copyfile(file, draft / BUNDLED / encoder.name / file.name)
        readme = README.format(
            encoders=", ".join(encoders.values()),
            wheel=write_counting_wheel(draft).name,
            question="" if counter.only_object else " --object NAME",
        )
        (draft / "README.txt").write_text(readme, encoding="utf-8")
