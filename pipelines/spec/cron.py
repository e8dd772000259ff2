"""The cron grammar: Vixie's five fields and five shorthands.

Cron libraries accept more than this and give some of it surprising meanings, so every expression is checked
here before one of them sees it.
"""

import calendar
import re
from dataclasses import dataclass

SHORTHANDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}

_TERM = re.compile(r"(?:\*|(?P<first>\w{1,9})(?:-(?P<last>\w{1,9}))?)(?:/(?P<step>[0-9]{1,4}))?", re.ASCII)
_LEAP_YEAR = 2024
_SUNDAY_AT_THE_END = 7


@dataclass(frozen=True)
class _Field:
    name: str
    lowest: int
    highest: int
    words: tuple[str, ...] = ()


_MONTH_WORDS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_FIELDS = (
    _Field("minute", 0, 59),
    _Field("hour", 0, 23),
    _Field("day of month", 1, 31),
    _Field("month", 1, 12, _MONTH_WORDS),
    _Field("day of week", 0, _SUNDAY_AT_THE_END, ("sun", "mon", "tue", "wed", "thu", "fri", "sat")),
)


@dataclass(frozen=True)
class Cron:
    minutes: frozenset[int]
    hours: frozenset[int]
    days: frozenset[int]
    months: frozenset[int]
    weekdays: frozenset[int]  # 0 is Sunday
    either_day_matches: bool  # otherwise a date must match both day fields


def parse_cron(text: str) -> Cron:
    """Raises ValueError, saying what to write."""
    written = SHORTHANDS.get(text.strip(), text).split()
    if len(written) != len(_FIELDS):
        raise ValueError(
            "Write five fields (minute, hour, day of month, month, day of week) with none for seconds, "
            f"or one of {', '.join(SHORTHANDS)}."
        )
    minutes, hours, days, months, weekdays = (
        frozenset(value for term in terms.split(",") for value in _expand(term, field))
        for terms, field in zip(written, _FIELDS, strict=True)
    )
    either_day_matches = not written[2].startswith("*") and not written[4].startswith("*")
    longest_month = max(calendar.monthrange(_LEAP_YEAR, month)[1] for month in months)
    if not either_day_matches and min(days) > longest_month:
        raise ValueError(f"It would never fire: choose a month that has a day {min(days)}.")
    return Cron(minutes, hours, days, months, frozenset(day % 7 for day in weekdays), either_day_matches)


def _expand(term: str, field: _Field) -> range:
    match = _TERM.fullmatch(term)
    if not match:
        raise _not_a_value(term, field)
    first, last = field.lowest, field.highest
    if match["first"]:
        first = _number(match["first"], field)
        if match["last"]:
            last = _number(match["last"], field)
        elif not match["step"]:
            last = first
    if first > 0 and (match["last"] or "").lower() == "sun":
        last = _SUNDAY_AT_THE_END
    if first > last:
        raise ValueError(f"The {field.name} range {term} runs backwards: write it as two ranges.")
    step = int(match["step"] or 1)
    if not 1 <= step <= field.highest:
        raise ValueError(f"A step in the {field.name} is 1 to {field.highest}.")
    return range(first, last + 1, step)


def _number(word: str, field: _Field) -> int:
    if word.lower() in field.words:
        return field.lowest + field.words.index(word.lower())
    if word.isdigit() and field.lowest <= int(word) <= field.highest:
        return int(word)
    raise _not_a_value(word, field)


def _not_a_value(term: str, field: _Field) -> ValueError:
    return ValueError(
        f"'{term}' is no {field.name}: write {field.lowest} to {field.highest}, *, a range, a list or a "
        "step. L, W, # and ? are not accepted."
    )
