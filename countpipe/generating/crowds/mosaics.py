"""Real clutter: parts of photos side by side, each scaled so that one class is the same size in all."""

from __future__ import annotations

import numpy as np
from numpy.random import Generator
from PIL import Image

from countpipe.data.photos import Photo
from countpipe.generating.crowds.photo_stock import PhotoStock, StockPhoto
from countpipe.generating.crowds.stage import CrowdScene

WIDEST_PART = 200


def mosaic(random: Generator, stock: PhotoStock, name: str, size: tuple[int, int], thing_size: float) -> CrowdScene:
    picture, found = Image.new("RGB", size), []
    empty = [np.array([0, 0, *size])]
    while empty:
        cell = empty.pop()
        photo = stock.gatherings[name][random.integers(len(stock.gatherings[name]))]
        boxes = photo.boxes[photo.objects == name]
        scale = thing_size * np.exp(random.normal(0, 0.12)) / np.median(_sizes(boxes))
        wanted = cell[2:] - cell[:2]
        extent = np.minimum(wanted, np.floor(np.multiply(photo.size, scale)).clip(max=WIDEST_PART)).astype(int)
        part, boxes = _part(photo, boxes, scale, extent, random)
        picture.paste(part, tuple(cell[:2]))
        inside = boxes.clip(0, np.tile(extent, 2))
        found.append(np.column_stack([inside + np.tile(cell[:2], 2), (_sizes(inside) / _sizes(boxes).clip(1)) ** 2]))
        right, bottom = cell[:2] + extent
        rest = [np.array([right, cell[1], cell[2], cell[3]]), np.array([cell[0], bottom, right, cell[3]])]
        empty += [space for space in rest if (space[2:] > space[:2]).all()]
    rows = np.concatenate(found).astype(np.float32)
    boxes, shares = rows[rows[:, 4] > 0, :4], rows[rows[:, 4] > 0, 4]
    size_gap = np.abs(np.log(_sizes(boxes) / thing_size))
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2
    is_clear, is_doubtful = (shares > 0.85) & (size_gap < 0.45), (shares < 0.4) | (size_gap > 1)
    return CrowdScene(np.asarray(picture), boxes, centres, np.zeros(len(boxes), int), is_clear, is_doubtful)


def _part(
    photo: StockPhoto, boxes: np.ndarray, scale: float, extent: np.ndarray, random: Generator
) -> tuple[Image.Image, np.ndarray]:
    """A part of the scaled photo that is near one of the boxes, and the boxes as they lie in it."""
    near = boxes[random.integers(len(boxes))].reshape(2, 2).mean(0) - random.uniform(0.2, 0.8, 2) * extent / scale
    corner = near.clip(0, (photo.size - extent / scale).clip(0))
    part = Photo(photo.path).resized(tuple(extent), (*corner, *(corner + extent / scale)))
    boxes = (boxes - np.tile(corner, 2)) * scale
    if random.random() < 0.5:
        part = part.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
        boxes[:, [0, 2]] = extent[0] - boxes[:, [2, 0]]
    return part, boxes


def _sizes(boxes: np.ndarray) -> np.ndarray:
    return np.sqrt((boxes[:, 2:] - boxes[:, :2]).prod(1))
