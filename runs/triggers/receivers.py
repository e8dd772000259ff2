from typing import Any

from django.dispatch import receiver

from console.projects.models import Environment
from pipelines.signals import revision_applied
from runs.models import Run
from runs.signals import run_created
from runs.triggers import watching


@receiver(revision_applied)
def watch_what_is_declared(environment: Environment, **kwargs: Any) -> None:
    watching.follow_declarations(environment)


@receiver(run_created)
def note_what_a_run_reads_and_writes(run: Run, **kwargs: Any) -> None:
    watching.strike_off_writes(run)
    watching.expect_writes(run)
