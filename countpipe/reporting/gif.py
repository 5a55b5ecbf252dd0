"""The paper's counting GIF."""

from __future__ import annotations

import io
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image, ImageColor, ImageDraw, ImageFont

from countpipe.counting.drawing import INKS
from countpipe.data.dataset import Dataset
from countpipe.data.photos import Photo
from countpipe.data.readers.coco_masks import read_masks

GIF_SIDE, MOST_FRAMES, MOST_INSTANCES = 480, 8, 40


def counting_gif(dataset: Dataset) -> bytes | None:
    """One frame for each kind of object in a varied photo, its instances lit and numbered. None without boxes."""
    instances = dataset.instances.dropna()
    kinds = instances[~instances["crowd"]].groupby("image")["object"].agg(["nunique", "size"])
    points = instances.query("x0 == x1 and y0 == y1")
    kinds = kinds[(kinds["size"] <= MOST_INSTANCES) & ~kinds.index.isin(points["image"])]
    if kinds.empty:
        return None
    liveliness = kinds["nunique"].clip(upper=5) * 100 - (kinds["size"] - 12).abs()
    row = next(dataset.photos[dataset.photos["image"] == liveliness.idxmax()].itertuples())
    photo = Photo(row.path)
    size = tuple(max(1, round(side * GIF_SIDE / max(photo.size))) for side in photo.size)
    picture = photo.resized((size[0], size[1]))
    objects, boxes, crowd = dataset.instances_of(row.image)
    masks = _masks(row, boxes, picture.size)
    counted = ~crowd & np.isfinite(boxes).all(1)
    frames = [
        _frame(picture, name, [masks[index] for index in np.flatnonzero((objects == name) & counted)])
        for name in list(dict.fromkeys(objects[counted]))[:MOST_FRAMES]
    ]
    frames[0].save(file := io.BytesIO(), "GIF", save_all=True, append_images=frames[1:], duration=1400, loop=0)
    return file.getvalue()


def _masks(row: Any, boxes: np.ndarray, size: tuple[int, int]) -> list[Image.Image]:
    outlines = read_masks(Path(row.mask_file), row.mask_id, row.width, row.height) if pd.notna(row.mask_file) else []
    if len(outlines) != len(boxes):
        outlines = [None] * len(boxes)
    masks = []
    for outline, box in zip(outlines, np.nan_to_num(boxes) * (size * 2), strict=True):
        if outline is None:
            mask = Image.new("1", size)
            ImageDraw.Draw(mask).rectangle(np.sort(box.reshape(2, 2), axis=0).ravel().tolist(), 1)
        else:
            mask = Image.fromarray(outline).resize(size)
        masks.append(mask.convert("L"))
    return masks


def _frame(picture: Image.Image, name: str, masks: list[Image.Image]) -> Image.Image:
    frame, font = picture.point(lambda level: level // 3), ImageFont.load_default(20)
    for number, mask in enumerate(masks):
        ink = Image.new("RGB", picture.size, ImageColor.getrgb(INKS[number % len(INKS)]))
        frame.paste(Image.blend(picture, ink, 0.35), mask=mask)
    canvas = ImageDraw.Draw(frame)
    for number, box in enumerate((mask.getbbox() or (0, 0, 0, 0) for mask in masks), start=1):
        centre = ((box[0] + box[2]) / 2, (box[1] + box[3]) / 2)
        canvas.text(centre, str(number), "white", font, "mm", stroke_width=2, stroke_fill="black")
    canvas.text((8, 6), f"{name}: {len(masks)}", "white", font, stroke_width=2, stroke_fill="black")
    return frame
