"""Runs a page at a time, newest first. Paging by key repeats and misses none while new runs arrive."""

from dataclasses import dataclass
from datetime import UTC, datetime
from uuid import UUID

from django.db.models import QuerySet

from console.errors import InvalidArgument
from runs.models import Run

_MOMENT = "%Y%m%dT%H%M%S.%fZ"


@dataclass(frozen=True)
class RunPage:
    runs: list[Run]
    older: str  # the key of the next page; empty on the last


def page_of(runs: QuerySet[Run], *, before: str, size: int) -> RunPage:
    if before:
        created_at, run_id = _read_key(before)
        # Written as a range with an exception, and not as an OR, so that it is one scan of the index.
        runs = runs.filter(created_at__lte=created_at).exclude(created_at=created_at, id__gte=run_id)
    found = list(runs.order_by("-created_at", "-id")[: size + 1])
    return RunPage(found[:size], _key(found[size - 1]) if len(found) > size else "")


def _key(run: Run) -> str:
    return f"{run.created_at.astimezone(UTC).strftime(_MOMENT)}_{run.pk.hex}"


def _read_key(key: str) -> tuple[datetime, UUID]:
    moment, _, run_id = key.partition("_")
    try:
        return datetime.strptime(moment, _MOMENT).replace(tzinfo=UTC), UUID(run_id)
    except ValueError:
        raise InvalidArgument("This link to a page of runs is damaged. Start from the newest runs.") from None
