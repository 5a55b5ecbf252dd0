"""Rebuilds the shipped counter: ``python -m countpipe.training.shipped COCO_FOLDER``."""

from __future__ import annotations

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import pandas as pd
import torch
import typer

from countpipe.counting.bundle import SHIPPED
from countpipe.data.balancing import listed_and_absent_pairs
from countpipe.data.catalog import boxes_as_shares, catalogued
from countpipe.data.dataset import Dataset
from countpipe.data.labels import Labels, count_table
from countpipe.data.names import canonical
from countpipe.data.readers import read_labels
from countpipe.data.splits import TRAIN, VALIDATION
from countpipe.encoders.spec import DEFAULT_PATCHES, FAST_PATCHES, OWL_VIT, EncoderSpec
from countpipe.encoders.store import Store, Wanted
from countpipe.files import PARTIAL
from countpipe.generating.emoji import DEBIAN_FONT
from countpipe.generating.scenes.composer import write_scenes
from countpipe.generating.scenes.sprites import SHAPES
from countpipe.home import Home
from countpipe.models.rivals import RIVALS
from countpipe.training.instance import train_instance_counter
from countpipe.training.instance_examples import wanted_views
from countpipe.training.loop import Schedule


def with_scenes(photos: Dataset, count: int, folder: Path, font: Path) -> Dataset:
    """The train and validation photos, and scenes made from each. The test photos are left out altogether."""
    scenes = Labels.joined(
        [write_scenes(folder, photos, *side, font) for side in ((TRAIN, count), (VALIDATION, count // 10))]
    )
    pictures, kept = catalogued(scenes.photos), photos.photos_in(TRAIN, VALIDATION)
    return Dataset(
        pd.concat([kept, pictures.assign(split=pictures["given_split"])], ignore_index=True),
        pd.concat([photos.counts[photos.counts["image"].isin(kept["image"])], count_table(scenes)], ignore_index=True),
        pd.concat([photos.instances, boxes_as_shares(scenes.instances, pictures)], ignore_index=True),
        photos.objects,
    )


def rebuild(
    coco: Annotated[Path, typer.Argument(help="COCO in its official layout.")],
    output: Annotated[Path, typer.Option(help="The model in this folder is replaced.")] = SHIPPED,
    font: Annotated[Path, typer.Option(help="Noto Color Emoji.", exists=True)] = DEBIAN_FONT,
    scenes: int = 4200,
    epochs: int = 18,
) -> None:
    """Train the instance counter on COCO's train side and on generated scenes, at both input sizes."""
    if output.exists() and any(output.iterdir()) and not (output / "model.json").exists():
        raise typer.BadParameter(f"{output} holds something other than a model")
    dataset = with_scenes(Dataset.prepare(read_labels(coco)), scenes, Home().data / "scenes", font)
    store, small_store = (
        Store(Home().embeddings, EncoderSpec(OWL_VIT, patches=n)) for n in (DEFAULT_PATCHES, FAST_PATCHES)
    )
    store.embed_names({*RIVALS, *map(canonical, dataset.listed_pairs(TRAIN, VALIDATION)["object"].unique())})
    store.embed(wanted_views(dataset, store.spec))
    pairs = listed_and_absent_pairs(dataset, TRAIN, absent_per_photo=1)
    # Some of the sharper photos are also taught as --fast sees them.
    sharp = dataset.photos_in(TRAIN).query("exhaustive").assign(pixels=lambda rows: rows["width"] * rows["height"])
    sharp = sharp.nlargest(len(sharp) // 6, "pixels")
    small_store.embed(map(Wanted, sharp["path"], sharp["content"]))
    smaller = [(pairs[pairs["image"].isin(sharp["image"])], small_store)]
    schedule = Schedule(epochs, learning_rate=3e-3, weight_decay=0.1, patience=epochs)
    # Quicker, on the processors that have it.
    torch.backends.mkldnn.matmul.fp32_precision = "bf16"  # type: ignore[attr-defined]
    output.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=PARTIAL, dir=output.parent) as scratch:
        draft = Path(scratch, output.name)
        trained = train_instance_counter(
            draft, dataset, pairs, store, schedule, smaller=smaller, more_objects=list(SHAPES)
        )
        # File by file, since other kinds' shipped weights are in subfolders.
        shutil.copytree(draft, output, dirs_exist_ok=True)
    print(f"Wrote {output}: {trained.curves[trained.best_epoch]}")


if __name__ == "__main__":
    typer.run(rebuild)
