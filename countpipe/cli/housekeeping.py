"""``countpipe models prune`` and ``countpipe datasets``."""

import sys
from collections.abc import Iterable
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Annotated

import typer

from countpipe.cli.output import print_table

if TYPE_CHECKING:
    from countpipe.pipeline.housekeeping import Removal

datasets_app = typer.Typer(help="List the home's datasets, and remove what was made from one.", no_args_is_help=True)
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Remove without asking.")]


def prune(
    name: Annotated[str | None, typer.Argument(help="One model, or a dataset for all of its; all by default.")] = None,
    keep: Annotated[int, typer.Option(min=0, help="How many of each model's newest versions to keep.")] = 1,
    yes: Yes = False,
) -> None:
    """Remove old versions. A champion, and any other version with an alias, stays."""
    from countpipe.pipeline.housekeeping import pruning

    _remove(pruning(name, keep), yes)


@datasets_app.command("list")
def list_datasets() -> None:
    """Show each dataset, its champion, and the disk that it takes in the home."""
    from countpipe.pipeline.housekeeping import dataset_rows

    if rows := [[*row, _size(size)] for *row, size in dataset_rows()]:
        print_table(["dataset", "source", "photos", "champion", "disk"], rows)
    else:
        print("No dataset has been run in this home: `countpipe run` starts one.")


@datasets_app.command()
def remove(
    name: Annotated[str, typer.Argument(help="As `countpipe datasets list` shows it.")], yes: Yes = False
) -> None:
    """Remove a dataset's tables, features and old versions. Your photos, your labels and its champions stay."""
    from countpipe.pipeline.housekeeping import dataset_removal

    _remove(dataset_removal(name), yes)


def _remove(plan: AbstractContextManager[Iterable["Removal"]], is_confirmed: bool) -> None:
    with plan as planned:
        if not (removals := list(planned)):
            print("There is nothing to remove.")
            return
        print_table(["to remove", "disk"], [[one.what, _size(one.size)] for one in removals])
        total = _size(sum(one.size for one in removals))
        if not (is_confirmed or (sys.stdin.isatty() and typer.confirm(f"Remove these, and free {total}?"))):
            print(f"Nothing was removed. Add --yes to free {total}.")
            return
        for one in removals:
            one.remove()
        print(f"Removed these, and freed {total}.")


def _size(size: int) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.1f} MB"
