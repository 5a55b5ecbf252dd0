"""A job's few photos, made many: each view is a part of one, turned, scaled, recoloured and encoded once."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageFilter

from countpipe.counting.point_examples import Described, describe_examples, joined
from countpipe.counting.point_job import EXAMPLE_INPUTS, at_size
from countpipe.counting.point_policy import PointPolicy
from countpipe.counting.point_scales import zoom_for_size
from countpipe.data.photos import Photo
from countpipe.encoders.dino import PATCH, TOKEN_WIDTH, dino
from countpipe.models.point_layout import CELL, CELLS_PER_PATCH
from countpipe.progress import in_threads, progress
from countpipe.training.loop import Arrays
from countpipe.training.point_debris import with_debris
from countpipe.training.point_labels import MarkedPhoto
from countpipe.training.point_targets import target_maps

VIEW_SIDE, CROP_SIDE, CROPS_PER_STEP = 24, 12, 10
"""The sides are in patches."""
FAST_SHARE, OFF_SCALE_SHARE = 0.22, 0.2
EXAMPLES, EXAMPLE_SETS = 6, 16
DROPOUT = 0.5
DEBRIS_SHARE = 0.5
CUT_MARGIN = 1
"""In cells."""


class TrainingView(NamedTuple):
    photo: MarkedPhoto
    working_size: float
    pixels: np.ndarray
    tokens: np.ndarray
    targets: dict[str, np.ndarray]
    boxes: np.ndarray
    classes: np.ndarray


def training_views(photos: Sequence[MarkedPhoto], policy: PointPolicy, patches: int, seed: int) -> list[TrainingView]:
    """Views of about so many patches in all, and at least one of each photo that there is room for."""
    random, views = np.random.default_rng(seed), max(1, patches // VIEW_SIDE**2)
    photos = [photos[index] for index in random.permutation(len(photos))[:views]]

    def views_of(numbered: tuple[int, MarkedPhoto]) -> list[TrainingView]:
        own_random, picture = np.random.default_rng([seed, numbered[0]]), Photo(numbered[1].path)
        made = [_view(numbered[1], picture, policy, own_random, is_plain=True)]
        while sum(view.tokens[..., 0].size + 50 for view in made) < patches / len(photos):
            made.append(_view(numbered[1], picture, policy, own_random, is_plain=False))
        return made

    made = progress("Encoding views", len(photos), iterable=in_threads(views_of, enumerate(photos)), unit="photo")
    return [view for views in made for view in views]


def _view(photo: MarkedPhoto, picture: Photo, policy: PointPolicy, random: Generator, is_plain: bool) -> TrainingView:
    """A plain view is as the counter will see the photo, and holds at least one thing if the photo does."""
    working_size = (policy.fast if not is_plain and random.random() < FAST_SHARE else policy.default).working_size
    zoom, turn, pose = zoom_for_size(photo.thing_size, working_size), 0.0, np.eye(2)
    if not is_plain:
        off_scale = random.uniform(-0.75, 0.75) if random.random() < OFF_SCALE_SHARE else random.normal(0, 0.16)
        zoom = zoom * np.exp(off_scale + random.normal(0, 0.06, 2))
        turn = random.choice([0, random.uniform(-0.2, 0.2), random.uniform(-np.pi / 4, np.pi / 4)], p=[0.6, 0.15, 0.25])
        pose = np.diag(random.choice([-1, 1], 2)) if random.random() < 0.45 else np.diag([random.choice([-1, 1]), 1])
        pose = pose[::-1] if pose[1, 1] < 0 and random.random() < 0.7 else pose
    rotation = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])

    patches = np.clip(np.round(zoom * photo.size / PATCH), 3, None)
    zoom = patches * PATCH / photo.size
    extent = np.minimum(patches, VIEW_SIDE) * PATCH
    middle = random.random(2) * photo.size
    if len(photo.centres) and (is_plain or random.random() < 0.6):
        middle = photo.centres[random.integers(len(photo.centres))] + random.uniform(-0.4, 0.4, 2) * extent / zoom
    middle = (middle * zoom).clip(extent / 2, patches * PATCH - extent / 2)
    size = (np.abs(pose) @ extent).astype(int)
    forward = pose @ rotation

    def placed(points: np.ndarray) -> np.ndarray:
        return (points * zoom - middle) @ forward.T + size / 2

    pixels, is_in_photo = _rendered(picture, zoom, middle, forward, size)
    centres, sides = placed(photo.centres), (photo.sides * zoom) @ np.square(forward).T
    near = ((centres > -sides) & (centres < size + sides)).all(1)
    centres, sides, classes = centres[near], sides[near], photo.classes[near]
    if not is_plain:
        if random.random() < DEBRIS_SHARE:
            pixels = with_debris(pixels, np.hstack([centres - sides / 2, centres + sides / 2]), working_size, random)
        pixels = _recoloured(pixels, random)
    corners = placed(photo.crowds[:, [0, 1, 2, 1, 0, 3, 2, 3]].reshape(-1, 4, 2))
    targets = target_maps(pixels.shape, centres, sides, classes, np.hstack([corners.min(1), corners.max(1)]))
    targets["weight"] = (targets["weight"] > 0) * is_in_photo.astype(np.float32)
    # Which of the view's sides are cuts, and not the photo's own edge: left and top, then right and bottom.
    is_cut = np.stack([middle - extent / 2 > 1, middle + extent / 2 < patches * PATCH - 1]) | bool(turn)
    is_cut = np.where(pose.sum(0) < 0, is_cut[::-1], is_cut)[:, np.abs(pose).argmax(1)]
    _ignore_cuts(targets, is_cut)
    is_inside = ((centres > 0) & (centres < size)).all(1)
    boxes = np.hstack([centres - sides / 2, centres + sides / 2])[is_inside]
    return TrainingView(photo, working_size, pixels, dino().tokens(pixels), targets, boxes, classes[is_inside])


def _rendered(
    picture: Photo, zoom: np.ndarray, middle: np.ndarray, forward: np.ndarray, size: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A view's pixels, and which of its cells lie in the photo."""
    back, whole = forward.T, np.round(picture.size * zoom)
    reach = np.abs(back) @ size / 2
    start, end = np.round(middle - reach).clip(0), np.minimum(np.round(middle + reach), whole)
    region = np.concatenate([start / zoom, np.minimum(end / zoom, picture.size)])
    part = picture.resized(tuple((end - start).astype(int).tolist()), tuple(region.tolist()))
    mapping = np.column_stack([back, middle - start - back @ size / 2])
    colour = part.resize((1, 1), Image.Resampling.BOX).getpixel((0, 0))
    view = part.transform(
        tuple(size), Image.Transform.AFFINE, mapping.ravel().tolist(), Image.Resampling.BICUBIC, fillcolor=colour
    )
    cells = (np.indices(np.round(size[::-1] / CELL).astype(int))[::-1].transpose(1, 2, 0) + 0.5) * CELL
    sources = cells @ mapping[:, :2].T + mapping[:, 2]
    return np.asarray(view), ((sources > 0) & (sources < end - start)).all(-1)


def _recoloured(pixels: np.ndarray, random: Generator) -> np.ndarray:
    """Other light, and another camera. Hues hardly move, since they may be what tells two classes apart."""
    strength = random.choice([0.3, 1])
    if random.random() < 0.15:
        pixels = np.asarray(Image.fromarray(pixels).filter(ImageFilter.GaussianBlur(random.uniform(0.4, 1))))
    gamma, saturation, contrast, brightness = np.exp(random.normal(0, strength * np.array([0.2, 0.25, 0.2, 0.15])))
    values = (np.linspace(0, 1, 256, dtype=np.float32) ** float(gamma))[pixels]
    mix = (np.eye(3) * saturation + (1 - saturation) / 3) * np.exp(random.normal(0, 0.04 * strength, 3))
    mean = values.mean()
    values = (
        values @ (mix * contrast * brightness).astype(np.float32) + float(mean * (1 - contrast) * brightness)
    ) * 255
    return values.clip(0, 255).astype(np.uint8)


def _ignore_cuts(targets: dict[str, np.ndarray], is_cut: np.ndarray) -> None:
    """Things that a cut goes through teach nothing, so that the job's own rule for a photo's edge is learned."""
    (left, top), (right, bottom) = is_cut * CUT_MARGIN
    owner, is_margin = targets["owner"], np.ones(targets["owner"].shape, bool)
    is_margin[top : len(owner) - bottom, left : owner.shape[1] - right] = False
    targets["weight"][is_margin | (np.isin(owner, owner[is_margin]) & (owner > 0))] = 0


def job_examples(views: Sequence[TrainingView], how_many: int, random: Generator) -> Described:
    """Some of the job's own things, with every class among them if there is room."""
    plain = list({view.photo: view for view in reversed(views)}.values())
    things = [(view, index) for view in plain for index in range(len(view.boxes))]
    things = [things[index] for index in random.permutation(len(things))]
    classes = np.array([view.classes[index] for view, index in things])
    place_in_class = np.equal.outer(classes, np.unique(classes)).cumsum(0)[
        np.arange(len(classes)), np.unique_inverse(classes)[1]
    ]
    chosen = [things[index] for index in np.resize(np.argsort(place_in_class, kind="stable"), how_many)]
    described = joined([describe_examples(view.pixels, view.tokens, view.boxes[[index]]) for view, index in chosen])
    return {name: described[name] for name in EXAMPLE_INPUTS}


def crop_batch(views: Sequence[TrainingView], examples: Described, seed: int) -> Arrays:
    """Crops of random views, half of them around a thing."""
    random, rows = np.random.default_rng(seed), []
    areas = np.array([view.tokens[..., 0].size for view in views])
    for view in (views[index] for index in random.choice(len(views), CROPS_PER_STEP, p=areas / areas.sum())):
        patches = np.array(view.tokens.shape[1::-1])
        middle = random.random(2) * patches
        if len(view.boxes) and random.random() < 0.4:
            middle = view.boxes[random.integers(len(view.boxes)), :2] / PATCH + random.uniform(-4, 5, 2)
        start = np.round(middle - CROP_SIDE / 2).clip(0, (patches - CROP_SIDE).clip(0)).astype(int)
        row = {name: _cropped(values, start, CELLS_PER_PATCH) for name, values in view.targets.items()}
        _ignore_cuts(row, np.stack([start > 0, start + CROP_SIDE < patches]))
        row["weight"] *= (row["heat"].sum() / 6 + 12) ** -0.6
        row |= {"pixels": _cropped(view.pixels, start, PATCH), "tokens": _cropped(view.tokens, start, 1)}
        row["token_dropout"] = (random.random(TOKEN_WIDTH) > DROPOUT) / np.float32(1 - DROPOUT)
        first = random.integers(EXAMPLE_SETS) * EXAMPLES
        rows.append(
            row
            | at_size({name: every[first : first + EXAMPLES] for name, every in examples.items()}, view.working_size)
        )
    return {name: np.stack([row[name] for row in rows]) for name in rows[0]}


def _cropped(values: np.ndarray, start: np.ndarray, per_patch: int) -> np.ndarray:
    """A copy of a square of ``CROP_SIDE`` patches, padded with zeros where the view is smaller."""
    (left, top), side = start * per_patch, CROP_SIDE * per_patch
    part, crop = values[top : top + side, left : left + side], np.zeros((side, side, *values.shape[2:]), values.dtype)
    crop[: part.shape[0], : part.shape[1]] = part
    return crop
