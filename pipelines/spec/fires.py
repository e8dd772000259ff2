"""When a cron fires. The preview and the scheduler both ask `fires_after`, so they cannot disagree.

Clock changes follow Vixie cron. A fixed time fires once: at its first occurrence, or right after the gap that
skips it. A cron whose minute or hour starts with `*` follows real time, through both copies of an hour.
"""

from bisect import bisect_right
from collections import deque
from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache
from itertools import product, takewhile
from zoneinfo import ZoneInfo

from croniter import CroniterBadDateError, croniter

from pipelines.spec.cron import SHORTHANDS, parse_cron

_DAY = timedelta(days=1)
_MINUTE = timedelta(minutes=1)
_LONGEST_SILENCE = timedelta(days=41 * 366)  # 29 February can take 40 years to return to a weekday


def fields_of(cron: str) -> list[str]:
    return SHORTHANDS.get(cron.strip(), cron).split()


def fires_after(cron: str, zone: str, moment: datetime) -> Iterator[datetime]:
    """Every fire later than `moment`, in order and in UTC. There are none if clock changes skip them all."""
    day, last = moment.astimezone(ZoneInfo(zone)).date(), moment.astimezone(UTC)
    while (day := _first_day_from(cron, day)) - last.date() < _LONGEST_SILENCE:
        fires = _fires_on(cron, zone, day)
        for fire in fires[bisect_right(fires, last) :]:
            yield fire
            last = fire
        day += _DAY


def last_fires(cron: str, zone: str, *, first: datetime, until: datetime, count: int) -> list[datetime]:
    """The newest `count` fires from `first` to `until`, both included, oldest first.

    It looks back only as far as it must, so a year of minutes costs no more than an hour of them.
    """
    before_first, reach = first - timedelta(microseconds=1), count * _MINUTE
    while True:
        start = max(until - reach, before_first)
        fires = deque(takewhile(lambda fire: fire <= until, fires_after(cron, zone, start)), maxlen=count)
        if len(fires) == count or start == before_first:
            return list(fires)
        reach *= 2


@lru_cache(maxsize=4096)
def _first_day_from(cron: str, day: date) -> date:
    # croniter is given only plain lists, one day field at a time where either may match, and no zone:
    # its own reading of ranges, of the two day fields and of clock changes is not Vixie's.
    parsed = parse_cron(cron)
    days, months, weekdays = _listed(parsed.days, 31), _listed(parsed.months, 12), _listed(parsed.weekdays, 7)
    alternatives = [(days, "*"), ("*", weekdays)] if parsed.either_day_matches else [(days, weekdays)]
    eve = datetime.combine(day, time()) - _MINUTE
    return min(_next_day(f"0 0 {days} {months} {weekdays}", eve) for days, weekdays in alternatives)


def _listed(values: frozenset[int], possible: int) -> str:
    return "*" if len(values) == possible else ",".join(map(str, sorted(values)))


def _next_day(expression: str, eve: datetime) -> date:
    try:
        return croniter(expression, eve, day_or=False).get_next(datetime).date()
    except CroniterBadDateError:
        return date.max


@lru_cache(maxsize=512)
def _fires_on(cron: str, zone: str, day: date) -> tuple[datetime, ...]:
    parsed, place = parse_cron(cron), ZoneInfo(zone)
    is_fixed = not any(field.startswith("*") for field in fields_of(cron)[:2])
    fires = set()
    for hour, minute in product(parsed.hours, parsed.minutes):
        clock = datetime.combine(day, time(hour, minute), place)
        if is_fixed:
            while not _occurrences(clock):
                clock += _MINUTE
            fires.add(min(_occurrences(clock)))
        else:
            fires |= _occurrences(clock)
    return tuple(sorted(fires))


def _occurrences(clock: datetime) -> set[datetime]:
    """When the zone's clocks show this time: never in a gap, and twice when they go back."""
    first, second = clock.astimezone(UTC), clock.replace(fold=1).astimezone(UTC)
    return {first, second} if first <= second else set()
