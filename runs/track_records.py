"""How pipelines have been doing, in three queries however many there are."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from statistics import median
from typing import Any, NamedTuple
from uuid import UUID

from django.db.models import Count, FloatField, Func
from django.utils.safestring import SafeString

from console.templatetags.icons import in_words, tone
from pipelines.models import Pipeline
from runs.models import Run, run_url
from runs.recency import last_runs, runs_after
from runs.states import FINISHED, RunStatus

_STRIP_LENGTH = 10
_RUNS_FOR_MEDIAN = 20
_SUCCESS_PERIOD = timedelta(days=30)
# A cancelled run says nothing about whether the pipeline works.
_VERDICTS = (RunStatus.SUCCEEDED, RunStatus.FAILED, RunStatus.TIMED_OUT)


class RecentRun(NamedTuple):
    """A page has a thousand of these, which as models would take most of its time."""

    number: int
    pk: UUID
    status: str
    seconds: float | None  # that it ran for

    def get_absolute_url(self) -> str:
        return run_url(self.pk)


class _SecondsBetween(Func):
    """Of the later time, then the earlier. Reading both into Python would take longer than all the rest."""

    template, arg_joiner = "date_part('epoch', %(expressions)s)", " - "
    output_field = FloatField()

    def as_sqlite(self, compiler: Any, connection: Any, **extra: Any) -> Any:
        template = "round((julianday(%(expressions)s)) * 86400, 3)"
        return self.as_sql(compiler, connection, template=template, arg_joiner=") - julianday(")


@dataclass
class TrackRecord:
    pipeline: Pipeline
    recent: list[RecentRun] = field(default_factory=list)  # oldest first
    last_run_at: datetime | None = None
    succeeded: int = 0
    judged: int = 0
    finished: int = 0  # those judged and those cancelled

    @property
    def last_run(self) -> RecentRun | None:
        return self.recent[-1] if self.recent else None

    @property
    def strip(self) -> list[RecentRun | None]:
        """The last ten runs, with None in the places of those that it has not had."""
        return [*[None] * _STRIP_LENGTH, *self.recent][-_STRIP_LENGTH:]

    def drawn_strip(self) -> SafeString:
        """A template would take several times as long over a page's 500 runs. No text here is a user's."""
        return SafeString(
            "".join(
                f'<a class="{tone(run.status)}" href="{run.get_absolute_url()}" '
                f'title="#{run.number} {in_words(run.status)}" tabindex="-1"></a>'
                if run
                else "<i></i>"
                for run in self.strip
            )
        )

    @property
    def success_percent(self) -> int:
        """Rounded down, so that 100 means no failure."""
        return 100 * self.succeeded // self.judged

    @property
    def median_duration(self) -> timedelta | None:
        seconds = [
            run.seconds
            for run in self.recent
            if run.status == RunStatus.SUCCEEDED and run.seconds is not None
        ]
        return timedelta(seconds=median(seconds)) if seconds else None


def track_records(pipelines: Sequence[Pipeline], *, now: datetime) -> list[TrackRecord]:
    records = recent_runs(pipelines)
    with_runs = [pk for pk, record in records.items() if record.recent]
    # These are the three columns of one index, so no run's row is read.
    in_period = Run.objects.filter(
        status__in=FINISHED, pipeline__in=with_runs, finished_at__gte=now - _SUCCESS_PERIOD
    )
    for status, pk, count in in_period.values_list("status", "pipeline").annotate(Count("status")):
        records[pk].finished += count
        records[pk].judged += count * (status in _VERDICTS)
        records[pk].succeeded += count * (status == RunStatus.SUCCEEDED)
    return list(records.values())


def recent_runs(pipelines: Sequence[Pipeline]) -> dict[int, TrackRecord]:
    """Without the counts."""
    records, floors = {pipeline.pk: TrackRecord(pipeline) for pipeline in pipelines}, {}
    for pk, number, created_at in last_runs(records).values_list("pipeline", "number", "created_at"):
        records[pk].last_run_at, floors[pk] = created_at, number - _RUNS_FOR_MEDIAN
    seconds = _SecondsBetween("finished_at", "started_at")
    for pk, *run in sorted(runs_after(floors).values_list("pipeline", "number", "pk", "status", seconds)):
        records[pk].recent.append(RecentRun(*run))
    return records
