"""Executing the runs that a command follows, whenever no other process executes the home."""

from contextlib import ExitStack

from django.conf import settings
from django.db.models import Q

from console import home_lock
from runs import dispatch, embedded
from runs.models import Run
from runs.scheduler import Scheduler
from runs.worker import Worker


class Execution(ExitStack):
    """Of one run."""

    def see_to(self, run: Run) -> None:
        if _takes_the_home():
            self.enter_context(embedded.executing_only(run))


class ChainExecution(Execution):
    """Of one run after another, on one worker, whose runners stay warm."""

    def __init__(self, most_tasks: int) -> None:
        super().__init__()
        self._slots = min(settings.WORKER_SLOTS, most_tasks)
        self._only = Q(pk=None)
        self._worker: Worker | None = None
        self._run: Run | None = None

    def see_to(self, run: Run) -> None:
        if run == self._run or not (self._worker or _takes_the_home()):
            return
        self._run, is_running = run, self._worker is not None
        self._worker = self._worker or Worker(self._slots, only=self._only)
        embedded.require_able(self._worker.process, run)
        # Changed in place, as the worker holds it. The run brings the earlier ones that it would wait behind.
        self._only.children = [Q(task__run__pipeline=run.pipeline_id, task__run__number__lte=run.number)]
        if is_running:
            dispatch.resend_everything()  # the worker has dropped what it was not yet to claim
        else:
            self.enter_context(embedded.executing(self._worker, Scheduler(["runs", "rescue"])))


def _takes_the_home() -> bool:
    return settings.IS_EMBEDDED and not home_lock.is_ours() and home_lock.take()
