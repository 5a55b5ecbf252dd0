"""``countpipe run`` and ``countpipe ui``."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from countpipe.cli.datasets import Background, Classes, Encoding
from countpipe.cli.output import print_table, printable
from countpipe.errors import CountpipeError

if TYPE_CHECKING:
    from countpipe.pipeline.launch import Finished


def run(
    dataset: Annotated[str | None, typer.Option(help="shapes (the default), coco, or a path.")] = None,
    name: Annotated[str | None, typer.Option(help="The dataset's name; by default its folder's.")] = None,
    models: Annotated[
        list[str] | None,
        typer.Option(
            "--model", help="A kind of model, such as point. By default, those that suit the labels. Repeats."
        ),
    ] = None,
    start_from: Annotated[str | None, typer.Option(help="shipped, a model's folder, or models:/NAME@champion.")] = None,
    countbench: Annotated[bool, typer.Option("--countbench", help="Also score on CountBench.")] = False,
    encoding: Encoding = None,
    unlabelled_as_background: Background = None,
    classes: Classes = None,
    experiment: Annotated[
        str | None, typer.Option(help="On shapes: baseline, fusions, noise, duplicates, seeds.")
    ] = None,
    fusion: Annotated[str | None, typer.Option(help="How box-count fuses a box with the question.")] = None,
    width: Annotated[int | None, typer.Option(help="The width of that fusion.")] = None,
    config: Annotated[Path | None, typer.Option(help="A YAML file of settings.")] = None,
    changes: Annotated[
        list[str] | None, typer.Option("--set", help="Any setting, as in mlp.loss=mae. Repeats.")
    ] = None,
    progress: Annotated[
        Literal["text", "json"], typer.Option(help="json prints lines for a program to read.")
    ] = "text",
) -> None:
    """Train, report and register, through Dagster. Work whose inputs are unchanged is not done again."""
    from countpipe.data.readers.options import class_changes

    options: dict[str, Any] = {"dataset": dataset, "name": name, "models": models, "start_from": start_from}
    options |= {"encoding": encoding, "unlabelled_as_background": unlabelled_as_background}
    options |= {"classes": class_changes(classes) if classes else None}
    options |= {"lab.experiment": experiment, "lab.fusion": fusion, "lab.width": width}
    if progress == "text":
        _print(_launch(config, options, changes or [], countbench))
        return

    from countpipe.cli.json_progress import json_progress

    with json_progress() as finish:
        finished = _launch(config, options, changes or [], countbench)
        decisions = [dict(zip(("model", "version", "decision"), row, strict=True)) for row in finished.decisions]
        finish({"reports": list(map(str, finished.reports)), "decisions": decisions, "outcome": finished.outcome})


def _launch(config: Path | None, options: dict[str, Any], changes: list[str], countbench: bool) -> "Finished":
    from countpipe.pipeline.launch import launch
    from countpipe.pipeline.settings import Settings, read_settings_file

    values = read_settings_file(config) if config else {}
    for key, value in [*((k, v) for k, v in options.items() if v is not None), *map(_parsed, changes)]:
        *groups, last = key.split(".")
        target = values
        for group in groups:
            if not isinstance(target := target.setdefault(group, {}), dict):
                raise CountpipeError(f"there is no setting {key!r}")
        target[last] = value
    return launch(Settings.checked(values), countbench)


def _print(finished: "Finished") -> None:
    for report, scores in finished.reports.items():
        if scores.rows:
            print_table(scores.header, scores.cells())
        print(f"\nReport: {report}\n")
    for model, version, decision in finished.decisions:
        print(f"{model} version {version} was {decision}")
    if finished.outcome:
        print("", *map(printable, finished.outcome), sep="\n")


def _parsed(change: str) -> tuple[str, Any]:
    """Values stay text, which the settings' own types convert."""
    key, equals, value = change.partition("=")
    if not equals:
        raise CountpipeError(f"--set takes NAME=VALUE, not {change!r}")
    return key.strip(), value.split(",") if key == "models" else None if value == "null" else value


def ui(
    dagster_port: int = 3000,
    mlflow_port: int = 5000,
    retrain: Annotated[bool, typer.Option("--retrain", help="Start with the schedule and the sensor on.")] = False,
) -> None:
    """Start the Dagster and MLflow UIs on loopback, for the current home."""
    from countpipe.home import Home
    from countpipe.pipeline.servers import serve

    with suppress(KeyboardInterrupt):
        serve(Home(), dagster_port, mlflow_port, retrain)
