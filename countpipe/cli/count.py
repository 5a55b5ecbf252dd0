"""``countpipe count``."""

import sys
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import countpipe
from countpipe.cli.output import Format, record_printer
from countpipe.data.terminal_text import printable
from countpipe.errors import CountpipeError

if TYPE_CHECKING:
    from countpipe.results.job import Job, Model

WHAT, RESULTS = "What to count", "Results"


def count(
    paths: Annotated[list[Path], typer.Argument(help="Photos, or folders to search.", readable=False)],
    objects: Annotated[
        list[str] | None,
        typer.Option(
            "--object", "-o", help="A name. Repeat it for more. With --example, only a label.", rich_help_panel=WHAT
        ),
    ] = None,
    examples: Annotated[
        list[str] | None,
        typer.Option(
            "--example",
            metavar="L,T,R,B",
            help="A box around one of the things, in pixels. Repeat it: three is a good number.",
            rich_help_panel=WHAT,
        ),
    ] = None,
    examples_from: Annotated[
        Path | None,
        typer.Option(
            metavar="PHOTO", help="The photo that the boxes are in; the first by default.", rich_help_panel=WHAT
        ),
    ] = None,
    region: Annotated[
        str | None,
        typer.Option(
            metavar="L,T,R,B", help="Count only inside this box, or a polygon x,y,x,y,x,y...", rich_help_panel=WHAT
        ),
    ] = None,
    models: Annotated[
        list[str] | None,
        typer.Option(
            "--model", help="A model's folder or models:/NAME@champion; the shipped counter by default. Repeats."
        ),
    ] = None,
    fast: Annotated[bool, typer.Option("--fast", help="Look at a smaller picture: quicker, less exact.")] = False,
    printed_as: Annotated[
        Format | None, typer.Option("--format", help="How to print; a table by default.", rich_help_panel=RESULTS)
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Write rows to this .csv or .jsonl file. Run again, it counts only the photos that are not in it.",
            rich_help_panel=RESULTS,
        ),
    ] = None,
    totals: Annotated[
        bool, typer.Option("--totals", help="Print a sum for each folder and object.", rich_help_panel=RESULTS)
    ] = False,
    draw: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Save each photo here, with what was counted.", rich_help_panel=RESULTS),
    ] = None,
    save_labels: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="Save the photos and a COCO file, to correct and train on.", rich_help_panel=RESULTS
        ),
    ] = None,
) -> None:
    """Count objects in photos, by name or by example. The exit status is 1 if any photo could not be counted."""
    from countpipe.counting.query import Examples
    from countpipe.results.job import Job, photos_to_count

    if examples_from and not examples:
        raise CountpipeError("--examples-from says where the boxes are: give each box with --example L,T,R,B")
    loaded = [_loaded(name, fast) for name in dict.fromkeys(models or ["shipped"])]
    if not (objects or examples or all(model.counter.only_object for model in loaded)):
        raise CountpipeError("say what to count: name it with --object, or box a few with --example L,T,R,B")
    photos = photos_to_count(paths, draw, save_labels)
    boxed = Examples(examples_from or photos[0], examples) if examples else None
    job = Job(photos, loaded, objects, region, boxed)
    with ExitStack() as stack:
        job.save_to(stack, output=output, drawings=draw, labels=save_labels)
        _run(job, printed_as, totals, output)
    if job.errors:
        first = printable(next(iter(job.errors.values())))
        sys.exit(f"countpipe: {len(job.errors)} of {len(photos)} could not be counted; the first: {first}")


def _loaded(name: str, fast: bool) -> "Model":
    from countpipe.results.job import Model

    folder = Path(countpipe.model_folder(name))
    return Model(name, folder, countpipe.load(folder, fast=fast))


def _run(job: "Job", printed_as: Format | None, wants_totals: bool, output: Path | None) -> None:
    """Print the totals, or else the rows, unless they go to a file and no format was asked for."""
    from countpipe.results.rows import row_columns
    from countpipe.results.totals import total_columns, totals

    several_models, prints_rows = len(job.models) > 1, not wants_totals and (printed_as or not output)
    if prints_rows:
        with record_printer(printed_as, row_columns(several_models), job.names()) as print_record:
            for record in job.count():
                print_record(record)
    else:
        sums = totals(job.all_records())
    if wants_totals:
        with record_printer(printed_as, total_columns(several_models), sums) as print_record:
            for record in sums:
                print_record(record)
    if output:
        earlier = f" and found {job.already_counted} there already" * bool(job.already_counted)
        unsure = f" Marked for review: {len(job.unsure)}." * bool(job.unsure)
        summary = f"Counted {len(job.counted)} of {len(job.photos)} photos into {printable(str(output))}{earlier}."
        print(summary + unsure, file=sys.stderr if prints_rows or wants_totals else sys.stdout)
