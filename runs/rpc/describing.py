"""Runs as the API's messages. The states in `runs.states` have the same names as the API's."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any
from uuid import UUID

from django.db.models import F, Prefetch, Window, prefetch_related_objects
from django.db.models.functions import RowNumber
from protobuf import Oneof

from console.accounts.actors import Actor
from console.api import messages
from console.api.fields import duration, timestamp
from pipelines.spec.plans import AssetPlan
from runs.arrivals.models import StorageRule
from runs.arrivals.queries import rules_behind
from runs.gates import Wait
from runs.graphs import assets_by_task, graph_of
from runs.models import Attempt, CheckResult, Run, Task
from runs.spend.rates import price_of
from runs.states import TriggerKind

MAX_TASKS_IN_A_LIST = 200

_DETAILS: dict[str, Any] = {
    TriggerKind.SCHEDULE: messages.ScheduleTrigger,
    TriggerKind.BACKFILL: messages.BackfillTrigger,
    TriggerKind.UPSTREAM: messages.UpstreamTrigger,
    TriggerKind.REPAIR: messages.RepairTrigger,
    TriggerKind.WEBHOOK: messages.WebhookRunTrigger,
}


def run_in_brief(run: Run, viewer: Actor | None = None) -> messages.Run:
    """Without parameters or tasks. A storage event has its detail only for a viewer who may see its rule."""
    return _in_brief(run, rules_behind([run], viewer) if viewer else {})


def _in_brief(run: Run, rules: Mapping[UUID, StorageRule]) -> messages.Run:
    message = messages.Run(
        id=str(run.pk),
        number=run.number,
        project=run.project.slug,
        environment=run.environment.name,
        pipeline=run.pipeline.name,
        status=messages.RunStatus[run.status.upper()],
        error_class=run.error_class if run.is_finished else "",
        cancel_class=run.cancel_class if run.is_finished else "",
        trigger=_trigger(run, rules.get(run.pk)),
        partition_key=run.partition_key,
        root_run_id=str(run.root_id or ""),
        parent_run_id=str(run.parent_id or ""),
        idempotency_key=run.idempotency_key,
        created_at=timestamp(run.created_at),
        admitted_at=timestamp(run.admitted_at),
        started_at=timestamp(run.started_at),
        finished_at=timestamp(run.finished_at),
        plane_id=run.plane_id,
        train=run.train,
        config_commit=run.commit,
        config_generation=run.version.generation,
        task_count=run.task_count,
    )
    if run.wait:
        wait = Wait(**run.wait)
        message.wait_reason, message.blocking_run_id = wait.reason, wait.blocking_run_id
        message.hold = _hold(wait) if wait.hold_id else None
    return message


def run_with_parameters(run: Run, viewer: Actor | None = None) -> messages.Run:
    message = run_in_brief(run, viewer)
    message.parameter_values_cleared_at = timestamp(run.parameters_cleared_at)
    message.parameters = [
        messages.RunParameter(
            name=parameter["name"],
            type=parameter["type"],
            value=parameter["value"] or "",
            source=parameter["source"],
        )
        for parameter in run.parameters
    ]
    return message


def run_in_full(run: Run, viewer: Actor | None = None) -> messages.Run:
    message = run_with_parameters(run, viewer)
    assets = graph_of(run.version_id).assets
    attempts = Attempt.objects.order_by("number")
    if any(asset.checks for asset in assets.values()):
        attempts = attempts.prefetch_related("check_results")
    tasks = run.tasks.order_by("position").prefetch_related(Prefetch("attempts", attempts))
    message.tasks = [_task(task, assets[task.name], list(task.attempts.all())) for task in tasks]
    usd = price_of(attempt for task in tasks for attempt in task.attempts.all())
    if usd is not None:
        message.estimated_spend_usd = usd
    return message


def listed_runs(
    runs: Sequence[Run], viewer: Actor | None = None, *, with_tasks: bool = False
) -> list[messages.Run]:
    """In the same number of queries, however many runs and revisions there are."""
    prefetch_related_objects(runs, "project", "environment", "pipeline", "version")
    rules = rules_behind(runs, viewer) if viewer else {}
    listed = [_in_brief(run, rules) for run in runs]
    if with_tasks:
        tasks = _first_tasks(runs)
        for run, message in zip(runs, listed, strict=True):
            assets = assets_by_task(run.version.plan)
            message.tasks = [_task(task, assets[task.name]) for task in tasks[run.pk]]
    return listed


def _first_tasks(runs: Sequence[Run]) -> dict[UUID, list[Task]]:
    place = Window(RowNumber(), partition_by=F("run"), order_by="position")
    tasks = Task.objects.filter(run__in=runs).annotate(place=place).filter(place__lte=MAX_TASKS_IN_A_LIST)
    by_run: dict[UUID, list[Task]] = defaultdict(list)
    for task in tasks.order_by("position"):
        by_run[task.run_id].append(task)
    return by_run


def _trigger(run: Run, rule: StorageRule | None) -> messages.Trigger:
    trigger = messages.Trigger(kind=messages.TriggerKind[run.trigger_kind.upper()], principal=run.principal)
    case: Any = run.trigger_kind  # each case of the oneof is named after its kind
    if message_type := _DETAILS.get(run.trigger_kind):
        is_tick = run.trigger_kind == TriggerKind.SCHEDULE
        fields = {"scheduled_for": timestamp(run.scheduled_for)} if is_tick else run.trigger.get("detail", {})
        trigger.detail = Oneof(case, message_type(**fields))
    elif rule:
        trigger.detail = Oneof(case, _storage_event(run, rule))
    return trigger


def _storage_event(run: Run, rule: StorageRule) -> messages.StorageEventTrigger:
    fields = dict(run.trigger["detail"])
    for end in ("first_arrival", "last_arrival"):
        fields[end] = timestamp(datetime.fromisoformat(fields[end]))
    name = f"projects/{run.project.slug}/environments/{run.environment.name}/storagerules/{rule.name}"
    return messages.StorageEventTrigger(
        rule=name, rule_name=rule.name, batch=f"{name}/batches/{fields['batch_id']}", **fields
    )


def _hold(wait: Wait) -> messages.RunHold:
    return messages.RunHold(
        kind=wait.kind,
        hold_id=wait.hold_id,
        placed_by=wait.placed_by,
        reason=wait.hold_reason,
        expires_at=timestamp(datetime.fromisoformat(wait.expires_at)) if wait.expires_at else None,
        blocking_run_id=wait.blocking_run_id,
    )


def _task(task: Task, asset: AssetPlan, attempts: Sequence[Attempt] = ()) -> messages.RunTask:
    return messages.RunTask(
        key=task.name,
        name=task.name,
        depends_on=list(asset.depends_on),
        status=messages.TaskStatus[task.status.upper()],
        error_class=task.error_class,
        max_attempts=asset.retries.max_attempts,
        timeout=duration(asset.timeout),
        done_by_run_id=str(task.done_by_id or ""),
        attempts=[_attempt(attempt, asset) for attempt in attempts],
    )


def _attempt(attempt: Attempt, asset: AssetPlan) -> messages.RunAttempt:
    return messages.RunAttempt(
        number=attempt.number,
        status=messages.AttemptStatus[attempt.status.upper()],
        cause=attempt.cause,
        queued_at=timestamp(attempt.queued_at),
        started_at=timestamp(attempt.started_at),
        finished_at=timestamp(attempt.finished_at),
        engine=attempt.engine,
        engine_reason=attempt.engine_reason,
        error_class=attempt.error_class,
        error_message=attempt.message,
        rows_out=attempt.rows,
        bytes_scanned=attempt.bytes_scanned,
        cpu_core_seconds=attempt.cpu_core_seconds,
        peak_memory_bytes=attempt.peak_memory_bytes,
        checks=[_check(check) for check in attempt.check_results.all()] if asset.checks else [],
        quarantined_rows=attempt.quarantined_rows,
    )


def _check(check: CheckResult) -> messages.CheckResult:
    return messages.CheckResult(
        name=check.name,
        type=check.type,
        severity=check.severity,
        passed=check.passed,
        figure=check.figure,
        summary=check.summary,
    )
