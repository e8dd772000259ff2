"""Drift: a declared table that another tool has changed. Its writer's `driftPolicy` says what is done."""

import time
from datetime import datetime

from django.db import transaction
from django.db.models import QuerySet

from console.accounts.actors import Actor
from console.accounts.roles import Permission
from console.audit.actions import record
from console.duties import without_stopping_others
from console.errors import Unavailable
from console.locks import exclusively
from console.projects.models import Environment
from console.text import storable
from pipelines.lakes import lake_of
from pipelines.models import Readiness
from pipelines.plane.failures import LakeUnavailable
from pipelines.signals import table_reset
from pipelines.tables.models import NO_DRIFT, Table

SWEEP = Actor.system("drift")
_SETTLED_AT = time.monotonic() + 120


def sweep_drift_once_settled(now: datetime) -> None:
    """A process that has just started has better things to do."""
    if time.monotonic() >= _SETTLED_AT:
        sweep_drift(now)


def sweep_drift(now: datetime) -> None:
    for environment in Environment.objects.select_related("project"):
        with without_stopping_others(f"Checking {environment} for drift"):
            for table in comparable_tables(environment):
                with without_stopping_others(f"Checking {table} in {environment} for drift"):
                    check_table(table, actor=SWEEP, now=now)


def comparable_tables(environment: Environment) -> QuerySet[Table]:
    """A quick-start table has no declaration, and one that is not ready is the reconciler's."""
    ready = environment.tables.filter(readiness=Readiness.READY, removed_at=None)
    return ready.exclude(plan_json="").order_by("name")


def check_table(table: Table, *, actor: Actor, now: datetime) -> tuple[str, ...]:
    """Bring the table's record of its drift up to date, and return what was corrected."""
    from pipelines.tables import corrections  # slow to import

    actor.require(Permission.RUN, table.environment.project)
    assert table.plan
    try:
        if not table.drift and not corrections.drift_of(lake_of(table.environment), table.plan):
            return ()
        # Looked at again, because it may have been the reconciler or a reset that we saw at work.
        with exclusively(f"reconcile-{table.environment_id}"):
            return _report_or_correct(table, actor, now) if _as_read(table).exists() else ()
    except (LakeUnavailable, OSError) as error:
        raise Unavailable(f"{table} could not be checked. Check the lake, and try again: {error}") from error


def _report_or_correct(table: Table, actor: Actor, now: datetime) -> tuple[str, ...]:
    from pipelines.tables import corrections  # slow to import

    lake, plan = lake_of(table.environment), table.plan
    assert plan
    differences, only_reported = corrections.drift_of(lake, plan), _why_only_reported(table)
    # Recorded first, as the lake is outside the transaction: no crash can then correct it without a trace.
    _note(table, differences, only_reported, actor, now)
    if not differences or only_reported:
        return ()
    correction = corrections.correct(lake, plan)
    if correction.changes:
        if corrections.DROPPED in differences:
            table_reset.send(None, table=table)  # its partitions must not pass for written
        _audit(table, "table.correct", actor, changes=correction.changes)
        # Declared again meanwhile. Another machine may have reconciled that before our change landed.
        declared_anew = Table.objects.filter(pk=table.pk).exclude(plan_json=table.plan_json)
        declared_anew.update(readiness=Readiness.PENDING, readiness_reason="")
        differences = corrections.drift_of(lake, plan)
    _note(table, differences, correction.obstacle and f"Not corrected: {correction.obstacle}", actor, now)
    return correction.changes


def _why_only_reported(table: Table) -> str:
    writer = table.uses.filter(writes=True).select_related("pipeline").first()
    if writer is None:
        return "Nothing was changed, because no pipeline writes it. Declare it as it is, or undo the change."
    if writer.pipeline.plan.drift_policy == "correct":
        return ""
    return (
        f"Nothing was changed, because {writer.pipeline} has driftPolicy: report. "
        "Declare the table as it is, undo the change, or set driftPolicy: correct."
    )


@transaction.atomic
def _note(table: Table, differences: list[str], reason: str, actor: Actor, now: datetime) -> None:
    """Under the row's lock, so that of several schedulers only one audits an incident."""
    known = _as_read(table).select_for_update(no_key=True).first()
    if known is None:
        return
    if not differences:
        _as_read(table).update(**NO_DRIFT)
        return
    differences = [storable(difference) for difference in differences]
    if not set(differences) <= set(known.drift):
        _audit(table, "table.drift", actor, differences=differences)
    _as_read(table).update(
        drift=differences,
        drift_reason=storable(reason) or known.drift_reason,
        drifted_at=known.drifted_at or now,
    )


def _as_read(table: Table) -> QuerySet[Table]:
    return comparable_tables(table.environment).filter(pk=table.pk, plan_json=table.plan_json)


def _audit(table: Table, action: str, actor: Actor, **detail: object) -> None:
    record(actor, action, table.environment.project, f"{table.environment}/{table.name}", **detail)
