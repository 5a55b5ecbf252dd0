"""``countpipe models``."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

import countpipe
from countpipe.cli import housekeeping
from countpipe.cli.output import print_table
from countpipe.errors import CountpipeError

app = typer.Typer(help="List, promote, export and prune registered models.", no_args_is_help=True)
Name = Annotated[str, typer.Argument(help="A registered model: a dataset, such as coco, or a kind of it, coco-mlp.")]


@app.command("list")
def list_versions(name: Annotated[str | None, typer.Argument(help="One model; all by default.")] = None) -> None:
    """Show each version with its test scores and what became of it."""
    from countpipe.tracking.registry import CHAMPION, DECISION, ORIGIN, Registry

    registry, rows = Registry(), []
    for version in registry.named(name) if name else registry.versions():
        metrics = run.data.metrics if (run := registry.run_of(version)) else {}
        aliases = [alias for alias, number in registry.aliases(version.name).items() if number == str(version.version)]
        alias = " ".join(aliases) + " (chosen by hand)" * (CHAMPION in aliases and registry.was_chosen_by_hand(version))
        scores = [f"{metrics[key]:.3f}" if key in metrics else "" for key in ("test_accuracy", "test_mae")]
        created = f"{datetime.fromtimestamp(version.creation_timestamp / 1000):%Y-%m-%d %H:%M}"
        note = f"is {version.tags[ORIGIN]}" if ORIGIN in version.tags else version.tags.get(DECISION, "")
        rows.append([version.name, version.version, alias, created, *scores, note])
    if rows:
        print_table(["model", "version", "alias", "created", "accuracy", "MAE", "note"], rows)
    else:
        print(
            f"No version of {name} is registered." if name else "No model is registered: `countpipe run` trains some."
        )


@app.command()
def promote(
    name: Name,
    version: Annotated[str, typer.Argument(help="Its number. For a dataset, also a kind's version: coco-mlp/2.")],
) -> None:
    """Make a version the champion. The schedule and the sensor will leave it there."""
    from countpipe.tracking.recording import Recorder
    from countpipe.tracking.registry import title

    registry = Recorder()
    chosen = registry.resolve(version if "/" in version else f"{name}/{version}")
    countpipe.load(registry.folder_of(chosen))  # A version that cannot be loaded must not become the champion.
    dataset = registry.dataset_of(chosen)
    if "/" in version and name not in (chosen.name, dataset):
        raise CountpipeError(f"{title(chosen)} was not trained for a dataset {name!r}")
    names = [name if "/" in version else chosen.name]
    # Rolling a kind back must also roll back the dataset's champion, if that is of this kind.
    best = registry.champion(dataset) if dataset and dataset not in names else None
    if best and best.run_id in [one.run_id for one in registry.versions(chosen.name)]:
        names.append(best.name)
    for one in names:
        registry.promote(promoted := registry.register_as(one, chosen), by_hand=True)
        origin = f", which is {title(chosen)}" if one != chosen.name else ""
        print(f"The champion of {one} is now version {promoted.version}{origin}")
        print(f"  It stays until you train a better one yourself, or run: countpipe models release {one}")


@app.command()
def release(name: Name) -> None:
    """Let any run replace a champion that was chosen by hand, once a model beats it."""
    from countpipe.tracking.registry import Registry, title

    registry = Registry()
    registry.promote(champion := registry.resolve(name), by_hand=False)
    print(f"{title(champion)} is the champion until a run finds a better one")


@app.command()
def export(
    model: Annotated[str, typer.Argument(help="NAME, NAME/VERSION, NAME@alias or shipped.")],
    folder: Annotated[Path, typer.Argument(help="A new or empty folder.")],
) -> None:
    """Write a model as a folder that counts on any machine, with no network."""
    from countpipe.counting.export import export_model

    source = countpipe.model_folder(model if model == "shipped" else f"models:/{model.removeprefix('models:/')}")
    export_model(Path(source), folder)
    print(f"Wrote {folder}")


app.command()(housekeeping.prune)
