"""The point counter on real jobs: by example, and after learning. ``python -m benchmarks.field DATA``."""

import os
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import numpy as np
import pandas as pd
import typer
from scipy.spatial import KDTree

import countpipe
from benchmarks.field_sets import JOBS, field_photos, fsc_photos
from benchmarks.measuring import COUNTPIPE, measure, python
from countpipe.counting.drawing import save_drawing
from countpipe.evaluation.point_matching import matched
from countpipe.progress import in_threads

# Timed after a first photo, so that loading the model is left out. It also runs on release 0.2.0.
_TIMED = """
import sys, time, countpipe
model, fast, name, *photos = sys.argv[1:]
counter = countpipe.load(model, fast=fast == "True")
counter.count(photos[0], name)
started = time.perf_counter()
counter.count_batch(photos, [name])
print(time.perf_counter() - started)
"""


def _right_points(photo, result):
    """A point is right within half a label's size or, for a labelled point, half the photo's usual spacing."""
    centres, sides = (photo.boxes[:, :2] + photo.boxes[:, 2:]) / 2, photo.boxes[:, 2:] - photo.boxes[:, :2]
    reach = np.sqrt(sides.prod(1)) / 2
    if len(centres) > 1 and not reach.any():
        reach = np.median(KDTree(centres).query(centres, [2])[0]) / 2
    return matched(np.reshape(result.points, (-1, 2)), centres, reach).sum()


def scores(photos, results):
    truth, count, low, high, marked = np.array(
        [
            (photo.count, one.count, one.low, one.high, one.needs_review)
            for photo, one in zip(photos, results, strict=True)
        ]
    ).T
    errors, holds = np.abs(count - truth), (low <= truth) & (truth <= high)
    right = np.nan if photos[0].boxes is None else sum(map(_right_points, photos, results))
    return {
        "photos": len(photos),
        "error": errors.sum() / truth.sum(),
        "median": np.median(errors / truth.clip(1)),
        "MAE": errors.mean(),
        "precision": right / max(1, count.sum()),
        "recall": right / truth.sum(),
        "range holds": holds.mean(),
        "width/MAE": (high - low).mean() / max(errors.mean(), 1e-9),
        "marked": marked.mean(),
        "sure and wrong": (~holds & (marked == 0)).mean(),
    }


def counted(photos, count, draw):
    results = list(in_threads(count, photos))
    if draw:
        draw.mkdir(parents=True, exist_ok=True)
        for photo, result in zip(photos, results, strict=True):
            save_drawing(draw, photo.path, {f"truth {photo.count}, counted": result})
    return scores(photos, results)


def show(title, rows):
    table = pd.DataFrame(rows).T
    if jobs := [name for name in JOBS if name in rows]:
        table.loc[f"mean of {len(jobs)}"] = table.loc[jobs].mean()
    print(f"\n{title}\n{table.to_string(float_format='{:.3f}'.format, na_rep='')}", flush=True)


def by_example(data, draw):
    sets = {name: field_photos(data, name, "test") for name in (*JOBS, "assorted")} | {"FSC-147": fsc_photos(data)}
    for fast in (False, True):
        counter = countpipe.load(fast=fast)
        rows = {
            name: counted(
                [photo for photo in photos if photo.examples],
                lambda photo: counter.count(photo.path, examples=photo.examples),  # noqa: B023
                None if fast else draw and draw / "examples" / name,
            )
            for name, photos in sets.items()
        }
        show(f"Three examples{', --fast' * fast}", rows)


def _some_photos(data, name, how_many, folder):
    """A dataset of a few of a job's train photos, spread evenly over those that hold something."""
    photos = [photo for photo in field_photos(data, name, "train") if photo.count]
    chosen = [photos[index * len(photos) // (2 * how_many)] for index in range(1, 2 * how_many, 2)]
    rows = [(photo.path.name, photo.object, *box) for photo in chosen for box in photo.boxes]
    table = pd.DataFrame(rows, columns=["image", "object", "xmin", "ymin", "xmax", "ymax"])
    if (table["xmin"] == table["xmax"]).all():
        table = table.iloc[:, :4].rename(columns={"xmin": "x", "ymin": "y"})
    folder.mkdir(parents=True)
    table.to_csv(folder / "labels.csv", index=False)
    for photo in chosen:
        shutil.copy(photo.path, folder)
    return folder


def learning(data, jobs, how_many, home, draw):
    """With ``how_many`` 0, each set is run as it is, so the time includes the report on its test photos."""
    rows = {False: {}, True: {}}
    for name in jobs:
        label = f"{name}-{how_many}" if how_many else name
        with TemporaryDirectory() as scratch:
            folder = _some_photos(data, name, how_many, Path(scratch, label)) if how_many else data / "field" / name
            run = measure(COUNTPIPE, "run", "--dataset", folder, COUNTPIPE_HOME=home)
        for fast in (False,) if how_many else (False, True):
            counter = countpipe.load(f"models:/{label}@champion", fast=fast)
            rows[fast][name] = counted(
                field_photos(data, name, "test"),
                lambda photo: counter.count(photo.path, photo.object),  # noqa: B023
                None if fast else draw and draw / "learned" / label,
            )
        rows[False][name] |= {"run (s)": run.seconds, "run (MB)": run.megabytes}
    for fast in filter(rows.get, rows):
        show(f"Learned from {how_many or 'all the train'} photos{', --fast' * fast}", rows[fast])


def speed(data, jobs, released):
    sets = {name: field_photos(data, name, "test") for name in jobs}

    def seconds(name, model, fast=False, **environment):
        paths = [photo.path for photo in sets[name]]
        return float(python(_TIMED, model, fast, sets[name][0].object, *paths, PYTHONSAFEPATH=1, **environment).output)

    times = {}
    for name in jobs:
        folder = countpipe.model_folder(f"models:/{name}@champion")
        times[name] = {"learned": seconds(name, folder), "learned, --fast": seconds(name, folder, fast=True)}
        if released:
            times[name]["0.2.0 by name"] = seconds(name, "shipped", PYTHONPATH=released)
    table = pd.DataFrame(times)
    table["photos a second"] = sum(map(len, sets.values())) / table.sum(axis=1)
    if released:
        table["times 0.2.0"] = table["photos a second"] / table.loc["0.2.0 by name", "photos a second"]
    print(f"\nSeconds for each set's test photos\n{table.to_string(float_format='{:.2f}'.format)}")


def main(
    data: Path,
    parts: Annotated[str, typer.Option(help="Numbers are of training photos.")] = "examples,all,speed,1,5",
    jobs: str = ",".join(JOBS),
    released: Annotated[Path | None, typer.Option(help="A checkout of 0.2.0, to time beside this one.")] = None,
    home: Annotated[Path | None, typer.Option(help="Keep the trained models here.")] = None,
    draw: Annotated[Path | None, typer.Option(help="Save every counted photo here.")] = None,
):
    with TemporaryDirectory() as scratch:
        os.environ["COUNTPIPE_HOME"] = str(home := (home or Path(scratch)).resolve())
        for part in parts.split(","):
            if part == "examples":
                by_example(data.resolve(), draw)
            elif part == "speed":
                speed(data.resolve(), jobs.split(","), released)
            else:
                learning(data.resolve(), jobs.split(","), 0 if part == "all" else int(part), home, draw)


if __name__ == "__main__":
    typer.run(main)
