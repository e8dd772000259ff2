"""Seeing one claimed attempt through on a runner."""

import logging
import threading
import time
from collections.abc import Sequence

from django.conf import settings
from django.db import Error as DatabaseError
from django.db import connection
from django.utils import timezone

from console.text import storable
from pipelines.lakes import lake_of
from pipelines.plane.orders import BoundValue, Lease, Outcome, PartitionOrder, TaskOrder
from pipelines.plane.runner import Runner
from pipelines.sites import secrets_for, site_of
from pipelines.spec.rules.surroundings import needed_by
from pipelines.spec.transfer_plans import is_export_task
from runs import attempts, rescue
from runs.arrivals.queries import arrivals_of
from runs.compute import compute_here
from runs.graphs import graph_of
from runs.models import Attempt, LogLine, Run
from runs.states import Stop

logger = logging.getLogger(__name__)


class Supervision:
    def __init__(self, attempt: Attempt, shutting_down: threading.Event) -> None:
        self.attempt = attempt
        self.shutting_down = shutting_down
        self.order = order_for(attempt)
        self.unsaved_log: list[LogLine] = []
        self.may_have_committed = False
        self.renewed_at = time.monotonic()
        self.times_out_at = self.renewed_at + self.order.asset.timeout.total_seconds()

    def run_on(self, runner: Runner) -> None:
        """If this raises, the lease runs out and a rescuer settles the attempt."""
        outcome = runner.execute(
            self.order, confirm_lease=self.confirm_lease, log=self.log, should_stop=self.should_stop
        )
        if outcome.status != "succeeded":
            self.explain(outcome)
            # A runner commits only after its lease is confirmed, and this one can no longer ask.
            if self.may_have_committed and not outcome.is_unwritten:
                outcome = self.settle(outcome)
        attempts.record(self.attempt, outcome, self.unsaved_log, now=timezone.now())

    def settle(self, outcome: Outcome) -> Outcome:
        try:
            return rescue.settle(self.attempt, outcome)
        except Exception:
            # The rescuer will not know what went wrong, so it is kept now.
            if outcome.message:
                self.log("error", outcome.message)
            LogLine.objects.bulk_create(self.unsaved_log)
            raise

    def explain(self, outcome: Outcome) -> None:
        """Name the stop that the runner only obeyed, unless the database already has a reason."""
        if self.shutting_down.is_set() and (
            outcome.status == "stopped" or outcome.error_class == "runner_lost"
        ):
            attempts.revoke_lease(self.attempt, Stop.WORKER_STOPPED)
        elif outcome.status == "stopped" or outcome.error_class == "lease_lost":
            timed_out = time.monotonic() >= self.times_out_at
            attempts.revoke_lease(self.attempt, Stop.TIMEOUT if timed_out else Stop.WORKER_LOST)

    def log(self, level: str, text: str) -> None:
        self.unsaved_log.append(
            LogLine(attempt=self.attempt, at=timezone.now(), level=level, text=storable(text))
        )

    def confirm_lease(self, markers: Sequence[str]) -> Lease:
        try:
            lease = attempts.confirm_lease(self.attempt, markers)
        except DatabaseError as error:
            _reconnect_later(error)
            return Lease(held=False)
        self.may_have_committed |= lease.held
        return lease

    def should_stop(self) -> bool:
        clock = time.monotonic()
        if self.shutting_down.is_set() or clock >= self.times_out_at:
            return True
        try:
            LogLine.objects.bulk_create(self.unsaved_log)
            self.unsaved_log = []
            if clock - self.renewed_at < settings.LEASE.total_seconds() / 5:
                return not attempts.holds_lease(self.attempt)
            held = attempts.renew_lease(self.attempt)
        except DatabaseError as error:
            # A long query may outlast a short outage; it cannot commit without its lease being confirmed.
            _reconnect_later(error)
            return clock - self.renewed_at > settings.LEASE.total_seconds()
        self.renewed_at = clock
        return not held


def order_for(attempt: Attempt) -> TaskOrder:
    """Built from the run's own version and values, and nothing that a later commit could change."""
    run = attempt.task.run
    asset = graph_of(run.version_id).assets[attempt.task.name]
    surroundings = needed_by([asset], run.plan.surroundings)
    return TaskOrder(
        lake=lake_of(run.environment),
        task_id=str(attempt.task_id),
        run_id=str(run.pk),
        asset=asset,
        parameters=tuple(BoundValue.model_validate(parameter) for parameter in run.parameters),
        platform_variables=(
            BoundValue(name="rl_run_id", type="string", value=str(run.pk)),
            BoundValue(name="rl_environment", type="string", value=run.environment.name),
            BoundValue(
                name="rl_scheduled_for",
                type="timestamp",
                value=(run.scheduled_for or run.created_at).isoformat(),
            ),
        ),
        data_files=run.plan.data_files,
        format=run.plan.format,
        engine_pin=run.plan.engine,
        partition=_partition(run),
        run_started_at=run.started_at,
        on_quality_failure=run.plan.on_quality_failure,
        compute=compute_here(),
        surroundings=surroundings,
        site=site_of(run.environment),
        secrets=secrets_for(surroundings.connections.values(), asset.load.secret_refs if asset.load else ()),
        arrivals=arrivals_of(run) if asset.load else None,
        is_export=is_export_task(attempt.task.name),
        first_run_id=str(run.root_id or ""),
    )


def _partition(run: Run) -> PartitionOrder | None:
    return PartitionOrder.of(run.plan.partitions, run.partition_key)


def _reconnect_later(error: Exception) -> None:
    logger.warning("The database did not answer: %s", error)
    connection.close()
