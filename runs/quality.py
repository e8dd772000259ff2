"""Keeping what an attempt's checks found."""

from pipelines.plane.orders import Outcome
from runs.models import Attempt, CheckResult


def record_checks(attempt: Attempt, outcome: Outcome) -> None:
    # A rescuer has only the commit's marker, which keeps the figures and no samples.
    findings = outcome.receipt.findings if outcome.receipt else None
    checks = outcome.checks or (findings.checks if findings else ())
    CheckResult.objects.bulk_create(CheckResult(attempt=attempt, **check.model_dump()) for check in checks)
