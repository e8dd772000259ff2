from typing import Any

from django.db import transaction
from django.dispatch import receiver
from django.utils import timezone

from console.projects.models import Environment
from pipelines.signals import revision_applied
from runs import admission
from runs.models import Run
from runs.states import WAITING


@receiver(revision_applied)
def apply_new_caps_to_waiting_runs(environment: Environment, **kwargs: Any) -> None:
    waiting = Run.objects.filter(status__in=WAITING, pipeline__environment=environment)
    pipeline_ids = waiting.values_list("pipeline", flat=True)
    # Afterwards, because admission's locks come before a pipeline's. If we die first, a sweep does it.
    transaction.on_commit(lambda: admission.admit_pipelines(pipeline_ids, now=timezone.now()), robust=True)
