from typing import Any

from django.dispatch import receiver
from django.utils import timezone

from runs.backfills import feeding
from runs.backfills.models import BackfillPartition, PartitionStatus
from runs.models import Run
from runs.signals import run_finished, runs_created


@receiver(runs_created)
def follow_repairs(runs: list[Run], **kwargs: Any) -> None:
    for run in runs:
        if run.root and run.root.backfill_id:
            feeding.follow_repair(run)


@receiver(run_finished)
def fill_the_freed_slot(run: Run, **kwargs: Any) -> None:
    if run.backfill_id or run.root_id:
        followed = BackfillPartition.objects.filter(run=run, status=PartitionStatus.RUNNING)
        for backfill_id in followed.values_list("backfill", flat=True):
            feeding.feed_backfill(backfill_id, now=timezone.now())
