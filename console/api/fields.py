"""Between the fields of messages and Python's own values."""

from datetime import datetime, timedelta

from protobuf import Message
from protobuf.wkt import Duration, Timestamp

from console.errors import InvalidArgument


def require_fields(request: Message, *names: str) -> None:
    missing = [
        field.json_name for field in request.desc().fields if field.name in names and field not in request
    ]
    if missing:
        raise InvalidArgument(
            f"The request needs {' and '.join(missing)}.", fields=dict.fromkeys(missing, "It is required.")
        )


def moment(value: Timestamp) -> datetime:
    """Raises OverflowError outside the calendar. `to_datetime` rounds up, so it fails on the last instant."""
    return Timestamp(seconds=value.seconds).to_datetime() + timedelta(microseconds=value.nanos // 1000)


def timestamp(value: datetime | None) -> Timestamp | None:
    return None if value is None else Timestamp.from_datetime(value)


def duration(value: timedelta | None) -> Duration | None:
    return None if value is None else Duration.from_timedelta(value)
