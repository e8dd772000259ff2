"""Runs a page at a time, newest first. Paging by key repeats and misses none while new runs arrive."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime
from uuid import UUID

from django.db.models import Q, QuerySet

from console.errors import InvalidArgument
from runs.models import Run

_MOMENT = "%Y%m%dT%H%M%S.%fZ"


@dataclass(frozen=True)
class RunPage:
    runs: list[Run]
    older: str  # the key of the next page; empty on the last


def page_of(runs: QuerySet[Run], *, before: str, size: int, among: Collection[Q] = ()) -> RunPage:
    """With `among`, only the runs that meet one of those conditions, of which no run may meet two.

    An index gives the runs of one status in order, but not those of two. So each is asked for by itself.
    """
    runs = newest_first(runs, before=before)
    if len(among) > 1:
        keys = [
            key for each in among for key in runs.filter(each).values_list("created_at", "id")[: size + 1]
        ]
        newest = [run_id for _, run_id in sorted(keys, reverse=True)[: size + 1]]
        whole = Run.objects.filter(pk__in=newest).select_related("pipeline")
        found = list(newest_first(whole))
    else:
        found = list(runs.filter(*among)[: size + 1])
    last = found[size - 1] if len(found) > size else None
    return RunPage(found[:size], key_of(last.created_at, last.pk) if last else "")


def newest_first(runs: QuerySet[Run], *, before: str = "") -> QuerySet[Run]:
    if before:
        created_at, run_id = _read_key(before)
        # Written as a range with an exception, and not as an OR, so that it is one scan of the index.
        runs = runs.filter(created_at__lte=created_at).exclude(created_at=created_at, id__gte=run_id)
    return runs.order_by("-created_at", "-id")


def key_of(created_at: datetime, run_id: UUID) -> str:
    return f"{created_at.astimezone(UTC).strftime(_MOMENT)}_{run_id.hex}"


def _read_key(key: str) -> tuple[datetime, UUID]:
    moment, _, run_id = key.partition("_")
    try:
        return datetime.strptime(moment, _MOMENT).replace(tzinfo=UTC), UUID(run_id)
    except ValueError:
        raise InvalidArgument("This link to a page of runs is damaged. Start from the newest runs.") from None
