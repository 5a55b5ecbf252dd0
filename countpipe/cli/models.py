"""``countpipe models``."""

import shutil
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

import countpipe
from countpipe.cli.output import print_table
from countpipe.errors import CountpipeError
from countpipe.files import atomically

app = typer.Typer(help="List, promote and export registered models.", no_args_is_help=True)


@app.command("list")
def list_versions(name: Annotated[str | None, typer.Argument(help="One model; all by default.")] = None) -> None:
    """Show each version with its test scores and what became of it."""
    from countpipe.tracking.registry import DECISION, Registry

    registry, rows = Registry(), []
    for version in registry.versions(name):
        metrics = registry.run_of(version).data.metrics if version.run_id else {}
        aliases = [alias for alias, number in registry.aliases(version.name).items() if number == str(version.version)]
        scores = [f"{metrics[key]:.3f}" if key in metrics else "" for key in ("test_accuracy", "test_mae")]
        created = f"{datetime.fromtimestamp(version.creation_timestamp / 1000):%Y-%m-%d %H:%M}"
        rows.append(
            [version.name, version.version, " ".join(aliases), created, *scores, version.tags.get(DECISION, "")]
        )
    if rows:
        print_table(["model", "version", "alias", "created", "accuracy", "MAE", "when it was trained"], rows)
    else:
        print(
            f"No version of {name} is registered." if name else "No model is registered: `countpipe run` trains some."
        )


@app.command()
def promote(
    name: Annotated[str, typer.Argument(help="A registered model, such as coco-instance.")],
    version: Annotated[int, typer.Argument(help="Newer, or older to roll back.")],
) -> None:
    """Make a version the champion."""
    from countpipe.tracking.registry import Registry

    registry = Registry()
    chosen = registry.resolve(f"{name}/{version}")
    countpipe.load(registry.folder_of(chosen))  # A version that cannot be loaded must not become the champion.
    registry.promote(chosen)
    print(f"The champion of {chosen.name} is now version {version}")


@app.command()
def export(
    model: Annotated[str, typer.Argument(help="NAME, NAME/VERSION, NAME@alias or shipped.")],
    folder: Annotated[Path, typer.Argument(help="A new or empty folder.")],
) -> None:
    """Write a model as a plain folder, which loads anywhere with --model FOLDER."""
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise CountpipeError(f"{folder} is not empty: choose a new folder")
    source = countpipe.model_folder(model if model == "shipped" else f"models:/{model.removeprefix('models:/')}")
    with atomically(folder.resolve()) as draft:
        shutil.copytree(source, draft)
    print(f"Wrote {folder}")
