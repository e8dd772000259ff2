"""Durations as a project writes them: 45m, 2h, 1h30m."""

import re
from datetime import timedelta

LONGEST = timedelta(days=3650)

_SECONDS = {"h": 3600, "m": 60, "s": 1, "ms": 0.001}
_PART = re.compile(r"([0-9]{1,12}(?:\.[0-9]{1,9})?)(h|ms|m|s)")
DURATION = re.compile(rf"(?:{_PART.pattern}){{1,4}}")


def parse_duration(text: str) -> timedelta:
    """Raises ValueError, saying what to write."""
    if not DURATION.fullmatch(text):
        raise ValueError("Write hours, minutes or seconds, such as 30s, 45m or 1h30m. A day is 24h.")
    seconds = sum(float(number) * _SECONDS[unit] for number, unit in _PART.findall(text))
    # The bound keeps a deadline computed from any duration inside the calendar.
    if seconds > LONGEST.total_seconds():
        raise ValueError(f"Write at most {spell_duration(LONGEST)}.")
    return timedelta(seconds=seconds)


def spell_duration(duration: timedelta) -> str:
    minutes, rest = divmod(duration, timedelta(minutes=1))
    hours, minutes = divmod(minutes, 60)
    seconds = f"{rest.total_seconds():f}".rstrip("0").rstrip(".")
    parts = ((str(hours), "h"), (str(minutes), "m"), (seconds, "s"))
    return "".join(amount + unit for amount, unit in parts if amount != "0") or "0s"
