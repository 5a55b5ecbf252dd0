"""``countpipe table`` and ``countpipe shapes``."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from countpipe.errors import listed
from countpipe.generating.shapes import ShapeSettings as Defaults

Encoding = Annotated[str | None, typer.Option(help="Of text, CSV, YAML and XML label files, if not UTF-8.")]
Background = Annotated[
    bool | None,
    typer.Option("--unlabelled-as-background", help="A photo with no labels holds nothing, as in YOLO's convention."),
]
Classes = Annotated[
    list[str] | None,
    typer.Option("--class", metavar="OLD=NEW", help="Rename or merge a class, or drop it with OLD=. It repeats."),
]


def table(
    dataset: Annotated[str, typer.Argument(help="A folder, a zip, one label file, shapes or coco.")],
    encoding: Encoding = None,
    unlabelled_as_background: Background = None,
    classes: Classes = None,
) -> None:
    """Print a dataset as it was read: CSV of image, object and count, and on stderr what was left out."""
    from tempfile import TemporaryDirectory

    from countpipe.data.labels import count_table
    from countpipe.data.readers import read_labels
    from countpipe.data.readers.options import DEFAULT_ENCODING, ReadOptions, class_changes
    from countpipe.data.spreadsheets import write_csv
    from countpipe.data.summary import summary

    path = Path(dataset)
    if dataset in ("shapes", "coco"):
        from countpipe.pipeline.sources import built_in_dataset

        path = built_in_dataset(dataset)
    options = ReadOptions(encoding or DEFAULT_ENCODING, bool(unlabelled_as_background), class_changes(classes or []))
    with TemporaryDirectory(prefix="countpipe-") as scratch:
        labels = read_labels(path, options, Path(scratch))
    counts, columns = count_table(labels), ["image", "object", "count"]
    write_csv(sys.stdout, columns, zip(*(counts[column].tolist() for column in columns), strict=True))
    sys.stdout.flush()
    print(summary(labels, counts=counts), file=sys.stderr)
    if labels.missing:
        print(f"countpipe: some labels name photos that are missing:{listed(labels.missing)}", file=sys.stderr)


def shapes(
    folder: Annotated[Path, typer.Argument(help="A new or empty folder.")],
    name: Annotated[str | None, typer.Option(help="Write to a subfolder of this name.")] = None,
    max_shapes: Annotated[int, typer.Option(help="The most shapes in a picture.")] = Defaults.max_shapes,
    colour_questions: Annotated[bool, typer.Option(help='Ask "red".')] = Defaults.colour_questions,
    shape_questions: Annotated[
        bool, typer.Option(help='Ask "triangle"; with both, "red circle" and "any" too.')
    ] = True,
    train_images: int = Defaults.train_images,
    test_images: int = Defaults.test_images,
    image_size: int = Defaults.image_size,
    min_shape_size: int = Defaults.min_shape_size,
    overlap: bool = Defaults.overlap,
    balance_factor: Annotated[float | None, typer.Option(help="The most that one answer outnumbers another.")] = None,
    boxes: bool = Defaults.boxes,
    noisy_boxes: Annotated[bool, typer.Option(help="Move some box edges, as a detector would.")] = Defaults.noisy_boxes,
    duplicate_boxes: Annotated[float, typer.Option(help="The chance of a second box.")] = Defaults.duplicate_boxes,
    seed: int = Defaults.seed,
) -> None:
    """Generate a shapes dataset in the folder format of "Easy VQA Counting"."""
    options = {key: value for key, value in locals().items() if key not in ("folder", "name")}
    from countpipe.generating.shape_files import write_easy_vqa

    write_easy_vqa(target := folder / (name or ""), Defaults(**options))
    print(f"Wrote {train_images} train and {test_images} test pictures to {target}")
