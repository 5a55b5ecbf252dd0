"""Scoring the trained models, and choosing champions."""

import json
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import dagster as dg

from countpipe.errors import CountpipeError
from countpipe.evaluation.metrics import logged_scores
from countpipe.kinds import photo_kinds
from countpipe.pipeline.assets.training import photo_model, training_data
from countpipe.pipeline.choice import starting_point
from countpipe.pipeline.declaring import check, dataset_asset
from countpipe.pipeline.links import mlflow_url
from countpipe.pipeline.settings import Settings
from countpipe.pipeline.trained_models import TrainedModel
from countpipe.pipeline.workspace import Workspace, materialized
from countpipe.reporting.outcome import Outcome
from countpipe.reporting.page import METRICS, REPORT

if TYPE_CHECKING:
    from countpipe.tracking.champions import Election


def photo_models(settings: Settings) -> dict[str, TrainedModel]:
    """The models that were asked for, each trained on today's data."""
    models = {kind.name: photo_model(settings, kind) for kind in settings.photo_kinds}
    if not models:
        raise CountpipeError("this asset needs a model for photos among the settings' models")
    for kind in settings.photo_kinds:
        workspace = models[kind.name].workspace
        if workspace.stamp(f"trained-{kind.name}")["inputs"][0].get("data") != training_data(workspace, kind):
            raise CountpipeError(f"the {kind.name} model was trained on other data: materialize it again")
    return models


def _election(settings: Settings, models: dict[str, TrainedModel]) -> "Election":
    from countpipe.pipeline.registering import election_of

    # The shipped weights of a kind that knows only its dataset's objects can count none of them.
    starts = [
        None if (start := starting_point(settings, kind)) == kind.shipped and not kind.counts_any_name else start
        for kind in settings.photo_kinds
    ]
    return election_of(list(models.values()), starts)


def _metrics(workspace: Workspace) -> dict[str, Any]:
    return json.loads((workspace.folder / "report" / METRICS).read_bytes())


def _reported_version(election: "Election", models: dict[str, TrainedModel], workspace: Workspace) -> Any:
    """The version that the report's verdict speaks of."""
    return election.entries[list(models).index(_metrics(workspace)["about"])].version


@dataset_asset("Scoring the models", after_any=[kind.asset for kind in photo_kinds()], kinds={"html", "mlflow"})
def eval_reports(settings: Settings) -> dg.MaterializeResult:
    """Each trained model as an MLflow version with its report: whether to use it, and its scores on the test photos."""
    from countpipe.pipeline.evaluating import reported
    from countpipe.pipeline.registering import report_link

    workspace, models = Workspace.named(settings.dataset_name), photo_models(settings)
    result = reported(settings, models, election := _election(settings, models))
    # The link is kept out of the stamp, since MLflow's address can change while the report does not.
    link = materialized(None, report_link(election.registry, _reported_version(election, models, workspace)))
    return dg.MaterializeResult(metadata={**link.metadata, **result.metadata}, data_version=result.data_version)


@dataset_asset(
    "Choosing the champion",
    deps=["eval_reports"],
    marks_finished=True,
    kinds={"mlflow"},
    metadata={"all models": dg.MetadataValue.url(f"{mlflow_url()}/#/models")},
)
def champion(settings: Settings) -> dg.MaterializeResult:
    """Moves the alias ``champion``, of each kind and of the dataset, to a model that clearly beats its holder."""
    from countpipe.pipeline.evaluating import SHIPPED_LABEL, reported
    from countpipe.pipeline.links import version_page
    from countpipe.pipeline.registering import carried_out, report_link, shown_versions
    from countpipe.tracking.verdicts import finding

    name, workspace, models = settings.dataset_name, Workspace.named(settings.dataset_name), photo_models(settings)
    if workspace.stamp("eval_reports")["inputs"][0] != {kind: model.key for kind, model in models.items()}:
        raise CountpipeError("the report is of other models: materialize eval_reports again")
    # The contest is held again, since a champion may have changed since the report. The answers are all cached.
    reported(settings, models, election := _election(settings, models))
    registry, found, metrics = election.registry, finding(election), _metrics(workspace)
    is_shipped = election.rulings[name].champion is election.shipped and SHIPPED_LABEL in metrics["counters"]
    scores = logged_scores(metrics["counters"][SHIPPED_LABEL]) if is_shipped else {}
    rows = carried_out(election, workspace.folder / "report", scores)

    best, version = registry.champion(name), _reported_version(election, models, workspace)
    report = registry.report_of(version)
    assert best and report
    which_object = " --object NAME" * (len(election.dataset.objects) > 1)
    outcome = Outcome(
        promoted=found.promoted,
        too_few_photos=found.too_few_photos,
        headline=found.verdict.headline,
        sentences=metrics["verdict"]["sentences"],
        champion=f"models:/{name}/{best.version}",
        next_command=f"countpipe count PHOTOS{which_object} --model models:/{name}@champion",
        report=report / REPORT,
    )
    outcome.save(workspace.folder)
    election.forget_other_answers()
    shown = {
        "verdict": outcome.headline,
        "open the champion": f"{mlflow_url()}/{version_page(best)}",
        **report_link(registry, version),
        **shown_versions(rows, [entry.version for entry in election.entries]),
    }
    champions = {one: (version := registry.champion(one)) and version.run_id for one in election.rulings}
    return materialized(champions, shown)


@check("eval_reports", blocking=False)
def beats_a_constant(settings: Settings, workspace: Workspace) -> Iterable[object]:
    """On held-out photos, each trained model has a lower MMAE than always giving one answer."""
    return _metrics(workspace).get("no_better_than_constant", [])


@check("champion", blocking=False, uses_models=True)
def each_model_has_a_champion(settings: Settings, workspace: Workspace) -> Iterable[object]:
    """The alias ``champion`` leads to a version, for the dataset and for each kind that was trained."""
    from countpipe.tracking.registry import Registry

    registry, names = Registry(), [photo_model(settings, kind).registered_name for kind in settings.photo_kinds]
    return [name for name in (settings.dataset_name, *names) if registry.champion(name) is None]
