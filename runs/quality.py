"""What a run's checks found."""

from console.text import storable
from pipelines.plane.orders import Outcome
from runs.models import Attempt, CheckResult, Run
from runs.states import AttemptStatus
from runs.timelines import Row, Timeline


def record_checks(attempt: Attempt, outcome: Outcome) -> list[CheckResult]:
    # A rescuer has only the commit's marker, which keeps the figures and no samples.
    findings = outcome.receipt.findings if outcome.receipt else None
    checks = outcome.checks or (findings.checks if findings else ())
    return CheckResult.objects.bulk_create(
        CheckResult(
            **check.model_dump(exclude={"sample_rows"}),
            attempt=attempt,
            sample_rows=[[text and storable(text) for text in row] for row in check.sample_rows],
        )
        for check in checks
    )


def published_despite_checks(run: Run, timeline: Timeline) -> list[Row]:
    """The tasks that succeeded with a failing check, which a green run must not hide."""
    if not any(asset.checks for asset in run.plan.assets):
        return []
    failing = CheckResult.objects.filter(
        attempt__task__run=run, attempt__status=AttemptStatus.SUCCEEDED, passed=False
    )
    task_ids = set(failing.values_list("attempt__task_id", flat=True))
    return [row for row in timeline.rows if row.task.pk in task_ids]


def forget_samples(run: Run) -> None:
    """They may hold the values of its parameters."""
    CheckResult.objects.filter(attempt__task__run=run).update(sample_columns=[], sample_rows=[])
