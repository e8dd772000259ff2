from typing import Any

from django.dispatch import receiver
from django.utils import timezone

from pipelines.signals import readiness_changed, table_reset
from pipelines.tables.models import Table
from runs import admission
from runs.models import PartitionResult, Task
from runs.states import TaskStatus


@receiver(readiness_changed)
def admit_runs_that_waited_for_tables(pipeline_ids: list[int], **kwargs: Any) -> None:
    admission.admit_pipelines(pipeline_ids, now=timezone.now())


@receiver(table_reset)
def forget_what_was_written(table: Table, **kwargs: Any) -> None:
    tasks = Task.objects.filter(run__environment=table.environment_id, name=table.name)
    tasks.filter(status=TaskStatus.SUCCEEDED, was_reset=False).update(was_reset=True)
    PartitionResult.objects.filter(run__in=tasks.values("run")).delete()
