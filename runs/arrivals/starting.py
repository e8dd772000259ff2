"""Giving a closed batch its run. One transaction makes the run and names it on the batch, or does neither."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from django.db import transaction
from django.db.models import QuerySet

from console.accounts.actors import Actor
from console.errors import InvalidArgument, Refusal
from console.templatetags.quantities import counted
from console.text import storable
from pipelines.plane.loading.areas import INCOMING
from pipelines.plane.orders import Arrivals
from runs import admission
from runs.actions import start_run
from runs.arrivals.batching import figures_of
from runs.arrivals.models import Arrival, Batch, StorageRule
from runs.models import Run
from runs.planning import Trigger
from runs.states import UNFINISHED, TriggerKind

# Ten thousand files dropped at once must not become ten thousand queued runs.
MAX_UNFINISHED_RUNS = 20
REST_AFTER_BAD_VALUE = timedelta(minutes=1)

_SYSTEM = Actor.system("storagerule")


def start_batches(rule: StorageRule, now: datetime) -> None:
    due = rule.batches.filter(start_at__lte=now).order_by("start_at", "pk")
    for batch_id in list(due.values_list("pk", flat=True)[:MAX_UNFINISHED_RUNS]):
        if unfinished_runs(rule).count() >= MAX_UNFINISHED_RUNS or not _start(rule, batch_id, now):
            return


def unfinished_runs(rule: StorageRule) -> QuerySet[Run]:
    return Run.objects.filter(status__in=UNFINISHED, pipeline=rule.pipeline_id, principal=rule.principal)


@transaction.atomic
def _start(rule: StorageRule, batch_id: int, now: datetime) -> bool:
    """Whether the batches after it may be tried."""
    pipeline = admission.lock_pipeline(rule.pipeline_id)
    as_declared = StorageRule.objects.select_for_update(no_key=True).filter(plan_json=rule.plan_json)
    if not as_declared.filter(pk=rule.pk).first():
        return False
    if not (batch := rule.batches.filter(pk=batch_id, start_at__lte=now).first()):
        return True  # another scheduler has dealt with it
    # Some of its files may have gone or changed while it waited.
    arrivals = list(batch.arrivals.order_by("pk"))
    if not arrivals:
        batch.delete()
        return True
    for name, value in figures_of(arrivals).items():
        setattr(batch, name, value)
    plan, found = rule.plan, _pointed_at(rule, batch, arrivals)
    try:
        batch.run, _ = start_run(
            pipeline,
            parameters=plan.constants | {name: found[pointer] for name, pointer in plan.pointers.items()},
            trigger=_trigger(rule, batch),
            actor=replace(_SYSTEM, principal=rule.principal),
            now=now,
        )
    except InvalidArgument as refusal:
        batch.refusal, batch.start_at = storable(refusal.message), now + REST_AFTER_BAD_VALUE
    except Refusal as refusal:
        # The fault is the pipeline's. This batch keeps its turn, so that no newer file overtakes it.
        batch.refusal = storable(refusal.message)
        batch.save()
        return False
    else:
        batch.refusal, batch.start_at = "", None
        batch.arrivals_json = Arrivals(
            volume=plan.volume,
            paths=tuple(arrival.path for arrival in arrivals),
            is_exclusive=any(pointer.startswith("/objects/") for pointer in plan.pointers.values()),
        ).model_dump_json()
    batch.save()
    return True


def _pointed_at(rule: StorageRule, batch: Batch, arrivals: Sequence[Arrival]) -> dict[str, str]:
    first = arrivals[0]
    return {
        "/batch/id": str(batch.public_id),
        "/batch/files": str(batch.files),
        "/batch/bytes": str(batch.size_bytes),
        "/batch/firstArrival": _moment(batch.first_arrival),
        "/batch/lastArrival": _moment(batch.last_arrival),
        "/batch/closeReason": str(batch.close_reason),
        "/rule/name": rule.name,
        "/objects/0/size": str(first.size_bytes),
        "/objects/0/key": first.path,
        "/objects/0/uri": f"volume://{rule.plan.volume}/{INCOMING}/{first.path}",
    }


def _trigger(rule: StorageRule, batch: Batch) -> Trigger:
    """Whoever sees the run sees its summary and link, so they name neither the rule nor a file."""
    return Trigger(
        TriggerKind.STORAGE_EVENT,
        summary=f"Batch of {counted(batch.files, 'file')}",
        link=rule.get_absolute_url().partition("#")[0] + f"#batch-{batch.public_id}",
        detail={
            "rule_id": str(rule.pk),
            "batch_id": str(batch.public_id),
            "files": batch.files,
            "bytes": batch.size_bytes,
            "first_arrival": _moment(batch.first_arrival),
            "last_arrival": _moment(batch.last_arrival),
            "close_reason": batch.close_reason,
        },
    )


def _moment(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat().replace("+00:00", "Z")
