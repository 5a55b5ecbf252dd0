"""Teaches the shipped counter to tell things from surfaces: ``python -m countpipe.training.objectness COCO_FOLDER``.

The head has only ever seen pictures of things, so it takes the best patches of a bare surface for things too. This
fits a logistic regression on single patches, whatever the name: is this patch a thing, or a piece of a surface?
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random
from typing import Annotated, NamedTuple

import numpy as np
import typer
from msgspec.structs import replace
from PIL import Image
from scipy.optimize import minimize
from scipy.special import expit

from countpipe.counting.boxes import overlaps
from countpipe.counting.bundle import FORMAT, SHIPPED, Manifest, read_manifest
from countpipe.counting.objectness import objectness_inputs
from countpipe.counting.policy import NEWEST_POLICY, Surfaces
from countpipe.data.dataset import Dataset
from countpipe.data.photos import Photo
from countpipe.data.readers import read_labels
from countpipe.data.splits import TRAIN
from countpipe.encoders.family import Features
from countpipe.encoders.spec import DEFAULT_PATCHES, FAST_PATCHES, OWL_VIT, EncoderSpec
from countpipe.encoders.store import Store, Wanted
from countpipe.errors import CountpipeError
from countpipe.files import atomically, file_digest
from countpipe.generating.emoji import DEBIAN_FONT
from countpipe.generating.scenes import sprites
from countpipe.generating.scenes.canvas import Canvas, Ground, random_colour
from countpipe.generating.scenes.composer import KINDS
from countpipe.generating.scenes.layouts import scattered_cells
from countpipe.generating.scenes.materials import Materials
from countpipe.generating.surfaces import empty_picture, mirrored, strands
from countpipe.home import Home
from countpipe.progress import progress

PICTURES = {
    "generated surface": 260,
    "real surface": 90,
    "photo": 110,
    "scene": 140,
    "things on a surface": 110,
    "strands": 40,
    "things on strands": 20,
}
PATCH_SIDE, SMOOTH = 96, 9
SURFACE_PATCHES, THING_PATCHES, MATCHING_OVERLAP = 100, 30, 0.3
WEIGHT_DECAY = 3e-3


class Picture(NamedTuple):
    path: Path
    boxes: np.ndarray
    """Of its things, as shares. An empty picture has none."""


def _real_surface(photos: Dataset, rows: list, random: Random) -> Image.Image:
    """Sky, grass, road or wall: a piece of a photo with no labelled box and no coarse structure."""
    for _ in range(10_000):
        row = random.choice(rows)
        if min(row.width, row.height) < PATCH_SIDE:
            continue
        corner = np.array([random.randint(0, side - PATCH_SIDE) for side in (row.width, row.height)])
        boxes = photos.instances_of(row.image)[1] * ([row.width, row.height] * 2)
        if ((boxes[:, :2] < corner + PATCH_SIDE) & (boxes[:, 2:] > corner)).all(1).any():
            continue
        patch = Photo(row.path).resized((PATCH_SIDE, PATCH_SIDE), (*corner, *(corner + PATCH_SIDE)))
        coarse, fine = (np.asarray(one.convert("L")).std() for one in (patch.reduce(8), patch))
        if coarse < SMOOTH and fine > random.uniform(0, 12):
            side = random.choice([1, 2, 4, 6]) * PATCH_SIDE
            return mirrored(patch, (side, side)).resize((640, 480), Image.Resampling.BICUBIC)
    raise CountpipeError("these photos show no bare surface outside their boxes")


def _things_on(surface: Image.Image, materials: Materials, random: Random) -> Canvas:
    """So that a surface around a thing does not become a reason to overlook it."""
    sprite = random.choice(
        [
            sprites.shaded_solid(random),
            materials.crops.cut(materials.crops.pick_object(random), random, rounded=True),
            sprites.Sprite(sprites.flat_shape("circle", random_colour(random)), {"circle": sprites.WHOLE}),
        ]
    )
    count, side = round(math.exp(random.uniform(0, math.log(200)))), math.exp(random.uniform(-3.7, -1.6))
    canvas = Canvas(Ground(surface), 0.75, 768, random)
    for cell in scattered_cells(count, random, 0.75, min(0.5, count * side**2 / 0.75), 1):
        canvas.paste(
            sprites.Sprite(sprites.weathered(sprite.picture, random), sprite.names), cell, random.uniform(0, 90)
        )
    return canvas


def write_pictures(folder: Path, photos: Dataset, font: Path, share: float = 1) -> Iterator[Picture]:
    """``share`` of ``PICTURES``, from the train side only. Each has its own seed."""
    materials = Materials(photos, TRAIN, font)
    rows = sorted(photos.photos_in(TRAIN).itertuples(), key=lambda row: -row.width * row.height)
    rows = rows[: max(20, len(rows) // 6)]  # The sharpest.
    wanted = [(kind, number) for kind, count in PICTURES.items() for number in range(math.ceil(count * share))]
    for kind, number in progress("Making pictures", len(wanted), iterable=wanted, unit="picture"):
        random, boxes = Random(f"{kind}-{number}"), np.empty((0, 4))
        noise = np.random.default_rng(random.getrandbits(32))
        if kind == "photo":
            row = random.choice(rows)
            _, boxes, crowd = photos.instances_of(row.image)
            if (~crowd).any():
                yield Picture(Path(row.path), boxes[~crowd])
            continue
        canvas: Canvas | None
        if kind == "scene":
            canvas = random.choice(list(KINDS))(materials, random)
        else:
            is_real = kind == "real surface" or (kind == "things on a surface" and number % 2)
            generate = strands if kind.endswith("strands") else empty_picture
            picture = _real_surface(photos, rows, random) if is_real else generate(noise)
            canvas = _things_on(picture, materials, random) if kind.startswith("things") else None
        if canvas:
            picture, boxes = canvas.finished(), np.array([box for _, box in canvas.boxes])
        with atomically(path := folder / f"{kind}-{number}.jpg") as draft:
            picture.save(draft, quality=random.randint(60, 100))
        yield Picture(path, boxes)


def _labelled_patches(features: Features, boxes: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """The patch that best fits each of some boxes; or, of an empty picture, any. Other patches may be either."""
    if not len(boxes):
        return random.permutation(len(features["boxes"]))[:SURFACE_PATCHES]
    overlap = overlaps(features["boxes"], boxes)
    return random.permutation(overlap.argmax(0)[overlap.max(0) > MATCHING_OVERLAP])[:THING_PATCHES]


def fitted_weights(pictures: Sequence[Picture], embeddings: Path, decay: float = WEIGHT_DECAY) -> list[float]:
    """Every picture counts as the encoder sees it by default, and every fourth also as ``--fast`` does."""
    random, rows, labels, shares = np.random.default_rng(0), [], [], []
    for patches, some in ((DEFAULT_PATCHES, pictures), (FAST_PATCHES, pictures[::4])):
        store = Store(embeddings, EncoderSpec(OWL_VIT, patches=patches))
        store.embed(wanted := [Wanted(str(picture.path), file_digest(picture.path)) for picture in some])
        for picture, features in zip(some, map(store.features, wanted), strict=True):
            chosen = _labelled_patches(features, picture.boxes, random)
            rows.append(objectness_inputs(features)[chosen])
            labels += [bool(len(picture.boxes))] * len(chosen)
            shares += [max(1, len(chosen)) ** -0.5] * len(chosen)
    inputs, is_thing, share = np.concatenate(rows), np.array(labels), np.array(shares)
    share /= np.where(is_thing, share[is_thing].sum(), share[~is_thing].sum()) * 2

    def loss_and_slope(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits = inputs @ weights.astype(np.float32)
        loss = share @ (np.logaddexp(0, logits) - logits * is_thing) + decay * weights @ weights / 2
        return loss, (share * (expit(logits) - is_thing)).astype(np.float32) @ inputs + decay * weights

    return minimize(loss_and_slope, np.zeros(inputs.shape[1]), jac=True, method="L-BFGS-B").x.round(3).tolist()


def rebuild(
    coco: Annotated[Path, typer.Argument(help="COCO in its official layout.")],
    model: Annotated[Path, typer.Option(help="The instance counter whose policy is replaced.")] = SHIPPED,
    font: Annotated[Path, typer.Option(help="Noto Color Emoji.", exists=True)] = DEBIAN_FONT,
    share: Annotated[float, typer.Option(help="Use this share of the pictures.")] = 1,
) -> None:
    """Fit objectness on COCO's train side and on generated pictures, and give a model the newest policy with it."""
    manifest = read_manifest(model)
    pictures = list(write_pictures(Home().data / "objectness", Dataset.prepare(read_labels(coco)), font, share))
    save_shipped_policy(model, manifest, fitted_weights(pictures, Home().embeddings))
    print(f"Wrote the policy of {model}, from {len(pictures)} pictures")


def save_shipped_policy(model: Path, manifest: Manifest, weights: Sequence[float]) -> None:
    surfaces = Surfaces(
        weights=tuple(weights),
        threshold=-1,
        threshold_for_guesses=0,
        telling_score=-2,
        featureless=4,
        surely_bare=-2.5,
        doubtful=1,
    )
    replace(manifest, format=FORMAT, policy=replace(NEWEST_POLICY, surfaces=surfaces)).save(model)


if __name__ == "__main__":
    typer.run(rebuild)
