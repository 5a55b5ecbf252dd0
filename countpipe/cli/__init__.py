"""The ``countpipe`` command. Each command imports what it needs when it runs, so that counting starts at once."""

import os
import sys

import typer

from countpipe.cli import count, datasets, models, run
from countpipe.errors import CountpipeError

app = typer.Typer(
    help="Give it a photo and an object's name, and it says how many there are.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (count.count, run.run, datasets.table, datasets.shapes, run.ui):
    app.command()(command)
app.add_typer(models.app, name="models")


def main() -> None:
    sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="countpipe")
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # As after `| head`, which is no error.
    except (CountpipeError, OSError) as error:
        sys.exit(f"countpipe: {error}")
