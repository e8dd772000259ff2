"""A range check's `min` or `max`, read as a value of the column's type."""

import re
from datetime import UTC, datetime

from pipelines.spec.column_types import family_of

_NUMBER = re.compile(r"[+-]?([0-9]{1,38}(\.[0-9]{0,38})?|\.[0-9]{1,38})([eE][+-]?[0-9]{1,3})?")
_DAY = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}([T ].+)?")


def read_bound(text: str, column_type: str) -> str:
    """The bound as every engine reads it. Raises ValueError with the remedy."""
    if family_of(column_type) == "number":
        if not _NUMBER.fullmatch(text):
            raise ValueError("Write a number, such as 0 or 99.5.")
        return text
    if family_of(column_type) == "time":
        try:
            moment = datetime.fromisoformat(text if _DAY.fullmatch(text) else "")
        except ValueError:
            raise ValueError("Write a date or a time, such as 2026-03-08 or 2026-03-08T09:30:00Z.") from None
        return str(moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment)
    if column_type != "string":
        raise ValueError("A range needs a column of numbers, times or text.")
    return text
