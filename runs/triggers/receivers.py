from datetime import datetime
from typing import Any

from django.dispatch import receiver

from console.projects.models import Environment
from pipelines.signals import revision_applied
from runs.models import Run, Task
from runs.signals import nothing_written, run_expired, runs_created
from runs.streams.models import Stream
from runs.streams.signals import stream_wrote
from runs.triggers import watching


@receiver(revision_applied)
def watch_what_is_declared(environment: Environment, **kwargs: Any) -> None:
    watching.follow_declarations(environment)


@receiver(runs_created)
def note_what_runs_read_and_write(runs: list[Run], **kwargs: Any) -> None:
    for run in runs:
        watching.strike_off_writes(run)
    watching.expect_writes(runs)


@receiver(stream_wrote)
def note_what_a_stream_wrote(stream: Stream, at: datetime, **kwargs: Any) -> None:
    watching.note_streamed(stream.environment_id, stream.table, stream.name, at)


@receiver(nothing_written)
def start_nothing_downstream(task: Task, **kwargs: Any) -> None:
    watching.forget_expected_write(task)


@receiver(run_expired)
def keep_the_write_that_no_run_read(run: Run, **kwargs: Any) -> None:
    watching.restore_cause(run)
