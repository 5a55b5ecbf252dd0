"""The real counting jobs in the data folder: their photos, true counts, example boxes and labelled places."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from countpipe.data.labels import CORNERS
from countpipe.data.readers import read_labels

JOBS = ("vehicles", "marrow", "seeds", "pears", "shelves")


class FieldPhoto(NamedTuple):
    path: Path
    object: str
    count: int
    examples: list
    boxes: np.ndarray | None
    """In pixels; a point's has no size. None where only the count is known."""


def _boxes(text):
    """Less any box without area, which a few of the labels are, and which countpipe refuses as an example."""
    boxes = [tuple(map(float, box.split(","))) for box in text.split()]
    return [box for box in boxes if min(box[2] - box[0], box[3] - box[1]) > 1]


def field_photos(data, name, split):
    folder = data / "field" / name
    labels = read_labels(folder)
    image_of = dict(zip(map(Path, labels.photos["path"]), labels.photos["image"], strict=True))
    truth = pd.read_csv(data / "field/truth.csv").fillna({"examples": ""})
    photos = []
    for row in truth[(truth["set"] == name) & truth["image"].str.startswith(split)].itertuples():
        own = labels.instances[labels.instances["image"] == image_of.get(folder / row.image)]
        photos.append(
            FieldPhoto(folder / row.image, row.object, row.count, _boxes(row.examples), own[CORNERS].to_numpy(float))
        )
    return photos


def fsc_photos(data, for_settings=False):
    """Those with example boxes. In alphabetical order, the first class, the third and so on are for settings."""
    counts, examples = pd.read_csv(data / "fsc147/counts.csv"), pd.read_csv(data / "fsc147-examples.csv")
    classes = sorted(set(counts["object"]))[0 if for_settings else 1 :: 2]
    rows = counts[counts["object"].isin(classes)].merge(
        examples[["examples"]].assign(image="images/" + examples["image"])
    )
    return [
        FieldPhoto(data / "fsc147" / row.image, row.object, row.count, _boxes(row.examples), None)
        for row in rows.itertuples()
    ]
