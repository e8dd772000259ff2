"""The reconciler: a revision declares tables, and a worker then makes the lake match."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from typing import TYPE_CHECKING

from django.db import transaction

from console import doorbell
from console.accounts.actors import Actor
from console.accounts.roles import Permission
from console.audit.actions import record
from console.errors import FailedPrecondition, InvalidArgument, Unavailable
from console.locks import exclusively, lock_for_transaction
from console.projects.models import Environment
from console.text import checked_text, storable
from pipelines.lakes import lake_of
from pipelines.models import Readiness
from pipelines.plane.failures import TaskFailed
from pipelines.signals import readiness_changed, table_reset
from pipelines.spec.findings import Finding
from pipelines.spec.names import quarantine_of
from pipelines.spec.plans import AccessPlan, ConsumerPlan, PipelinePlan, ProjectPlan
from pipelines.tables.access import access_of
from pipelines.tables.formats import declared_formats, why_unwritable
from pipelines.tables.models import NO_DRIFT, Table, TableUse

if TYPE_CHECKING:
    from pipelines.plane.reading import Result

RECONCILE_TASK = "tables.reconcile"

logger = logging.getLogger(__name__)


def changes_that_lose_data(
    environment: Environment, plan: ProjectPlan, locations: Mapping[str, tuple[str, int]]
) -> list[Finding]:
    known = {table.name: table for table in environment.tables.all()}
    changed = [
        table
        for table in plan.tables
        if table.name in known
        and not why_unwritable(table.name, table.format)
        and (known[table.name].plan != table or known[table.name].readiness == Readiness.BLOCKED)
    ]
    if not changed:
        return []
    from pipelines.plane import lakehouse  # slow to import

    findings = []
    for table in changed:
        try:
            lakehouse.check_change(lake_of(environment), table)
        except lakehouse.ChangeRefused as refused:
            findings.append(Finding(*locations[table.name], "table-change", refused.message, refused.remedy))
        except lakehouse.TableDamaged as damage:
            findings.append(Finding(*locations[table.name], "table-damaged", damage.cause, damage.remedy))
        except lakehouse.LakeUnavailable:
            raise
        except TaskFailed as unreadable:
            remedy = "Undo that with the tool that did it, or declare a table of another name."
            findings.append(Finding(*locations[table.name], "table-change", unreadable.message, remedy))
    return findings


def declare_tables(environment: Environment, plan: ProjectPlan, *, now: datetime) -> None:
    """Record a revision's tables, inside the transaction that applies it."""
    formats = declared_formats(plan)
    plans = {table.name: table.model_dump_json() for table in plan.tables}
    tables = {table.name: table for table in environment.tables.all()}
    for name, format in formats.items():
        table = tables.setdefault(name, Table(environment=environment, name=name))
        _declare_table(table, plans.get(name, ""), format)
        _declare_consumers(table, plan.consumers.get(name, ()), now)
    _declare_access(environment, plan, tables)
    removed = environment.tables.filter(removed_at=None).exclude(name__in=formats)
    removed.update(removed_at=now, **NO_DRIFT)

    pipeline_ids = dict(environment.pipelines.values_list("name", "pk"))
    TableUse.objects.filter(table__environment=environment).delete()
    TableUse.objects.bulk_create(
        TableUse(table=tables[name], pipeline_id=pipeline_ids[pipeline.name], writes=writes)
        for pipeline in plan.pipelines
        for writes, names in ((True, [asset.name for asset in pipeline.assets]), (False, _read_by(pipeline)))
        for name in names
        if name in tables
    )
    _refresh_readiness(environment)
    doorbell.ring(RECONCILE_TASK, environment.pk)


def reconcile(environment: Environment, *, wait: bool = True) -> None:
    """Without `wait`, leave it to whoever is at it already: a sweep rings again for what they miss."""
    with exclusively(f"reconcile-{environment.pk}", wait=wait) as taken:
        if not taken:
            return
        pending = environment.tables.filter(readiness=Readiness.PENDING, removed_at=None)
        for table in pending.order_by("name"):
            _reconcile_table(table)
        with transaction.atomic():
            lock_for_transaction(f"declarations-{environment.pk}", shared=False)
            _refresh_readiness(environment)


def resend_pending_tables(now: datetime) -> None:
    tables = Table.objects.filter(readiness=Readiness.PENDING, removed_at=None)
    # A pipeline may also be left pending with no pending table, by a crash at the end of `reconcile`.
    waiting = Environment.objects.filter(pipelines__readiness=Readiness.PENDING, pipelines__removed_at=None)
    for environment_id in {
        *tables.values_list("environment", flat=True),
        *waiting.values_list("pk", flat=True),
    }:
        doorbell.ring(RECONCILE_TASK, environment_id)


def reset_table(table: Table, *, confirmed: bool, actor: Actor) -> None:
    """Drop its rows and history for good, and leave it as the applied revision declares it."""
    from pipelines.plane import lakehouse  # slow to import

    environment = table.environment
    actor.require(Permission.MANAGE, environment.project)
    if reason := why_unwritable(table.name, table.format):
        raise FailedPrecondition(f"There is nothing to reset. {reason}")
    if not confirmed:
        raise FailedPrecondition(
            f"Resetting {table.name} in {environment} drops all its rows and its history for good. "
            "Add --yes to go ahead."
        )
    # Recorded first, as the lake is outside the transaction: no crash can then drop rows without a trace.
    record(actor, "table.reset", environment.project, f"{environment}/{table.name}")
    with exclusively(f"reconcile-{environment.pk}"):
        table.refresh_from_db()
        table_reset.send(None, table=table)
        try:
            lakehouse.reset(lake_of(environment), table.name, None if table.removed_at else table.plan)
        except (lakehouse.LakeUnavailable, OSError) as error:
            raise Unavailable(
                f"{table.name} could not be reset. Check the lake, and try again: {error}"
            ) from error
        table_reset.send(None, table=table)
        # The reconciler has the last word, in case the table was blocked or was declared again meanwhile.
        Table.objects.filter(pk=table.pk, removed_at=None).update(
            readiness=Readiness.PENDING, readiness_reason="", **NO_DRIFT
        )
    reconcile(environment)


def reset_quarantine(table: Table, *, confirmed: bool, actor: Actor) -> None:
    """Drop the rows that the table's checks set aside, and leave the table as it is."""
    from pipelines.plane import lakehouse  # slow to import

    environment, name = table.environment, quarantine_of(table.name)
    actor.require(Permission.MANAGE, environment.project)
    try:
        if not lakehouse.format_of(lake_of(environment), name):
            raise FailedPrecondition(f"There is nothing to reset: no row of {table} has been quarantined.")
        if not confirmed:
            raise FailedPrecondition(
                f"Resetting {name} in {environment} drops all its rows for good. Add --yes to go ahead."
            )
        record(actor, "table.reset", environment.project, f"{environment}/{name}")
        lakehouse.reset(lake_of(environment), name, None)
    except (lakehouse.LakeUnavailable, OSError) as error:
        raise Unavailable(f"{name} could not be reset. Check the lake, and try again: {error}") from error


def query(environment: Environment, sql: str, *, actor: Actor) -> "Result":
    """In this process, and with no limits."""
    from pipelines.plane import exposure, reading  # slow to import

    actor.require(Permission.QUERY, environment.project)
    sql = checked_text("SQL", sql, shortest=1, longest=100_000)
    record(actor, "table.query", environment.project, str(environment), sql=sql)
    restrictions = access_of(actor, environment).restrictions
    try:
        return reading.query_as(exposure.Reader(lake_of(environment), restrictions), sql, None)
    except reading.QueryFailed as failure:
        where = f"Line {failure.line}: " if failure.line else ""
        raise InvalidArgument(f"{where}{failure.message}") from None


def _declare_access(environment: Environment, plan: ProjectPlan, tables: Mapping[str, Table]) -> None:
    """Only what is declared changes: deleting a file keeps the rows, and so must keep their protection."""
    for name in plan.layers:
        declared = {
            "description": storable(plan.layer_descriptions.get(name, "")),
            "readers": plan.access.get(name, AccessPlan()).read,
        }
        environment.layers.update_or_create(name=name, defaults=declared)
    for table in (tables[declared.name] for declared in plan.tables):
        policy = plan.access.get(table.name)
        access = policy.model_dump(mode="json") if policy else None
        if access != table.access:
            table.access = access
            table.save(update_fields=["access"])


def _declare_consumers(table: Table, consumers: Sequence[ConsumerPlan], now: datetime) -> None:
    declared = [consumer.model_dump(mode="json") for consumer in consumers]
    if declared != table.consumers:
        table.consumers = declared
        table.fresh_within = table.needs[0].freshness if consumers else None
        table.needed_since = (table.needed_since or now) if table.fresh_within else None
        table.save(update_fields=["consumers", "fresh_within", "needed_since"])


def _declare_table(table: Table, plan_json: str, format: str) -> None:
    is_as_before = (table.plan_json, table.format) == (plan_json, format)
    if is_as_before and not table.removed_at and table.readiness == Readiness.READY:
        return
    table.readiness_reason = why_unwritable(table.name, format)
    if table.readiness_reason:
        table.readiness = Readiness.BLOCKED
    # The lake must also be told when a declared table goes back to quick-start mode.
    elif plan_json or table.plan_json or table.readiness == Readiness.PENDING:
        table.readiness = Readiness.PENDING
    else:
        table.readiness = Readiness.READY
    table.plan_json, table.format, table.removed_at = plan_json, format, None
    table.drift, table.drift_reason, table.drifted_at = [], "", None  # the reconciler takes over
    table.save()


def _read_by(pipeline: PipelinePlan) -> list[str]:
    """Its sources, and those of its own tables that its SQL reads."""
    return sorted({*pipeline.sources, *(name for asset in pipeline.assets for name in asset.reads)})


def _reconcile_table(table: Table) -> None:
    from pipelines.plane import lakehouse  # slow to import

    lake = lake_of(table.environment)
    changes: tuple[str, ...] = ()
    as_read = Table.objects.filter(pk=table.pk, plan_json=table.plan_json, format=table.format)
    if reason := why_unwritable(table.name, table.format):
        as_read.update(readiness=Readiness.BLOCKED, readiness_reason=reason)
        return
    try:
        if table.plan:
            changes = lakehouse.reconcile(lake, table.plan)
        else:
            with suppress(lakehouse.TableDamaged):  # its runs will say so, and a reset releases it too
                lakehouse.release(lake, table.name)
    except (lakehouse.ChangeRefused, lakehouse.TableDamaged) as refused:
        as_read.update(readiness=Readiness.BLOCKED, readiness_reason=str(refused))
    except Exception as error:
        logger.exception("Could not reconcile %s", table.name)
        as_read.update(readiness_reason=f"The last try failed, and will be repeated: {error}")
    else:
        with transaction.atomic():
            if not as_read.update(readiness=Readiness.READY, readiness_reason=""):
                # Declared again meanwhile. Another machine may have reconciled that before our change landed.
                Table.objects.filter(pk=table.pk).update(readiness=Readiness.PENDING, readiness_reason="")
            if changes:
                target = f"{table.environment}/{table.name}"
                record(
                    Actor.system("reconciler"),
                    "table.change",
                    table.environment.project,
                    target,
                    changes=changes,
                )


def _refresh_readiness(environment: Environment) -> None:
    unready = TableUse.objects.filter(table__environment=environment).exclude(
        table__readiness=Readiness.READY
    )
    causes: dict[int, tuple[str, str]] = {}
    for use in unready.select_related("table").order_by("table__readiness", "table__name"):
        table = use.table
        if reason := why_unwritable(table.name, table.format):
            # Its readers too: the table can never exist.
            causes.setdefault(use.pipeline_id, (Readiness.BLOCKED, reason))
        elif table.readiness == Readiness.PENDING:
            reason = f"A worker has yet to create or update {table.name}. {table.readiness_reason}".rstrip()
            causes.setdefault(use.pipeline_id, (Readiness.PENDING, reason))
        elif use.writes:
            reason = f"{table.name} cannot be changed to match its declaration. {table.readiness_reason}"
            causes.setdefault(use.pipeline_id, (Readiness.BLOCKED, reason))
    changed = []
    for pipeline in environment.pipelines.all():
        cause = causes.get(pipeline.pk, (Readiness.READY, ""))
        if cause != (pipeline.readiness, pipeline.readiness_reason):
            pipeline.readiness, pipeline.readiness_reason = cause
            pipeline.save(update_fields=["readiness", "readiness_reason"])
            changed.append(pipeline.pk)
    transaction.on_commit(lambda: readiness_changed.send(None, pipeline_ids=changed), robust=True)
