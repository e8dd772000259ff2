"""A run's progress in a terminal: a line for each event, above a live line for what is running."""

from datetime import timedelta

from django.db.models import Count, Q
from django.template.defaultfilters import pluralize
from rich.console import Console
from rich.text import Text

from console.terminal import printable
from pipelines.spec.names import REJECTED_RECORDS
from pipelines.spec.plans import AssetPlan
from runs.graphs import graph_of
from runs.models import Attempt, Run
from runs.spend.rates import dollars, price_of
from runs.states import UNFINISHED_TASKS, AttemptStatus, TaskStatus

_COLOURS = {"succeeded": "green", "failed": "red", "timed_out": "red", "cancelled": "yellow"}


class Report:
    def __init__(self, run: Run, console: Console) -> None:
        self.run = run
        self.console = console
        self.live_line = console.status("")
        self._shown_attempts: set[int] = set()
        self._shown_wait = ""
        self._name_width = max(map(len, graph_of(run.version_id).assets))

    def say(self, text: str, style: str = "") -> None:
        self.console.print(Text(printable(text), style=style), soft_wrap=True)

    def update(self) -> None:
        self.run.refresh_from_db()
        wait = self.run.wait["reason"] if self.run.wait else ""
        if wait and wait != self._shown_wait:
            self.say(f"{self.run.get_status_display()}. {wait}", "yellow")
            if self.run.wait["kind"] == "spend_cap":
                self.say("To let it go now, raise budget.monthlyUsd in its pipeline.yaml.", "yellow")
        self._shown_wait = wait
        attempts = Attempt.objects.filter(task__run=self.run).select_related("task")
        ended = set(attempts.filter(finished_at__isnull=False).values_list("pk", flat=True))
        for attempt in attempts.filter(pk__in=ended - self._shown_attempts).order_by("finished_at"):
            self._show(attempt)
        self._shown_attempts = ended
        if self.console.is_terminal:
            running = self.run.tasks.filter(status=TaskStatus.RUNNING).values_list("name", flat=True)
            done = self.run.tasks.filter(status=TaskStatus.SUCCEEDED).count()
            self.live_line.update(Text(f"{done} of {self.run.task_count} done  {', '.join(running)}"))

    def recount(self) -> None:
        """What has happened so far, for a run that nobody was following."""
        run = self.run
        self.say(f"{run} in {run.environment} at {run.commit[:8]}: {run.pk}")
        self.say(
            f"Started by {run.started_by} ({run.trigger_kind}) at {run.created_at:%Y-%m-%d %H:%M:%S} UTC."
        )
        if run.partition_key:
            self.say(f"Partition {run.partition_key}.")
        for parameter in run.parameters:
            value = "(cleared)" if run.parameters_cleared_at else parameter["value"]
            self.say(f"  {parameter['name']} = {'NULL' if value is None else value}")
        if (usd := price_of(Attempt.objects.filter(task__run=run))) is not None:
            self.say(f"Estimated spend: {dollars(usd)}.")
        self.update()
        # The others were shown with their last attempt.
        unreported = Q(status__in=UNFINISHED_TASKS) | Q(attempts=None)
        for task in run.tasks.filter(unreported).distinct().order_by("position"):
            self.say(f"  {task.get_status_display().lower():<9}  {task.name}")
        self.conclude()

    def conclude(self) -> None:
        run = self.run
        counts = run.tasks.values_list("status").annotate(count=Count("pk")).order_by("-count")
        tasks = ", ".join(f"{count} {TaskStatus(status).label.lower()}" for status, count in counts)
        took = f" after {_seconds(run.duration)}" if run.duration else ""
        why = f" {run.get_cancel_class_display()}." if run.cancel_class else ""
        self.say(
            f"{run} {run.get_status_display().lower()}{took}. Tasks: {tasks}.{why}",
            _COLOURS.get(run.status, ""),
        )

    def _show(self, attempt: Attempt) -> None:
        facts = [_seconds(attempt.duration)] if attempt.duration else []
        if attempt.rows is not None:
            facts.append(f"{attempt.rows:,} row{pluralize(attempt.rows)}")
        if attempt.quarantined_rows:
            facts.append(f"{attempt.quarantined_rows:,} in quarantine")
        if attempt.number > 1:
            facts.append(f"attempt {attempt.number}")
        if attempt.task.retry_at:
            facts.append(f"next attempt at {attempt.task.retry_at:%H:%M:%S} UTC")
        status = attempt.get_status_display().lower()
        line = f"  {status:<9}  {attempt.task.name:<{self._name_width}}  {', '.join(facts)}"
        self.say(line.rstrip(), "" if attempt.status == AttemptStatus.SUCCEEDED else _COLOURS[attempt.status])
        if attempt.status == AttemptStatus.SUCCEEDED and self._asset(attempt).checks:
            for check in attempt.check_results.filter(passed=False):
                self.say(f"    {check.name}: {check.summary}", "yellow")
        if rejected := attempt.rejected_records:
            records = f"{rejected:,} record{pluralize(rejected, ' was,s were')}"
            self.say(f"    {records} rejected. {REJECTED_RECORDS} says why.", "yellow")
        if attempt.message:
            message = f"{self._place(attempt)}{attempt.error_class}: {attempt.message}"
            self.say("\n".join(f"    {line}" for line in message.splitlines()))

    def _asset(self, attempt: Attempt) -> AssetPlan:
        return graph_of(self.run.version_id).assets[attempt.task.name]

    def _place(self, attempt: Attempt) -> str:
        asset = self._asset(attempt)
        file = asset.code.file if asset.code else asset.sql_file
        if not attempt.sql_line or not file:
            return ""
        return f"pipelines/{self.run.pipeline.name}/{file}:{attempt.sql_line}: "


def _seconds(duration: timedelta) -> str:
    return f"{duration.total_seconds():.2f} s"
