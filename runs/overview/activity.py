"""What is running in an environment, what starts next, and its last 24 hours."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from django.db.models import Count, Func
from django.utils import timezone
from django.utils.safestring import SafeString

from console.projects.models import Environment
from console.templatetags.icons import in_words, tone
from console.templatetags.quantities import counted, duration
from runs.models import Run, Task, run_url
from runs.recency import last_runs, runs_after
from runs.schedules.models import Schedule
from runs.states import IN_FLIGHT, UNFINISHED_TASKS, RunStatus
from runs.track_records import recent_runs

_LISTED = 6
_LANES = 10
_RUNS_IN_A_LANE = 100
_RUNS_THAT_CHOOSE_LANES = 200
_DAY, _HOUR = timedelta(hours=24), timedelta(hours=1)
_SLACK = timedelta(minutes=1)  # a run of seconds may take twice its usual time and mean nothing by it
_TONES = ("bad", "warn", "busy", "quiet", "good")  # from the bottom of a column up


@dataclass(frozen=True)
class Progress:
    run: Run
    done: int
    elapsed: timedelta
    usual: timedelta | None

    @property
    def is_slow(self) -> bool:
        return self.usual is not None and self.elapsed > 2 * self.usual + _SLACK


def running_now(environment: Environment, now: datetime) -> tuple[list[Progress], int]:
    """Those that began first, and how many there are. One that lacks a worker is waiting, not running."""
    in_flight = environment.runs.filter(status__in=IN_FLIGHT, wait__isnull=True)
    keys = sorted(in_flight.values_list("created_at", "pk"))
    first = Run.objects.filter(pk__in=[run_id for _, run_id in keys[:_LISTED]])
    shown = ("pipeline__name", "number", "status", "task_count", "created_at", "admitted_at", "started_at")
    runs = list(first.select_related("pipeline").only(*shown).order_by("created_at"))
    ended = Task.objects.filter(run__in=runs).exclude(status__in=UNFINISHED_TASKS)
    done = dict(ended.values_list("run").annotate(Count("pk")))
    records = recent_runs([run.pipeline for run in runs])
    return [
        Progress(
            run,
            done.get(run.pk, 0),
            now - (run.started_at or run.admitted_at or run.created_at),
            records[run.pipeline_id].median_duration,
        )
        for run in runs
    ], len(keys)


def next_up(environment: Environment, now: datetime) -> list[Schedule]:
    coming = Schedule.objects.filter(pipeline__environment=environment, due_at__gte=now)
    return list(coming.select_related("pipeline").order_by("due_at", "pipeline__name")[:_LISTED])


class Bar(NamedTuple):
    """Measured in percent of the chart."""

    x: float
    width: float
    tone: str
    title: str
    link: str = ""
    y: float = 0
    height: float = 100


@dataclass
class Lane:
    name: str
    bars: list[Bar] = field(default_factory=list)
    failed: int = 0
    undrawn_until: float = 0  # it has more runs than are drawn, up to here

    def drawing(self) -> SafeString:
        """A template would take several times as long over a thousand bars. No text here is a user's."""
        return SafeString(
            "".join(
                f'<a href="{bar.link}" tabindex="-1"><rect class="{bar.tone}" x="{bar.x}%" '
                f'width="{bar.width}%"><title>{bar.title}</title></rect></a>'
                for bar in self.bars
            )
        )


class _Hour(Func):
    """In UTC. Django's TruncHour converts each row's zone, and on SQLite calls Python to do so."""

    template = "date_bin('1 hour', %(expressions)s, '2000-01-01 00:00+00')"

    def as_sqlite(self, compiler: Any, connection: Any, **extra: Any) -> Any:
        return self.as_sql(compiler, connection, template="substr(%(expressions)s, 1, 13) || ':00:00'")


class Day:
    """Every run counted by the hour, and lanes for a few pipelines: `first`, then the latest to run."""

    def __init__(self, environment: Environment, first: Iterable[int], now: datetime) -> None:
        self.now, self.since = now, now - _DAY
        # Naming every status lets the count be read from one index alone.
        runs = environment.runs.filter(status__in=RunStatus.values, created_at__gte=self.since)
        hours = runs.values_list(_Hour("created_at"), "status").annotate(Count("status"))
        self._hours: dict[datetime, Counter[str]] = defaultdict(Counter)
        for hour, status, count in hours:
            self._hours[hour][tone(status)] += count
        self.totals = sum(self._hours.values(), Counter[str]())
        self.count = self.totals.total()
        latest = environment.runs.filter(created_at__gte=self.since).order_by("-created_at", "-id")
        candidates = dict.fromkeys(
            [*first, *latest.values_list("pipeline", flat=True)[:_RUNS_THAT_CHOOSE_LANES]]
        )
        self.has_more_lanes = len(candidates) > _LANES or self.count > _RUNS_THAT_CHOOSE_LANES
        self.lanes = self._lanes(list(candidates)[:_LANES])

    def columns(self) -> list[Bar]:
        tallest, bars = max((counts.total() for counts in self._hours.values()), default=1), []
        for hour, counts in self._hours.items():
            left, right, top = self._x(hour), self._x(hour + _HOUR), 100.0
            runs = counted(counts.total(), "run")
            title = f"{timezone.localtime(hour):%H:%M}: {runs}, {counts['bad']:,} failed"
            # One failure among a thousand runs must still show.
            heights = {name: max(80 * counts[name] / tallest, 5) for name in _TONES if counts[name]}
            for name, height in heights.items():
                top -= height
                bars.append(
                    Bar(left, round(right - left, 2), name, title, y=round(top, 1), height=round(height, 1))
                )
        return bars

    def marks(self) -> list[tuple[float, str]]:
        """Every fourth hour of the viewer's clock."""
        first = timezone.localtime(self.since).replace(minute=0, second=0, microsecond=0).astimezone(UTC)
        hours = (timezone.localtime(first + count * _HOUR) for count in range(2, 23))
        return [(self._x(hour), f"{hour:%H:%M}") for hour in hours if hour.hour % 4 == 0]

    def _x(self, moment: datetime) -> float:
        return round(min(max((moment - self.since) / _DAY, 0), 1) * 100, 2)

    def _lanes(self, pipeline_ids: list[int]) -> list[Lane]:
        lanes, floors = {}, {}
        for pk, name, last in last_runs(pipeline_ids).values_list("pipeline", "pipeline__name", "number"):
            lanes[pk], floors[pk] = Lane(name), last - _RUNS_IN_A_LANE
        # With one run more than is drawn, which tells whether there are more.
        runs = runs_after({pk: floor - 1 for pk, floor in floors.items()})
        in_period = runs.exclude(finished_at__lt=self.since)
        columns = ("pk", "pipeline", "number", "status", "created_at", "started_at", "finished_at")
        for run_id, pk, number, status, created_at, started_at, finished_at in in_period.values_list(
            *columns
        ):
            start, end = started_at or created_at, finished_at or self.now
            if number == floors[pk]:
                lanes[pk].undrawn_until = self._x(end)
                continue
            title = f"#{number} {in_words(status).lower()}, {duration(end - start)}"
            width = max(self._x(end) - self._x(start), 0.35)
            x = min(self._x(start), 100 - width)
            lanes[pk].bars.append(Bar(round(x, 2), round(width, 2), tone(status), title, run_url(run_id)))
            lanes[pk].failed += tone(status) == "bad"
        for lane in lanes.values():
            lane.bars.sort(key=lambda bar: (-_TONES.index(bar.tone), bar.x))  # a failure is never covered
        return [lanes[pk] for pk in pipeline_ids if pk in lanes and lanes[pk].bars]
