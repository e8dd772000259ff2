"""The log as CSV, in constant memory."""

import csv
import io
import json
from collections.abc import Iterable, Iterator, Sequence

from django.db.models import QuerySet

from console.accounts.actors import Actor
from console.accounts.roles import Permission
from console.audit.actions import record
from console.audit.models import AuditRecord
from console.audit.queries import in_batches
from console.spreadsheets import inert

_COLUMNS = ("id", "time", "actor", "principal", "action", "project", "target", "detail")


def export_csv(records: QuerySet[AuditRecord], *, filters: dict[str, str], actor: Actor) -> Iterator[str]:
    """`records` are the actor's `readable_records`, narrowed by `filters`. The export is itself recorded."""
    actor.require_somewhere(Permission.READ_AUDIT)
    record(actor, "audit.export", None, "", filters=filters)
    return _as_csv(records)


def _as_csv(records: QuerySet[AuditRecord]) -> Iterator[str]:
    yield _lines([_COLUMNS])
    for batch in in_batches(records):
        yield _lines(map(_cells, batch))


def _cells(entry: AuditRecord) -> Sequence[str]:
    return (
        str(entry.pk),
        entry.at.isoformat(),
        entry.actor_name,
        entry.principal,
        entry.action,
        entry.project,
        entry.target,
        json.dumps(entry.detail, ensure_ascii=False, sort_keys=True),
    )


def _lines(rows: Iterable[Sequence[str]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(map(inert, row) for row in rows)
    return text.getvalue()
