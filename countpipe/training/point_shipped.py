"""Rebuilds the shipped point counter: ``python -m countpipe.training.point_shipped COCO_FOLDER``."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import numpy as np
import torch
import typer

from countpipe.counting.point_policy import Decision, PointPolicy
from countpipe.data.dataset import Dataset
from countpipe.data.readers import read_labels
from countpipe.data.splits import TRAIN
from countpipe.encoders.dino import TOKEN_WIDTH
from countpipe.files import atomically
from countpipe.generating.crowds.photo_stock import PhotoStock
from countpipe.generating.emoji import DEBIAN_FONT, emoji_in
from countpipe.home import Home
from countpipe.kinds.point import SHIPPED_POINT
from countpipe.models.point import PointNet
from countpipe.training.loop import Schedule, fit
from countpipe.training.point_batches import example_batch
from countpipe.training.point_saving import save_point_model
from countpipe.training.point_scenes import read_crowd_scene, write_crowd_scenes

SCENES_PER_STEP, STEPS_PER_EPOCH = 4, 250
# Chosen on the field sets' train photos and on the half of FSC-147's classes that is kept for settings.
POLICY = PointPolicy(
    default=Decision(working_size=26, larger_if_small=1.3, range_width=3, least_doubt=0.05),
    fast=Decision(working_size=18, larger_if_small=1.3, range_width=3.3, least_doubt=0.05),
    widest_trusted=0.4,
    prevalence_weight=0.75,
)


def rebuild(
    coco: Annotated[Path, typer.Argument(help="COCO in its official layout.")],
    output: Annotated[Path, typer.Option(help="This folder is replaced.")] = SHIPPED_POINT,
    font: Annotated[Path, typer.Option(help="Noto Color Emoji.", exists=True)] = DEBIAN_FONT,
    scenes: Annotated[int, typer.Option(help="Each takes 0.8 MB in the home.")] = 11_000,
    steps: int = 16_000,
) -> None:
    """Train the point counter to count by example, on generated crowds and on COCO's train side."""
    if output.exists() and any(output.iterdir()) and not (output / "model.json").exists():
        raise typer.BadParameter(f"{output} holds something other than a model")
    stock = PhotoStock(Dataset.prepare(read_labels(coco)), TRAIN)
    files = write_crowd_scenes(Home().data / "crowd-scenes", stock, emoji_in(font), range(scenes))
    families = [pair for pair in zip(files[::2], files[1::2], strict=False) if all(map(_shows_its_main_kind, pair))]
    epochs = max(1, steps // STEPS_PER_EPOCH)

    def plan(random: np.random.Generator) -> list[tuple[list, int]]:
        # A family's first scene is wide and its second tall, and a batch takes one shape.
        return [
            ([families[index][::order] for index in random.integers(len(families), size=SCENES_PER_STEP)], seed)
            for order, seed in zip(
                random.choice([1, -1], steps // epochs), random.integers(2**31, size=steps // epochs), strict=True
            )
        ]

    schedule = Schedule(epochs, learning_rate=3e-3, weight_decay=0.1, patience=epochs, orthogonal=True)
    trained = fit(lambda: _new_network(files[:300]), plan, lambda step: example_batch(*step), None, schedule)
    assert isinstance(trained.model, PointNet)
    with atomically(output) as draft:
        save_point_model(draft, trained.model, POLICY)
    print(f"Wrote {output}: {trained.curves[-1]}")


def _shows_its_main_kind(file: Path) -> bool:
    scene = read_crowd_scene(file).scene
    return bool((scene.is_clear & (scene.kinds == 0)).any())


def _new_network(files: Sequence[Path]) -> PointNet:
    tokens = np.concatenate([read_crowd_scene(file).tokens.reshape(-1, TOKEN_WIDTH)[::7] for file in files], dtype="f")
    model = PointNet()
    model.load_state_dict(
        {"token_mean": torch.from_numpy(tokens.mean(0)), "token_spread": torch.from_numpy(tokens.std(0))}, strict=False
    )
    return model.to(memory_format=torch.channels_last)


if __name__ == "__main__":
    typer.run(rebuild)
