"""How pipelines have been doing, in three queries however many there are."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from statistics import median

from django.db.models import Count, OuterRef, Q, Subquery

from pipelines.models import Pipeline
from runs.models import Run
from runs.states import RunStatus

_STRIP_LENGTH = 10
_RUNS_FOR_MEDIAN = 20
_SUCCESS_PERIOD = timedelta(days=30)
# A cancelled run says nothing about whether the pipeline works.
_VERDICTS = (RunStatus.SUCCEEDED, RunStatus.FAILED, RunStatus.TIMED_OUT)


@dataclass
class TrackRecord:
    pipeline: Pipeline
    recent: list[Run] = field(default_factory=list)  # oldest first
    succeeded: int = 0
    judged: int = 0
    finished: int = 0  # those judged and those cancelled

    @property
    def last_run(self) -> Run | None:
        return self.recent[-1] if self.recent else None

    @property
    def strip(self) -> list[Run | None]:
        """The last ten runs, with None in the places of those that it has not had."""
        return [*[None] * _STRIP_LENGTH, *self.recent][-_STRIP_LENGTH:]

    @property
    def success_percent(self) -> int:
        """Rounded down, so that 100 means no failure."""
        return 100 * self.succeeded // self.judged

    @property
    def median_duration(self) -> timedelta | None:
        durations = [run.duration for run in self.recent if run.status == RunStatus.SUCCEEDED]
        seconds = [duration.total_seconds() for duration in durations if duration is not None]
        return timedelta(seconds=median(seconds)) if seconds else None


def track_records(pipelines: Sequence[Pipeline], *, now: datetime) -> list[TrackRecord]:
    """For a page of pipelines: the condition that finds their runs has a term for each."""
    records = {pipeline.pk: TrackRecord(pipeline) for pipeline in pipelines}
    newest = Run.objects.filter(pipeline=OuterRef("pk")).order_by("-number").values("number")[:1]
    last_numbers = Pipeline.objects.filter(pk__in=records).values_list("pk", Subquery(newest))
    terms = [Q(pipeline=pk, number__gt=last - _RUNS_FOR_MEDIAN) for pk, last in last_numbers if last]
    if not terms:
        return list(records.values())

    recent = Run.objects.filter(Q(*terms, _connector=Q.OR))
    shown = recent.only("pipeline", "number", "status", "created_at", "started_at", "finished_at")
    for run in sorted(shown, key=lambda run: run.number):
        records[run.pipeline_id].recent.append(run)

    # The bound on created_at lets the index skip old runs. It loses only a run that took over a month.
    in_period = Run.objects.filter(
        pipeline__in=records,
        finished_at__gte=now - _SUCCESS_PERIOD,
        created_at__gte=now - 2 * _SUCCESS_PERIOD,
    )
    for pk, succeeded, judged, finished in in_period.values_list("pipeline").annotate(
        succeeded=Count("status", filter=Q(status=RunStatus.SUCCEEDED)),
        judged=Count("status", filter=Q(status__in=_VERDICTS)),
        finished=Count("status"),
    ):
        records[pk].succeeded, records[pk].judged, records[pk].finished = succeeded, judged, finished
    return list(records.values())
