"""The log as CSV, in constant memory."""

import csv
import io
import json
from collections.abc import Iterable, Iterator, Sequence

from django.db.models import QuerySet

from console.audit.models import AuditRecord
from console.audit.queries import in_batches
from console.spreadsheets import inert

_COLUMNS = ("id", "time", "actor", "principal", "action", "project", "target", "detail")


def as_csv(records: QuerySet[AuditRecord]) -> Iterator[str]:
    yield _lines([_COLUMNS])
    for batch in in_batches(records):
        yield _lines(map(_cells, batch))


def _cells(record: AuditRecord) -> Sequence[str]:
    return (
        str(record.pk),
        record.at.isoformat(),
        record.actor_name,
        record.principal,
        record.action,
        record.project,
        record.target,
        json.dumps(record.detail, ensure_ascii=False, sort_keys=True),
    )


def _lines(rows: Iterable[Sequence[str]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(map(inert, row) for row in rows)
    return text.getvalue()
