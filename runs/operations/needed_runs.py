"""Which of a pipeline's runs may be removed: the old ones on which nothing depends."""

import re
from datetime import datetime

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.db.models.functions import Coalesce

from pipelines.models import Pipeline
from runs.alerts.models import Bookmark, Incident
from runs.backfills.models import BackfillPartition
from runs.models import Materialization, PartitionResult, Run
from runs.states import FINISHED, UNFINISHED, RunStatus, TaskStatus, TriggerKind
from runs.triggers.models import Delivery, PendingWrite

# The next number follows the newest run's, and a pipeline's record is told from the last twenty.
NEWEST_KEPT = 20
_RUN_ID = re.compile(r"/runs/([0-9a-f-]{36})/")


def removable_roots(pipeline: Pipeline, *, ended_before: datetime) -> QuerySet[Run]:
    """A run and its repairs go together or not at all, so each of these stands for its whole line."""
    removable = (
        Q(status__in=FINISHED, finished_at__lt=ended_before)
        & _is_past_every_reader(pipeline)
        & ~Q(pk__in=_landmarks(pipeline))
        & _is_named_by_nothing()
        & _is_superseded()
    )
    needed_repairs = Run.objects.filter(root=OuterRef("pk")).exclude(removable)
    return pipeline.runs.filter(removable, ~Exists(needed_repairs), root=None)


def _is_past_every_reader(pipeline: Pipeline) -> Q:
    newest = pipeline.runs.order_by("-number").values_list("number", flat=True).first() or 0
    past = Q(number__lte=newest - NEWEST_KEPT)
    if read_for_alerts := Bookmark.objects.filter(pk=pipeline.pk).first():
        past &= Q(number__lte=read_for_alerts.run_number) & ~Q(number__in=read_for_alerts.unfinished)
    return past


def _landmarks(pipeline: Pipeline) -> set[object]:
    """Those that say how the pipeline stands, or that something unfinished will look up."""
    ids: set[object] = set()
    for status in (RunStatus.SUCCEEDED, RunStatus.FAILED, RunStatus.TIMED_OUT):
        last = pipeline.runs.filter(status=status).order_by("-finished_at").values_list("pk", flat=True)
        ids.update(last[:1], last.filter(assets=[])[:1])
    for last_tick in pipeline.ticks.order_by("-scheduled_for").values_list("run", "blocking_run")[:1]:
        ids.update(last_tick)
    for link in Incident.objects.filter(pipeline=pipeline, ended_at=None).values_list("link", flat=True):
        ids.update(_RUN_ID.findall(link))
    # A run that never begins hands the write that started it back to its watcher.
    watchers = Run.objects.filter(
        environment=pipeline.environment_id, status__in=UNFINISHED, trigger_kind=TriggerKind.UPSTREAM
    )
    ids.update(trigger["detail"].get("run_id") for trigger in watchers.values_list("trigger", flat=True))
    return ids - {None}


def _is_named_by_nothing() -> Q:
    run = OuterRef("pk")
    return Q(
        ~Exists(PartitionResult.objects.filter(run=run)),
        ~Exists(Materialization.objects.filter(run=run)),
        ~Exists(BackfillPartition.objects.filter(run=run)),
        ~Exists(Delivery.objects.filter(run=run)),  # by which a Webhook-Id is known, however late it returns
        ~Exists(PendingWrite.objects.filter(task__run=run, task__status=TaskStatus.SUCCEEDED)),
    )


def _is_superseded() -> Q:
    """Until a later run fills its partition, repairs and backfills must see what this one wrote."""
    results = PartitionResult.objects.filter(
        pipeline=OuterRef("pipeline"), key=OuterRef("partition_key"), status=RunStatus.SUCCEEDED
    )
    begun = results.alias(first=Coalesce("run__root__number", "run__number"))
    return Q(partition_key="") | Q(Exists(begun.filter(first__gt=OuterRef("number"))))
