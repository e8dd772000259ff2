from typing import Any

from django.dispatch import receiver
from django.utils import timezone

from pipelines.signals import readiness_changed
from runs import admission


@receiver(readiness_changed)
def admit_runs_that_waited_for_tables(pipeline_ids: list[int], **kwargs: Any) -> None:
    admission.admit_pipelines(pipeline_ids, now=timezone.now())
