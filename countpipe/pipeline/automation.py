"""Retraining with nobody watching: a weekly schedule, and a sensor on local datasets."""

import json
import os
from collections.abc import Iterator

import dagster as dg

from countpipe.pipeline.changes import Verdict, survey
from countpipe.pipeline.partitions import DATASETS, add_partitions, known_datasets
from countpipe.pipeline.run_settings import as_run_config

REASON_TAG = "reason"


def _requests_or_skip(
    context: dg.ScheduleEvaluationContext | dg.SensorEvaluationContext, verdicts: list[Verdict]
) -> list[dg.RunRequest | dg.SkipReason]:
    """A tick that launches a run cannot also give a skip reason, so each dataset's verdict is logged too."""
    for verdict in verdicts:
        context.log.info(f"{'Retraining' if verdict.is_due else 'Skipping'} {verdict.name}: {verdict.reason}")
    due = [verdict for verdict in verdicts if verdict.is_due]
    add_partitions(context.instance, *(verdict.name for verdict in due))
    needs_key = isinstance(context, dg.ScheduleEvaluationContext)  # A sensor would never use a key twice.
    # With no settings of its own, a run reads the dataset's when it starts.
    requests = [
        dg.RunRequest(
            one.name if needs_key else None, as_run_config({}), {REASON_TAG: one.reason[:250]}, partition_key=one.name
        )
        for one in due
    ]
    reasons = "; ".join(f"{verdict.name}: {verdict.reason}" for verdict in verdicts)
    return requests or [dg.SkipReason(reasons or "no dataset has been run yet")]


def automation(job: object) -> tuple[dg.ScheduleDefinition, dg.SensorDefinition]:
    status = "RUNNING" if os.environ.get("COUNTPIPE_RETRAIN", "").lower() in ("1", "true", "on") else "STOPPED"

    @dg.schedule(
        job=job,
        cron_schedule=os.environ.get("COUNTPIPE_CRON") or "0 3 * * 1",
        execution_timezone=os.environ.get("COUNTPIPE_TIMEZONE") or "UTC",
        default_status=dg.DefaultScheduleStatus[status],
    )
    def weekly_retrain(context: dg.ScheduleEvaluationContext) -> Iterator[dg.RunRequest | dg.SkipReason]:
        """Retrains each dataset that has changed since its last finished run, even if a later run of it failed."""
        yield from _requests_or_skip(context, survey(context.instance))

    @dg.sensor(
        job=job,
        minimum_interval_seconds=int(os.environ.get("COUNTPIPE_SENSOR_SECONDS") or 300),
        default_status=dg.DefaultSensorStatus[status],
    )
    def dataset_changed(context: dg.SensorEvaluationContext) -> Iterator[dg.RunRequest | dg.SkipReason]:
        """Retrains a dataset once a change has stayed still for one interval, so never halfway through a copy."""
        seen, verdicts = json.loads(context.cursor or "{}"), []
        for verdict in survey(context.instance):
            if verdict.is_due:
                signature, was_launched = seen.get(verdict.name, (None, False))
                is_still = signature == verdict.signature
                seen[verdict.name] = (verdict.signature, is_still)
                if not is_still:
                    verdict = verdict.postponed("it will be retrained if nothing else changes by the next tick")
                elif was_launched:
                    verdict = verdict.postponed("its run for this change did not finish, and only the schedule retries")
            elif verdict.signature:
                seen.pop(verdict.name, None)
            verdicts.append(verdict)
        context.update_cursor(json.dumps(seen))
        yield from _requests_or_skip(context, verdicts)

    return weekly_retrain, dataset_changed


@dg.sensor(minimum_interval_seconds=60, default_status=dg.DefaultSensorStatus.RUNNING)
def list_datasets(context: dg.SensorEvaluationContext) -> dg.SkipReason:
    """Gives each dataset of this home a partition. It launches nothing."""
    add_partitions(context.instance, *known_datasets())
    return dg.SkipReason(f"The datasets are {', '.join(context.instance.get_dynamic_partitions(DATASETS.name))}")
