"""Icons, and statuses: always an icon and a word as well as a colour."""

from functools import cache

from django import template
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe
from lucide.templatetags.lucide import lucide

register = template.Library()

# The icon and the tone of each word that a run, a hold, a token or anything else can have as its status.
_STATUSES = {
    "pending": ("circle-dashed", "quiet"),
    "queued": ("clock", "quiet"),
    "held": ("circle-pause", "warn"),
    "admitted": ("circle-play", "busy"),
    "running": ("loader-circle", "busy"),
    "retrying": ("rotate-cw", "warn"),
    "cancelling": ("circle-stop", "warn"),
    "succeeded": ("circle-check", "good"),
    "failed": ("circle-x", "bad"),
    "timed_out": ("timer-off", "bad"),
    "cancelled": ("ban", "quiet"),
    "upstream_failed": ("circle-minus", "quiet"),
    "skipped": ("skip-forward", "quiet"),
    "blocked": ("triangle-alert", "bad"),
    "applied": ("circle-check", "good"),
    "refused": ("circle-x", "bad"),
    "in_force": ("circle-pause", "warn"),
    "released": ("circle-play", "quiet"),
    "expired": ("clock", "quiet"),
    "revoked": ("ban", "quiet"),
    "disabled": ("ban", "quiet"),
    "unreadable": ("unplug", "bad"),
    "passed": ("circle-check", "good"),
    "warned": ("triangle-alert", "warn"),
    "starting": ("circle-play", "busy"),
    "stopping": ("circle-stop", "warn"),
    "stopped": ("circle-stop", "quiet"),
    "unreported": ("server-off", "bad"),
    "alive": ("circle-check", "good"),
    "lost": ("server-off", "bad"),
}


@register.simple_tag
@cache
def icon_shapes(name: str) -> SafeString:
    """A Lucide icon without its <svg>, whose attributes the stylesheet supplies once for all."""
    drawing = lucide(name).partition(">")[2].rpartition("<")[0]
    return mark_safe("".join(line.strip() for line in drawing.splitlines()))


@register.simple_tag
@cache
def icon(name: str) -> SafeString:
    return format_html('<svg class="icon" viewBox="0 0 24 24" aria-hidden="true">{}</svg>', icon_shapes(name))


@register.simple_tag
@cache
def status(word: str) -> SafeString:
    return format_html(
        '<span class="status {} is-{}">{}<span>{}</span></span>',
        tone(word),
        word,
        icon(status_icon(word)),
        in_words(word),
    )


@register.filter
def status_icon(word: str) -> str:
    return _STATUSES[word][0]


@register.filter
def tone(word: str) -> str:
    return _STATUSES[word][1]


@register.filter
def in_words(word: str) -> str:
    return word.replace("_", " ").capitalize()
