"""Seeing a run through from a terminal, and executing it here if no other process will."""

import sys
import time

from django.core.management.base import OutputWrapper
from django.utils import timezone
from rich.console import Console

from console import home_lock
from console.accounts.actors import CLI
from console.errors import FailedPrecondition
from runs import actions
from runs.management.executing import Execution
from runs.management.reporting import Report
from runs.models import Run
from runs.states import RunStatus

_POLL_SECONDS = 0.05


def see_through(run: Run, *, json_to: OutputWrapper | None) -> None:
    """Exits 1 unless the run succeeds. With `json_to`, progress goes to standard error."""
    try:
        with Execution() as execution:
            follow(run, Console(stderr=json_to is not None), execution)
    finally:
        # A held run is printed too: its id is how a script finds it again.
        if json_to is not None:
            print_as_json(run, json_to)
    if run.status != RunStatus.SUCCEEDED:
        sys.exit(1)


def follow(run: Run, console: Console, execution: Execution) -> bool:
    """Until it ends, and say whether Ctrl-C was pressed, which cancels it."""
    report, is_interrupted = Report(run, console), False
    with report.live_line:
        try:
            partition = f", partition {run.partition_key}," if run.partition_key else ""
            report.say(f"Started {run}{partition} in {run.environment} at {run.commit[:8]}.")
            _follow(report, execution)
        except KeyboardInterrupt:
            is_interrupted = True
            report.say("Cancelling. Another Ctrl-C leaves without waiting.")
            cancel_as_interrupted(run)
            _follow(report, execution)
    report.conclude()
    return is_interrupted


def cancel_as_interrupted(run: Run) -> Run:
    return actions.cancel_run(run, reason="Interrupted on the command line", actor=CLI, now=timezone.now())[0]


def _follow(report: Report, execution: Execution) -> None:
    run = report.run
    report.update()
    while not run.is_finished:
        # Tried every time round: the process that was executing may have gone.
        execution.see_to(run)
        if home_lock.is_ours() and run.wait:
            _refuse_to_wait_for_nobody(run)
        time.sleep(_POLL_SECONDS)
        report.update()


def _refuse_to_wait_for_nobody(run: Run) -> None:
    """This process executes only the run and those before it, so some waits would never end."""
    wait = run.wait
    if run.status == RunStatus.HELD:
        if wait["kind"] == "spend_cap":
            until = "its cap is above its estimated spend"
        else:
            until = f"the hold is released, or expires at {wait['expires_at'][:19]}Z"
        raise FailedPrecondition(f"{run} is held. It goes on under `headrace up` once {until}.")
    later = run.pipeline.runs.filter(number__gt=run.number)
    if wait["kind"] == "past" or (
        wait["blocking_run_id"] and later.filter(pk=wait["blocking_run_id"]).exists()
    ):
        raise FailedPrecondition(f"{run} stays queued, and goes on under `headrace up` when its turn comes.")


def print_as_json(runs: Run | list[Run], stream: OutputWrapper) -> None:
    # Imported here, so that a run without --json does not wait for protobuf to load.
    from console.api.printing import as_json
    from runs.rpc.describing import run_in_full

    stream.write(
        as_json(run_in_full(runs, CLI) if isinstance(runs, Run) else [run_in_full(run, CLI) for run in runs])
    )
