"""When a cron that someone has typed would fire. It is checked as pipeline.yaml's would be."""

from datetime import datetime
from itertools import islice
from typing import Any

from pydantic import TypeAdapter, ValidationError

from console.errors import InvalidArgument
from console.text import checked_text
from pipelines.spec.fires import fires_after
from pipelines.spec.schema.scalars import CronText, Zone

USUAL_COUNT = 5
_LARGEST_COUNT = 100
_YEARS = range(1970, 3000)


def preview(cron: str, zone: str, *, after: datetime, count: int) -> list[datetime]:
    cron, zone = _checked("cron", cron, CronText), _checked("timezone", zone, Zone)
    if not 1 <= count <= _LARGEST_COUNT:
        raise InvalidArgument.of("count", f"Ask for 1 to {_LARGEST_COUNT} fires.")
    if after.year not in _YEARS:
        raise InvalidArgument.of("after", f"Give a time in the years {_YEARS[0]} to {_YEARS[-1]}.")
    return list(islice(fires_after(cron, zone, after), count))


def _checked(field: str, text: str, scalar: Any) -> str:
    try:
        return TypeAdapter[str](scalar).validate_python(checked_text(field, text, longest=1000))
    except ValidationError as error:
        refusal = error.errors()[0]["ctx"]["error"]
        raise InvalidArgument.of(field, f"The {field} {refusal.problem}. {refusal.remedy}") from None
