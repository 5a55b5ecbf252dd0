"""The ``countpipe`` command. Each command imports what it needs when it runs, so that counting starts at once."""

import os
import signal
import sys

import typer

from countpipe.cli import count, datasets, housekeeping, models, run
from countpipe.cli.app import app as open_app
from countpipe.cli.failures import plain_message
from countpipe.cli.stopping import repeat_if_swallowed

app = typer.Typer(
    help="Give it a photo and an object's name, and it says how many there are.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(count.count)
app.command("app")(open_app)
for command in (run.run, datasets.table, datasets.shapes, run.ui):
    app.command()(command)
app.add_typer(models.app, name="models")
app.add_typer(housekeeping.datasets_app, name="datasets")


def main() -> None:
    sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    was_terminated = False

    def stop_as_for_ctrl_c(*_: object) -> None:
        nonlocal was_terminated
        was_terminated = True
        raise KeyboardInterrupt

    signal.signal(signal.SIGTERM, stop_as_for_ctrl_c)
    sys.unraisablehook = repeat_if_swallowed
    try:
        app(prog_name="countpipe")
    except BrokenPipeError:
        _discard_stdout()  # As after `| head`, which is no error.
    except BaseException as error:
        if was_terminated:
            print("countpipe: stopped by SIGTERM. What was finished is kept", file=sys.stderr)
            sys.exit(128 + signal.SIGTERM)
        if not isinstance(error, Exception) or not (message := plain_message(error)):
            raise
        try:
            sys.stdout.flush()
        except OSError:
            _discard_stdout()
        sys.exit(f"countpipe: {message}")


def _discard_stdout() -> None:
    """Python would otherwise try to write the rest as it exits, and print why it could not."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
