"""The scheduler's duty to look for incidents. It reads rows, not signals, so a crash loses none."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from django.conf import settings
from django.db import transaction
from django.utils.module_loading import import_string

from console.duties import without_stopping_others
from runs.alerts import incidents, reading, starts
from runs.alerts.incidents import Ending, Finding, Look
from runs.alerts.models import Channel, Incident, Kind, Watch

KEPT_FOR = timedelta(days=90)
LAPSES_AFTER = timedelta(days=30)
_WITH_A_CHANNEL = timedelta(seconds=9)  # just under two of the duty's intervals
_WITH_NO_CHANNEL = timedelta(minutes=1)  # only the page is waiting
_LONGEST_TURN = timedelta(minutes=1)
_CHANGES_AT_ONCE = 20  # on SQLite every other writer waits for the transaction
_FROM_RUNS = (Kind.RUN_FAILED, Kind.CHECK_FAILED, Kind.NEVER_STARTED)
_ENDINGS: dict[str, str] = {
    Kind.STALE_TABLE: "The table is no longer stale.",
    Kind.NO_WORKER: "Nothing is waiting for a missing worker any more.",
    Kind.SPEND_CAP: "The pipeline is no longer at its cap, so the cap holds none of its runs.",
}


def look_for_incidents(now: datetime) -> None:
    watch = Watch.objects.first() or start_watching(now)
    if watch.due_at > now:
        return
    if not Watch.objects.filter(turn=watch.turn).update(turn=watch.turn + 1, due_at=now + _LONGEST_TURN):
        return
    watch.turn += 1
    ran = reading.read_news(now)
    if _is_time(60, watch, now):
        with without_stopping_others("Looking at schedules for incidents"):
            _end_what_cannot_recover(now)
            starts.note_overdue_ticks(watch.looked_at, now)
    for kind, (source, seconds) in settings.ALERT_SOURCES.items():
        if _is_time(seconds, watch, now):
            with without_stopping_others(source):
                _consult(source, kind, watch, ran, now)
    pause = _WITH_A_CHANNEL if Channel.objects.exists() else _WITH_NO_CHANNEL
    Watch.objects.filter(turn=watch.turn).update(looked_at=now, due_at=now + pause)


@transaction.atomic
def start_watching(now: datetime) -> Watch:
    """The runs that ended before the first call are history."""
    incidents.lock()
    watch, is_new = Watch.objects.get_or_create(defaults={"due_at": now})
    if is_new:
        reading.skip_history()
    return watch


def forget_old_incidents(now: datetime) -> None:
    """One that no later run has ended lapses without a notice, so that its next occurrence is news again."""
    with transaction.atomic():
        incidents.lock()
        quiet = Incident.objects.filter(ended_at=None, kind__in=_FROM_RUNS, last_at__lt=now - LAPSES_AFTER)
        quiet.update(ended_at=now, outstanding={}, ending=f"It lapsed after {LAPSES_AFTER.days} quiet days.")
    old = Incident.objects.filter(ended_at__lt=now - KEPT_FOR)
    while some := list(old.values_list("pk", flat=True)[:500]):
        Incident.objects.filter(pk__in=some).delete()


def _is_time(seconds: float, watch: Watch, now: datetime) -> bool:
    """True for one look in each such period, whichever scheduler makes it."""
    return not watch.looked_at or now.timestamp() // seconds != watch.looked_at.timestamp() // seconds


def _end_what_cannot_recover(now: datetime) -> None:
    still_open = Incident.objects.filter(ended_at=None, kind__in=_FROM_RUNS)
    unscheduled = still_open.filter(key__endswith=starts.SCHEDULED, kind=Kind.NEVER_STARTED).filter(
        pipeline__schedule__next_fire_at=None
    )
    for found, text in (
        (still_open.exclude(pipeline__removed_at=None), "The pipeline is no longer declared."),
        (unscheduled, "The schedule is paused, or no longer declared."),
    ):
        while found.exists():
            with transaction.atomic():
                incidents.lock()
                for incident in found[:_CHANGES_AT_ONCE]:
                    incidents.end(incident, Ending(text, now), now=now)


def _consult(source: str, kind: str, watch: Watch, ran: Sequence[int], now: datetime) -> None:
    open_keys = frozenset(Incident.objects.filter(kind=kind, ended_at=None).values_list("key", flat=True))
    findings = {each.key: each for each in import_string(source)(Look(now, watch.looked_at, open_keys, ran))}
    current = {key for key, finding in findings.items() if not finding.ending}
    # What began and ended between two looks is still told, once.
    fleeting = findings.keys() - current - open_keys
    fleeting -= set(Incident.objects.filter(kind=kind, key__in=fleeting).values_list("key", flat=True))
    changed = sorted((current ^ open_keys) | fleeting)
    for first in range(0, len(changed), _CHANGES_AT_ONCE):
        with transaction.atomic():
            incidents.lock()
            if not Watch.objects.filter(turn=watch.turn).exists():
                return  # we stalled, and another scheduler has seen a later state
            for key in changed[first : first + _CHANGES_AT_ONCE]:
                _apply(kind, key, findings.get(key), watch.looked_at, now)


def _apply(kind: str, key: str, finding: Finding | None, previous: datetime | None, now: datetime) -> None:
    incident = Incident.objects.filter(kind=kind, key=key, ended_at=None).first()
    if finding and not incident:
        incident = incidents.record(incidents.draft(kind, finding), finding)
        # However long ago it is dated, it was not so at the previous look.
        incidents.announce(incident, news_at=max(finding.at, previous or finding.at), now=now)
    ending = finding.ending if finding else Ending(_ENDINGS.get(kind, "It is over."), now)
    if incident and ending:
        incidents.end(incident, ending, now=now)
