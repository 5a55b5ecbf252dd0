"""Pictures and small datasets with known answers."""

import io
import json
import math

import numpy as np
from PIL import Image, ImageDraw


def discs(colours, cell=96, columns=None):
    """One shaded disc for each colour, in a grid on white."""
    columns = columns or math.ceil(math.sqrt(len(colours)))
    picture = Image.new(
        "RGB", (cell * columns + cell // 2, cell * math.ceil(len(colours) / columns) + cell // 2), "white"
    )
    for index, colour in enumerate(colours):
        centre = ((index % columns + 0.75) * cell, (index // columns + 0.75) * cell)
        ImageDraw.Draw(picture).circle(centre, cell * 0.34, colour)
    return picture


def patchwork(seed, size=(64, 48)):
    """A smooth picture that is unlike any of another seed."""
    blocks = np.random.default_rng(seed).integers(0, 256, (3, 4, 3), dtype=np.uint8)
    return Image.fromarray(blocks).resize(size, Image.Resampling.BICUBIC)


def encoded(picture, kind="PNG", **options):
    picture.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def write_files(root, files):
    """Each value is text, bytes, JSON, or a number, which seeds a picture."""
    for name, content in files.items():
        (path := root / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, int):
            content = encoded(patchwork(content))
        elif not isinstance(content, bytes):
            content = (content if isinstance(content, str) else json.dumps(content)).encode()
        path.write_bytes(content)
    return root


def coco_json(images, annotations, categories=("cat", "hot dog")):
    """Annotations are (image id, category id) with optional extra keys; ids start at 1."""
    return {
        "images": [{"id": n, "file_name": name, "width": 64, "height": 48} for n, name in enumerate(images, 1)],
        "categories": [{"id": n, "name": name} for n, name in enumerate(categories, 1)],
        "annotations": [
            {"id": n, "image_id": image, "category_id": category, "bbox": [8, 6, 16, 12], "iscrowd": 0, **dict(*extra)}
            for n, (image, category, *extra) in enumerate(annotations, 1)
        ],
    }


def write_countbench(folder, numbers=(2, 3, 4, 5), missing=(3,)):
    words = {2: "two", 3: "three", 4: "four", 5: "five"}
    things = ["red circles", "balls", "dots", "coins"]
    files = {
        "CountBench.json": [
            {"image_url": "", "text": f"A set of {words[n]} {thing}", "number": n}
            for n, thing in zip(numbers, things, strict=True)
        ],
        "countbench_paired_questions.json": [
            {"question": f"How many {thing} are there in the image?"} for thing in things
        ],
    }
    photos = {
        f"images/{row}.jpg": encoded(discs(["red"] * n), "JPEG") for row, n in enumerate(numbers) if row not in missing
    }
    return write_files(folder, files | photos)
