"""Reading the log, newest first. Paging by id repeats and misses no record while new ones arrive."""

from collections.abc import Iterator
from dataclasses import dataclass

from django.db.models import QuerySet

from console.accounts.actors import Actor
from console.accounts.roles import Permission
from console.audit.models import AuditRecord
from console.projects.queries import projects_where

_BATCH = 1000


@dataclass(frozen=True)
class RecordPage:
    records: list[AuditRecord]
    older: int | None  # the key of the next page; None on the last


def readable_records(actor: Actor) -> QuerySet[AuditRecord]:
    actor.require_somewhere(Permission.READ_AUDIT)
    records = AuditRecord.objects.all()
    if actor.can(Permission.READ_AUDIT, None):
        return records
    return records.filter(project__in=projects_where(actor, Permission.READ_AUDIT).values("slug"))


def page_of(records: QuerySet[AuditRecord], *, before: int | None, size: int) -> RecordPage:
    if before is not None:
        records = records.filter(pk__lt=before)
    found = list(records.order_by("-pk")[: size + 1])
    return RecordPage(found[:size], found[size - 1].pk if len(found) > size else None)


def in_batches(records: QuerySet[AuditRecord]) -> Iterator[list[AuditRecord]]:
    """Each batch is a query of its own, so a slow download keeps no cursor open."""
    page = page_of(records, before=None, size=_BATCH)
    yield page.records
    while page.older is not None:
        page = page_of(records, before=page.older, size=_BATCH)
        yield page.records
