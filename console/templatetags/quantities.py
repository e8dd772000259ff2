"""Times, durations and counts as a person reads them. Times are in the viewer's zone."""

from datetime import datetime, timedelta

from django import template
from django.utils import timezone
from django.utils.safestring import SafeString

register = template.Library()

ABSENT = "\N{EN DASH}"


@register.filter
def duration(length: timedelta | float | None) -> str:
    if not isinstance(length, timedelta | float | int):
        return ABSENT
    seconds = max(length.total_seconds() if isinstance(length, timedelta) else length, 0)
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 9.95:
        return f"{seconds:.1f} s"
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    parts = ((hours, "h"), (minutes, "min")) if hours else ((minutes, "min"), (seconds, "s"))
    return " ".join(f"{amount} {unit}" for amount, unit in parts if amount)


@register.filter
def relative(moment: datetime | None) -> str:
    """As "5 min ago" or "in 2 h", with the exact time on hover."""
    if not moment:
        return ABSENT
    seconds = (timezone.now() - moment).total_seconds()
    if -1 < seconds < 10:
        return _time(moment, "just now")
    distance = _roughly(abs(seconds))
    return _time(moment, f"{distance} ago" if seconds > 0 else f"in {distance}")


@register.filter
def clock(moment: datetime | None) -> str:
    """As "Mar 8, 14:05 CET"."""
    if not moment:
        return ABSENT
    local = timezone.localtime(moment)
    year = "" if local.year == timezone.localtime().year else f" {local.year}"
    return _time(moment, f"{local:%b} {local.day}{year}, {local:%H:%M %Z}")


@register.filter
def number(amount: int | None) -> str:
    return f"{amount:,}" if isinstance(amount, int) else ABSENT


@register.filter
def counted(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"


@register.filter
def size(size_bytes: int | None) -> str:
    if not isinstance(size_bytes, int):
        return ABSENT
    amount = float(size_bytes)
    for unit in ("B", "KiB", "MiB", "GiB"):
        if amount < 1024:
            return f"{amount:.{1 if unit != 'B' and amount < 100 else 0}f} {unit}"
        amount /= 1024
    return f"{amount:,.1f} TiB"


def _roughly(seconds: float) -> str:
    if seconds < 59.5:
        return f"{seconds:.0f} s"
    if seconds < 59.5 * 60:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.0f} h" if seconds < 48 * 3600 else f"{seconds / 86400:.0f} days"


def _time(moment: datetime, text: str) -> SafeString:
    """No text here is a user's, and a list has too many times to escape each."""
    local = moment.astimezone(timezone.get_current_timezone())
    stamp = local.isoformat("T", "seconds")
    exact = f"{stamp[:10]} {stamp[11:19]} {local.tzname()}"
    return SafeString(f'<time datetime="{stamp}" title="{exact}">{text}</time>')
