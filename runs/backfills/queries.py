from collections.abc import Sequence
from uuid import UUID

from django.core.exceptions import ValidationError
from django.db.models import Count, QuerySet

from console.accounts.actors import Actor
from console.errors import NotFound
from console.projects.models import Environment
from runs.backfills.models import Backfill, BackfillPartition, BackfillStatus, PartitionStatus

Counts = dict[str, int]  # of a backfill's partitions, for every status


def get_backfill(actor: Actor, backfill_id: object) -> Backfill:
    visible = Backfill.objects.filter(actor.sees("pipeline__environment__project"))
    try:
        return visible.select_related("pipeline__environment__project").get(pk=str(backfill_id))
    except (Backfill.DoesNotExist, ValidationError):
        raise NotFound("There is no such backfill that you can see. Check its id.") from None


def started_backfills(environment: Environment) -> QuerySet[Backfill]:
    """Newest first. A draft is reached only by its id."""
    backfills = Backfill.objects.filter(pipeline__environment=environment).exclude(
        status=BackfillStatus.DRAFT
    )
    return backfills.select_related("pipeline__environment").order_by("-created_at", "-id")


def with_counts(backfills: Sequence[Backfill]) -> list[tuple[Backfill, Counts]]:
    counts: dict[UUID, Counts] = {
        backfill.pk: dict.fromkeys(PartitionStatus.values, 0) | {"pending": len(backfill.draft_keys)}
        for backfill in backfills
    }
    groups = BackfillPartition.objects.filter(backfill__in=counts).values_list("backfill", "status")
    for backfill_id, status, count in groups.annotate(Count("pk")):
        counts[backfill_id][status] = count
    return [(backfill, counts[backfill.pk]) for backfill in backfills]


def counts_of(backfill: Backfill) -> Counts:
    return with_counts([backfill])[0][1]


def partitions_in(backfill: Backfill, *, start: int = 0, most: int | None = None) -> list[BackfillPartition]:
    """In order, from position `start`. A draft's are not saved."""
    end = backfill.total if most is None else start + most
    if backfill.status == BackfillStatus.DRAFT:
        keys = enumerate(backfill.draft_keys[start:end], start)
        return [BackfillPartition(position=position, key=key) for position, key in keys]
    return list(backfill.partitions.filter(position__gte=start, position__lt=end).order_by("position"))
