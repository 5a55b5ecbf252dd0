"""Writing generated shapes: in Easy VQA's folder format, or in COCO's for the main lineage."""

from __future__ import annotations

import json
from pathlib import Path
from random import Random

from countpipe.data.names import number_word
from countpipe.errors import CountpipeError
from countpipe.generating.shapes import (
    INKS,
    KINDS,
    Shape,
    ShapeSettings,
    balanced_questions,
    detected_boxes,
    painted,
    pictures,
)
from countpipe.progress import progress


def _write_pictures(folder: Path, settings: ShapeSettings, split: str, prefix: str = "") -> list[list[Shape]]:
    folder.mkdir(parents=True)
    all_shapes = list(pictures(settings, split))
    for number, shapes in progress("Drawing shapes", len(all_shapes), iterable=enumerate(all_shapes), unit="picture"):
        painted(shapes, settings.image_size).save(folder / f"{prefix}{number}.png")
    return all_shapes


def write_easy_vqa(folder: Path, settings: ShapeSettings) -> None:
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise CountpipeError(f"{folder} is not empty: choose a new folder")
    (folder / "questions").mkdir(parents=True)
    words = [number_word(number) for number in range(settings.max_shapes + 1)]
    for split in ("train", "test"):
        all_shapes = _write_pictures(folder / split, settings, split)
        questions = balanced_questions(all_shapes, settings, Random(f"{settings.seed}-{split}-questions"))
        rows = [[question, words[answer], f"{number}.png"] for question, answer, number in questions]
        (folder / "questions" / f"{split}_questions.json").write_text(json.dumps(rows))
        if settings.boxes:
            random, lines = Random(f"{settings.seed}-{split}-boxes"), []
            for number, shapes in enumerate(all_shapes):
                boxes = [(*box, KINDS.index(kind)) for box, kind in detected_boxes(shapes, settings, random)]
                lines.append(f"{number}.png " + "".join(",".join(map(str, box)) + " " for box in boxes))
            (folder / split / "_annotations.txt").write_text("\n".join(lines) + "\n")
            (folder / split / "_classes.txt").write_text("\n".join(KINDS) + "\n")
    # Last, because this file is what marks a folder as a dataset.
    (folder / "answers.txt").write_text("\n".join(words) + "\n")


def write_coco(folder: Path, settings: ShapeSettings) -> None:
    """Each shape is labelled twice, as "circle" and as "red circle", with its box and its outline."""
    names = [*KINDS, *(f"{colour} {kind}" for colour in INKS for kind in KINDS)]
    categories = [{"id": number, "name": name} for number, name in enumerate(names, start=1)]
    (folder / "annotations").mkdir(parents=True)
    for split, part in (("train", "train2017"), ("test", "val2017")):
        images: list[dict] = []
        annotations: list[dict] = []
        for number, shapes in enumerate(_write_pictures(folder / part, settings, split, f"{split}-")):
            size = dict.fromkeys(("width", "height"), settings.image_size)
            images.append({"id": number, "file_name": f"{split}-{number}.png", **size})
            for shape, category in (
                (s, c) for s in shapes for c, name in enumerate(names, start=1) if s.answers_to(name)
            ):
                x0, y0, x1, y1 = shape.box
                annotations.append(
                    {
                        "id": len(annotations) + 1,
                        "image_id": number,
                        "category_id": category,
                        "bbox": [x0, y0, x1 + 1 - x0, y1 + 1 - y0],
                        "segmentation": [[value + 0.5 for point in shape.outline for value in point]],
                        "iscrowd": 0,
                    }
                )
        content = {"images": images, "annotations": annotations, "categories": categories}
        (folder / "annotations" / f"instances_{part}.json").write_text(json.dumps(content))
