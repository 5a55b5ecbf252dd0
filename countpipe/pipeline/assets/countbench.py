"""CountBench: objects that no model here was trained on."""

import json
import os
from collections.abc import Callable
from functools import partial, wraps
from pathlib import Path
from typing import Any

import dagster as dg

from countpipe.counting.bundle import read_manifest
from countpipe.counting.loading import load_counter
from countpipe.data.countbench.records import as_dataset, download_countbench, read_records
from countpipe.data.dataset import table_digest
from countpipe.data.splits import TEST
from countpipe.evaluation.baselines import ZeroShotClip
from countpipe.evaluation.scoring import predictions
from countpipe.files import file_digest
from countpipe.home import Home
from countpipe.kinds.mlp import MLP
from countpipe.pipeline.assets.reports import photo_models
from countpipe.pipeline.code_versions import READING
from countpipe.pipeline.declaring import COUNTBENCH_GROUP, Make, dataset_asset, is_launched_alone
from countpipe.pipeline.locks import held
from countpipe.pipeline.settings import Settings
from countpipe.pipeline.workspace import Shown, Workspace, materialized, preview
from countpipe.reporting import tables
from countpipe.reporting.page import METRICS, REPORT

ASKED_FOR = {"countpipe/countbench": "true"}
"""The tag of a run that may fetch CountBench's photos and spend OpenAI credit."""


def _unless_asked_for(settings: Settings) -> str | None:
    if ASKED_FOR.items() <= dg.AssetExecutionContext.get().run.tags.items() or is_launched_alone(COUNTBENCH_GROUP):
        return None
    return "CountBench fetches 540 links and may call OpenAI, so it waits for the job retrain_with_countbench"


_countbench_asset = partial(dataset_asset, group=COUNTBENCH_GROUP, skip_reason=_unless_asked_for)


def _shared_asset(doing: str, **options: Any) -> Callable[[Make], dg.AssetsDefinition]:
    """CountBench is the same for every dataset, so their runs take turns at it."""

    def declare(make: Make) -> dg.AssetsDefinition:
        @wraps(make)
        def locked(settings: Settings) -> dg.MaterializeResult:
            with held(Home(), "countbench", "CountBench", f"a run of {settings.dataset_name}"):
                return make(settings)

        return _countbench_asset(doing, code=READING, uses_models=False, is_shared=True, **options)(locked)

    return declare


def countbench_workspace() -> Workspace:
    return Workspace(Home().countbench)


@_shared_asset("Fetching CountBench", kinds={"python"})
def countbench_download(settings: Settings) -> dg.MaterializeResult:
    """One row is a CountBench record, with its photo if the link still leads to one."""
    workspace, options = countbench_workspace(), settings.countbench
    local = options.folder or os.environ.get("COUNTPIPE_COUNTBENCH")
    folder = Path(local).expanduser() if local else Home().downloads / "countbench"
    if not local:
        download_countbench(folder, options.records_url, options.questions_url)
    records = read_records(folder)
    contents = [file_digest(Path(path)) for path in records["path"].dropna()]

    def work() -> Shown:
        workspace.write("countbench_download", records)
        return {
            "dagster/row_count": len(records),
            "with a photo": len(contents),
            "preview": preview(records[["row", "caption", "count"]]),
        }

    inputs = [table_digest(records), table_digest(records["path"].dropna().to_frame().assign(content=contents))]
    return workspace.step("countbench_download", inputs, [workspace.table_file("countbench_download")], work, READING)


@_shared_asset("Finding the object of each caption", deps=["countbench_download"], kinds={"openai", "parquet"})
def countbench_summaries(settings: Settings) -> dg.MaterializeResult:
    """One row is a caption and the object that it counts, by an OpenAI model or, with no key, from CountBenchQA."""
    from countpipe.data.countbench.summaries import OpenAISettings, summarize

    workspace = countbench_workspace()
    source, options = workspace.key("countbench_download"), OpenAISettings(**settings.openai.model_dump())
    table = summarize(workspace.read("countbench_download"), options, workspace.folder / "replies")
    workspace.write("countbench_summaries", table)
    paid = table[~table["cached"]]
    shown = {
        "dagster/row_count": len(table),
        "source": table["source"].iloc[0],
        "from the cache": len(table) - len(paid),
        **{f"{kind} tokens used": int(paid[f"{kind}_tokens"].sum()) for kind in ("prompt", "completion")},
        **{f"rows {status}": int(count) for status, count in table["status"].value_counts().items()},
        "preview": preview(table[["caption", "object", "status"]]),
    }
    return materialized([source, table_digest(table[["object", "source"]])], shown)


@_countbench_asset("Scoring on CountBench", deps=["countbench_summaries", "champion"], kinds={"html", "mlflow"})
def countbench_report(settings: Settings) -> dg.MaterializeResult:
    """The paper's second table, for zero-shot CLIP and each trained model. It is logged on each model's version."""
    from countpipe.reporting.countbench_report import COUNTS, write_countbench_report
    from countpipe.tracking.recording import Recorder

    workspace, trained, shared = Workspace.named(settings.dataset_name), photo_models(settings), countbench_workspace()
    models = {kind.name: trained[kind.name] for kind in settings.photo_kinds if kind.counts_any_name}
    folder, summaries = workspace.folder / "countbench_report", shared.read("countbench_summaries")

    def work() -> Shown:
        dataset = as_dataset(shared.read("countbench_download").merge(summaries[["row", "object"]], on="row"))
        counters = {"zero-shot CLIP": ZeroShotClip(settings.encoder(MLP), COUNTS)}
        answers = {
            label: predictions(counter, dataset, dataset.known_pairs(TEST), Home().embeddings)
            for label, counter in (
                counters | {kind: load_counter(model.folder) for kind, model in models.items()}
            ).items()
        }
        trained_on = {kind: read_manifest(model.folder).objects for kind, model in models.items()}
        metrics = write_countbench_report(folder, settings.dataset_name, summaries, answers, trained_on)
        return {
            "report": folder / REPORT,
            "n": metrics["n"],
            "source": metrics["source"],
            "each count": tables.by_count(metrics["counters"]),
            **({"agreement with CountBenchQA": metrics["agreement"]["share"]} if "agreement" in metrics else {}),
        }

    keys = {kind: model.key for kind, model in models.items()}
    inputs = [
        keys,
        shared.key("countbench_download"),
        table_digest(summaries[["object", "source"]]),
        settings.encoder(MLP).key,
    ]
    result = workspace.step("countbench_report", inputs, [folder / REPORT, folder / METRICS], work)

    registry, metrics = Recorder(), json.loads((folder / METRICS).read_bytes())
    for kind, model in models.items():
        version = registry.resolve_key(model.registered_name, model.key)
        totals = {f"countbench_{name}": value for name, value in metrics["counters"][kind]["total"].items()}
        logged = run.data.metrics if (run := registry.run_of(version)) else {}
        if not totals.items() <= logged.items() or not result.metadata["reused"]:
            registry.attach(version.run_id, totals, folder, "countbench", countbench_source=metrics["source"])
    return result
