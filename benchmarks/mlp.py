"""What balancing does to the MLP, and what int8 features do to it."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from countpipe.counting.loading import load_counter
from countpipe.data.balancing import BALANCE_RATIO, listed_and_absent_pairs, rebalanced
from countpipe.data.dataset import Dataset
from countpipe.data.readers import read_labels
from countpipe.encoders.spec import CLIP_B32, EncoderSpec
from countpipe.encoders.store import Store, Wanted
from countpipe.evaluation.metrics import PAPER_LIMIT, scores
from countpipe.evaluation.scoring import predictions
from countpipe.home import Home
from countpipe.pipeline.settings import Mlp
from countpipe.reporting.tables import Table
from countpipe.training.loop import Schedule
from countpipe.training.mlp import train_mlp

BANDS = {"0": (0, 0), "1": (1, 1), "2 to 4": (2, 4), "5 to 9": (5, 9)}


def main(data: Path, ratios: Annotated[list[float] | None, typer.Option("--ratio")] = None):
    """Everything is scored on validation rows, since it is used to choose."""
    dataset, defaults = Dataset.prepare(read_labels(data / "coco")), Mlp()
    store = Store(Home().embeddings, EncoderSpec(CLIP_B32, "int8"))
    store.embed(map(Wanted, dataset.photos["path"], dataset.photos["content"]))
    pairs, validation = listed_and_absent_pairs(dataset, "train"), dataset.known_pairs("validation")
    schedule = Schedule(defaults.epochs, defaults.learning_rate, defaults.weight_decay, defaults.patience)
    lines = []

    def score(label, counter):
        rows = predictions(counter, dataset, validation[validation["count"] <= PAPER_LIMIT], Home().embeddings)
        bands = (scores(rows[rows["count"].between(*band)])["mae"] for band in BANDS.values())
        lines.append([label, *(scores(rows)[key] for key in ("accuracy", "mmae", "mae")), *bands])

    for ratio in ratios or [1e9, BALANCE_RATIO, 10, 3]:
        with TemporaryDirectory() as folder:
            train_mlp(Path(folder), dataset, rebalanced(pairs, ratio), store, schedule, {})
            score("none" if ratio >= 1e9 else f"{ratio:g}", counter := load_counter(Path(folder)))
            if ratio == BALANCE_RATIO:
                counter.spec = replace(counter.spec, precision="float32")
                score(f"{ratio:g}, on float32 features", counter)
    print(f"{validation['image'].nunique()} validation photos")
    print(Table(["Ratio", "Accuracy", "MMAE", "MAE", *(f"MAE on {band}" for band in BANDS)], lines).markdown())


if __name__ == "__main__":
    typer.run(main)
