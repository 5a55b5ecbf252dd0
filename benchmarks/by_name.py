"""Counting by name: is it ever sure and wrong, and how does it do on crowds and on pictures of nothing?"""

import math
from pathlib import Path

import numpy as np
import pandas as pd
import typer
from PIL import Image, ImageDraw

import countpipe
from benchmarks.accuracy import evaluation_sets, figures, ours
from countpipe.evaluation.metrics import relative_scores
from countpipe.generating.surfaces import empty_picture
from countpipe.reporting.tables import Table

DISCS = {500: 3000, 3000: 6000, 10_000: 8000}
"""How many, and the picture's side in pixels."""
EMPTY_PICTURES = 50
ABSENT = "eggs screws vehicles seeds coins stones cells birds people pills cars apples bottles sheep nails boats dots bees trees boxes"  # noqa: E501


def scattered_discs(count, side):
    random, cells = np.random.default_rng(count), math.ceil(1.25 * math.sqrt(count))
    canvas = ImageDraw.Draw(picture := Image.new("RGB", (side, side), "white"))
    for place in random.permutation(cells**2)[:count]:
        centre = (np.array(divmod(place, cells)) + random.uniform(0.35, 0.65, 2)) * side / cells
        canvas.circle(centre.tolist(), side / cells / 4, "red")
    return picture


def field_rows(data):
    rows = pd.read_csv(data / "field/truth.csv").query("image.str.startswith('test/')")
    paths = [str(data / "field" / name / image) for name, image in zip(rows["set"], rows["image"], strict=True)]
    return rows.assign(image=paths, weight=1.0)


def sure_and_wrong(rows):
    return float((~rows["needs_review"] & ~rows["count"].between(rows["low"], rows["high"])).mean())


def on_field_sets(counter, rows):
    rows = ours(counter, rows)
    for name, of_set in [("Field sets", rows), *rows.groupby("set")]:
        label = f"{name}, {len(of_set)} photos"
        yield label, "not marked, yet the truth is outside the range", sure_and_wrong(of_set)
        yield label, "marked for review", float(of_set["needs_review"].mean())
        yield label, "median relative error", relative_scores(of_set)["median_relative_error"]


def on_public_sets(counter, sets):
    for name, rows in sets.items():
        rows = ours(counter, rows)
        label, present = f"{name}, {rows['image'].nunique()} photos", rows[rows["count"] > 0]
        for figure, value in figures(name, rows).items():
            if figure in ("accuracy", "mae", "mrmse", "median_relative_error"):
                yield label, figure.replace("_", " "), value
        yield label, "marked for review, of present pairs", float(present["needs_review"].mean())
        yield label, "not marked, yet the truth is outside the range", sure_and_wrong(present)


def on_generated_pictures(counter):
    for count, side in DISCS.items():
        result = counter.count(scattered_discs(count, side), "circles")
        yield f"{count} discs, {side} px", 'count of "circles"', result.count
    # Other seeds than in training, but the same generator, so real surfaces are harder than this.
    pictures = [empty_picture(np.random.default_rng([seed, 1])) for seed in range(EMPTY_PICTURES)]
    counts = counter.count_batch(pictures, ABSENT.split())["count"]
    yield f"{EMPTY_PICTURES} empty pictures, {len(ABSENT.split())} names", "answers above 0", float((counts > 0).mean())


def main(data: Path, model: str | None = None, fast: bool = False):
    counter, data = countpipe.load(model, fast=fast), data.resolve()
    lines = [
        *on_field_sets(counter, field_rows(data)),
        *on_public_sets(counter, evaluation_sets(data)),
        *on_generated_pictures(counter),
    ]
    print(Table(["Set", "Figure", "countpipe"], list(map(list, lines))).markdown())


if __name__ == "__main__":
    typer.run(main)
