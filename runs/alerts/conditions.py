"""The sources of incidents that are states of affairs: a stale table, and no worker."""

from collections.abc import Iterator
from datetime import timedelta

from django.db.models import Count, Min
from django.db.models.functions import Now
from django.urls import reverse

from console.pages import environment_url
from console.projects.models import Environment
from pipelines.spec.durations import spell_duration
from runs import freshness
from runs.alerts.incidents import Finding, Look, in_utc
from runs.models import Attempt, Process
from runs.processes import alive
from runs.states import AttemptStatus
from runs.stranding import wait_for_a_worker

WORKER_GRACE = timedelta(minutes=1)  # time for a restart
_EVERYWHERE = "all"


def stale_tables(look: Look) -> Iterator[Finding]:
    for stale in freshness.stale_tables(None, now=look.now):
        written = (
            f"was last written at {in_utc(stale.written_at)}"
            if stale.written_at
            else "has never been written"
        )
        writer = f" The pipeline {stale.writer} writes it." if stale.writer else ""
        yield Finding(
            f"{stale.environment.pk}:{stale.table}",
            stale.writer or stale.environment,
            f"{stale.table} is stale in {stale.environment}",
            f"It {written}, and {stale.consumer} needs it "
            f"no older than {spell_duration(stale.wanted)}.{writer}",
            environment_url("table", stale.environment, stale.table),
            stale.stale_at,
        )


def missing_workers(look: Look) -> Iterator[Finding]:
    """None at all; or, for an environment, none that can take a task which is waiting."""
    has_workers = alive(Process.Role.WORKER).exists()
    if not has_workers and (_EVERYWHERE in look.open_keys or _has_had_time_to_start()):
        detail = "No task runs until a worker starts. Start one with `headrace worker`."
        yield Finding(_EVERYWHERE, None, "No worker is alive", detail, reverse("processes"), look.now)
    stranded = Attempt.objects.filter(status=AttemptStatus.QUEUED, is_stranded=True)
    by_environment = stranded.values_list("task__run__environment").annotate(Min("queued_at"), Count("pk"))
    for environment_id, since, count in by_environment:
        key = str(environment_id)
        if key not in look.open_keys and not (has_workers and since < look.now - WORKER_GRACE):
            continue
        theirs = stranded.filter(task__run__environment=environment_id).select_related("task__run")
        if first := theirs.order_by("pk").first():
            run, environment = first.task.run, Environment.objects.get(pk=environment_id)
            detail = f"{wait_for_a_worker(run.version_id, first.task.name).reason}\nTasks waiting: {count:,}."
            title = f"No live worker can take a task of {environment}"
            yield Finding(key, environment, title, detail, run.get_absolute_url(), look.now)


def _has_had_time_to_start() -> bool:
    lately = Now() - WORKER_GRACE
    return (
        not Process.objects.filter(role=Process.Role.WORKER, seen_at__gt=lately).exists()
        and alive(Process.Role.SCHEDULER).filter(started_at__lt=lately).exists()
    )
