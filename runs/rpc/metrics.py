"""What a run's attempts used, and the totals by task and by engine."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from django.db.models import Count, F, Sum
from django.db.models.functions import Length, NullIf

from console.accounts.actors import Actor
from console.accounts.roles import Permission
from console.api import messages
from runs.models import Attempt
from runs.rpc.one_run import named_run
from runs.spend.rates import current_rates, price

Figures = dict[str, Any]  # of one attempt


def get_run_metrics(
    request: messages.GetRunMetricsRequest, *, actor: Actor, now: datetime
) -> messages.GetRunMetricsResponse:
    run = named_run(request.project, request.run_id, Permission.READ, actor)
    attempts: list[Figures] = list(
        Attempt.objects.filter(task__run=run)
        .annotate(
            rows_out=F("rows"), log_lines=NullIf(Count("log"), 0), log_characters=Sum(Length("log__text"))
        )
        .order_by("number")
        .values()
    )
    by_task, by_engine = defaultdict(list), defaultdict(list)
    rates = current_rates()
    for attempt in attempts:
        used = attempt["cpu_core_seconds"]
        attempt["estimated_spend_usd"] = None if used is None else price(attempt["engine"], used, rates)
        by_task[attempt["task_id"]].append(attempt)
        if attempt["engine"]:
            by_engine[attempt["engine"]].append(attempt)
    return messages.GetRunMetricsResponse(
        total=_total(attempts),
        tasks=[_task(task.name, by_task[task.pk]) for task in run.tasks.order_by("position")],
        engines=[
            messages.EngineMetrics(engine=engine, attempts=len(its_attempts), total=_total(its_attempts))
            for engine, its_attempts in sorted(by_engine.items())
        ],
    )


def _task(key: str, attempts: Sequence[Figures]) -> messages.TaskMetrics:
    each = [
        messages.AttemptMetrics(number=attempt["number"], engine=attempt["engine"], metrics=_total([attempt]))
        for attempt in attempts
    ]
    return messages.TaskMetrics(key=key, total=_total(attempts), attempts=each)


def _total(attempts: Sequence[Figures]) -> messages.Metrics:
    total = messages.Metrics()
    for field in total.desc().fields:
        if reported := [attempt[field.name] for attempt in attempts if attempt[field.name] is not None]:
            total[field] = max(reported) if field.name == "peak_memory_bytes" else sum(reported)
    return total
