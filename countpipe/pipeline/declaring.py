"""How a function of a run's settings becomes an asset or a check of its dataset's partition."""

import logging
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from numbers import Real
from typing import Any

import dagster as dg

from countpipe.pipeline.changes import remember_finished
from countpipe.pipeline.choice import with_models
from countpipe.pipeline.code_versions import REPORTING, code_version
from countpipe.pipeline.partitions import DATASETS
from countpipe.pipeline.run_settings import launched_with
from countpipe.pipeline.saved_settings import save_settings, settings_file
from countpipe.pipeline.settings import Settings
from countpipe.pipeline.watching import announce
from countpipe.pipeline.workspace import Workspace, plain_failures

COUNTING_GROUP, COUNTBENCH_GROUP, LAB_GROUP = "counting", "countbench", "shapes_lab"
CHECKS: list[dg.AssetChecksDefinition] = []

Make = Callable[[Settings], dg.MaterializeResult]
Finder = Callable[[Settings, Workspace], Iterable[object]]

# When an asset is skipped with its check, Dagster warns that the next one "will proceed", and then skips that too.
logging.getLogger("dagster._core.execution.plan.active").addFilter(lambda line: "no result" not in line.getMessage())


def dataset_asset(
    doing: str,
    *,
    deps: Sequence[str] = (),
    after_any: Sequence[str] = (),
    group: str = COUNTING_GROUP,
    code: tuple[str, ...] = REPORTING,
    uses_models: bool = True,
    skip_reason: Callable[[Settings], str | None] = lambda settings: None,
    is_shared: bool = False,
    marks_finished: bool = False,
    **options: Any,
) -> Callable[[Make], dg.AssetsDefinition]:
    """Declare an asset. ``doing`` says what it does, to someone who is waiting for it.

    It needs all of ``deps``, or else at least one of ``after_any``. If it ``uses_models``, its settings name the
    kinds to train, even where the run left that to the labels. With a ``skip_reason`` it records nothing, and so
    does all that needs it. An asset that ``is_shared`` belongs to no dataset. After the one that ``marks_finished``,
    the schedule and the sensor take the dataset to be up to date.
    """

    def declare(make: Make) -> dg.AssetsDefinition:
        def compute(settings: dg.ResourceParam[Settings]) -> Iterator[dg.MaterializeResult]:
            context, started = dg.AssetExecutionContext.get(), time.perf_counter()
            with plain_failures():
                if reason := skip_reason(chosen := with_models(settings) if uses_models else settings):
                    context.log.info(f"Skipped: {reason}")
                    return
                announce(doing)
                result = make(chosen)
                # A run that was launched with no settings came from this file, which may have been edited since.
                is_news = launched_with(context.run) or not settings_file(settings.dataset_name).exists()
                if group == COUNTING_GROUP and is_news:
                    save_settings(settings)
                if marks_finished:
                    remember_finished(settings)
            shown = {**result.metadata, "seconds": round(time.perf_counter() - started, 2)}
            metadata = shown if is_shared else _named(shown, settings.dataset_name)
            yield dg.MaterializeResult(metadata=metadata, data_version=result.data_version)

        declared = {
            "name": make.__name__,
            "description": make.__doc__,
            "group_name": group,
            "code_version": code_version(code),
            "partitions_def": None if is_shared else DATASETS,
            **options,
        }
        if not after_any:
            return dg.asset(deps=deps, output_required=False, **declared)(compute)
        # Dagster skips an asset if any of its deps was skipped, but a fan-in only if all of them were.
        step = dg.op(name=f"write_{declared['name']}", ins={"after": dg.In(dg.Nothing)}, out=dg.Out(dg.Nothing))(
            compute
        )
        inputs = {name: dg.AssetIn(dagster_type=dg.Nothing) for name in after_any}
        return dg.graph_asset(ins=inputs, **declared)(lambda **upstream: step(list(upstream.values())))

    return declare


def _named(metadata: dict[str, Any], dataset: str) -> dict[str, Any]:
    """Dagster draws one line for each number's label, so the dataset's name in it keeps two datasets apart."""

    def label(name: str, value: object) -> str:
        is_plotted = isinstance(value, Real) and not isinstance(value, bool) and not name.startswith("dagster/")
        return f"{dataset}: {name.removeprefix(dataset + ': ')}" if is_plotted else name

    return {"dataset": dataset} | {label(name, value): value for name, value in metadata.items()}


def is_launched_alone(group: str) -> bool:
    """Whether someone picked this run's assets from one group, as opposed to pressing "Materialize all"."""
    context = dg.AssetExecutionContext.get()
    assets = context.job_def.asset_layer
    groups = {assets.get(key).group_name for key in assets.executable_asset_keys}
    return groups == {group} and "dagster/backfill" not in context.run.tags  # A backfill splits its assets up.


def check(
    asset: str, *, blocking: bool = True, uses_models: bool = False, is_shared: bool = False
) -> Callable[[Finder], Finder]:
    """Make a check from a function that finds offenders. One that does not block only warns."""

    def declare(find: Finder) -> Finder:
        def run(settings: dg.ResourceParam[Settings]) -> dg.AssetCheckResult:
            with plain_failures():
                chosen = with_models(settings) if uses_models else settings
                offenders = list(map(str, find(chosen, Workspace.named(settings.dataset_name))))
            shown = {"offenders": len(offenders), "first offenders": offenders[:20]}
            return dg.AssetCheckResult(
                passed=not offenders,
                severity=dg.AssetCheckSeverity.ERROR if blocking else dg.AssetCheckSeverity.WARN,
                metadata=shown if is_shared else _named(shown, settings.dataset_name),
            )

        declared = {"asset": asset, "name": find.__name__, "description": find.__doc__, "blocking": blocking}
        with warnings.catch_warnings(action="ignore", category=dg.PreviewWarning):  # Of partitioned checks.
            CHECKS.append(dg.asset_check(partitions_def=None if is_shared else DATASETS, **declared)(run))
        return find

    return declare
