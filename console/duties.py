"""Duties, which the scheduler's loops repeat: when one is due, and how it survives a fault."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cached_property, update_wrapper
from typing import Any

from django.db import InterfaceError, OperationalError, connection
from django.db.models import QuerySet

Duty = Callable[[datetime], object]

DATABASE_TROUBLE = (InterfaceError, OperationalError)  # no item's fault: the loop reconnects and tries again

logger = logging.getLogger(__name__)


class TimedDuty:
    def __init__(self, duty: Duty, rows: QuerySet[Any], field: str) -> None:
        self._duty = duty
        self._earliest = rows.filter(**{f"{field}__isnull": False}).order_by(field).values_list(field)[:1]
        update_wrapper(self, duty)

    def __call__(self, now: datetime) -> None:
        self._duty(now)

    def due_at(self) -> datetime | None:
        with connection.cursor() as cursor:
            cursor.execute(*self._statement)
            row = cursor.fetchone()
        return row and row[0].replace(tzinfo=UTC)  # SQLite's times are in UTC, and do not say so

    @cached_property
    def _statement(self) -> tuple[str, Any]:
        # Compiled once, because building queries would be most of what an idle scheduler does.
        return self._earliest.query.sql_with_params()


def due_at(rows: QuerySet[Any], field: str) -> Callable[[Duty], TimedDuty]:
    """A loop performs this duty from the earliest `field` among `rows`, and wakes for that moment."""
    return lambda duty: TimedDuty(duty, rows, field)


@contextmanager
def without_stopping_others(what: str) -> Iterator[None]:
    """Around one item of a duty, so that a fault in it does not keep the rest waiting."""
    try:
        yield
    except DATABASE_TROUBLE:
        raise
    except Exception:
        logger.exception("%s failed, and will be tried again", what)
