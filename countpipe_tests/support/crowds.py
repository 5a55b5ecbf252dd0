"""Crowded pictures in which every thing's place is known."""

import numpy as np
from PIL import Image, ImageDraw

from countpipe.evaluation.point_matching import matched
from countpipe_tests.support.pictures import encoded, write_files


def crowd(seed, columns, rows, cell=40, second_share=0.0, empty_share=0.2):
    """Red discs on a jittered grid, with blue bars among them. Returns the picture and the boxes of each."""
    random = np.random.default_rng(seed)
    picture = Image.new("RGB", (columns * cell, rows * cell), (226, 222, 208))
    canvas, boxes = ImageDraw.Draw(picture), {"disc": [], "bar": []}
    for corner in np.indices((columns, rows)).reshape(2, -1).T:
        if random.random() < empty_share:
            continue
        centre, name = (
            (corner + random.uniform(0.4, 0.6, 2)) * cell,
            "bar" if random.random() < second_share else "disc",
        )
        half = cell * random.uniform(0.28, 0.33) * np.array([1.1, 0.7] if name == "bar" else [1, 1])
        boxes[name].append(box := (*(centre - half).tolist(), *(centre + half).tolist()))
        canvas.rectangle(box, (40, 70, 190)) if name == "bar" else canvas.ellipse(box, (190, 50, 40))
    return picture, boxes


def centres(boxes):
    return np.reshape(boxes, (-1, 2, 2)).mean(1)


def right_points(result, boxes):
    """How many of a result's points are each on a thing of their own."""
    reach = np.diff(np.reshape(boxes, (-1, 2, 2)), axis=1).min(-1)[:, 0] / 2
    return matched(np.reshape(result.points, (-1, 2)), centres(boxes), reach).sum()


def write_points(folder, crowds):
    """A dataset of pictures and a CSV of points. A picture with nothing in it has one row with no place."""
    lines, files = ["image,object,x,y"], {}
    for number, (picture, boxes) in enumerate(crowds):
        files[name := f"{number}.png"] = encoded(picture)
        rows = [f"{name},{kind},{x:.1f},{y:.1f}" for kind in boxes for x, y in centres(boxes[kind])]
        lines += rows or [f"{name},disc,,"]
    return write_files(folder, files | {"points.csv": "\n".join(lines)})
