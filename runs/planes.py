"""Whether any known plane could run a task, so that a start that would wait for ever is refused instead."""

from collections.abc import Iterable
from functools import cached_property
from uuid import UUID

from django.conf import settings

from console import home_lock
from console.errors import FailedPrecondition
from pipelines.spec.trains import CURRENT_TRAIN, TRAINS
from runs import processes
from runs.compute import SPARK_EXTRA, engines_here, train_here, what_spark_lacks
from runs.graphs import graph_of
from runs.models import Process, Queue
from runs.needs import Needs, needs_of


class KnownPlanes:
    """Asks the database at most once, however many starts it is asked about."""

    def require(self, version_id: UUID, names: Iterable[str] | None = None) -> None:
        if reason := self.why_none_can_run(version_id, names):
            raise FailedPrecondition(reason, reason="no_capable_plane")

    def why_none_can_run(self, version_id: UUID, names: Iterable[str] | None = None) -> str:
        """Empty if each of these assets, or of all, has a worker. It need not be the same one."""
        first_with: dict[Needs, str] = {}
        for name in sorted(graph_of(version_id).assets if names is None else names):
            first_with.setdefault(needs_of(version_id, name), name)
        for needs, name in first_with.items():
            if not any(needs.are_met_by(worker) for worker in self._workers):
                return f"{name} needs a worker that {needs.in_words}, and none is known. {remedy_for(needs)}"
        return ""

    @cached_property
    def _workers(self) -> list[Process]:
        if settings.IS_EMBEDDED:
            return _workers_of_up() or [
                Process(engines=engines_here(), train=train_here(), queues=Queue.values)
            ]
        # Before its first worker, an installation is taken to be about to get an ordinary one.
        return processes.kinds_of_known_worker() or [
            Process(engines=["duckdb"], train=CURRENT_TRAIN, queues=Queue.values)
        ]


def remedy_for(needs: Needs) -> str:
    train = f"HEADRACE_TRAIN={needs.train} " if needs.train else ""
    if not settings.IS_EMBEDDED:
        command = f"`{train}headrace worker --queue {needs.queue}`"
        spark = f", on a machine that has Java 17 or 21 and {SPARK_EXTRA}" if needs.spark else ""
        return f"Start one with {command}{spark}."
    if needs.spark and (lacking := what_spark_lacks()):
        return f"Install {lacking}. Then start Headrace again{f' with {train.strip()}' if train else ''}."
    if train:
        return f"Start Headrace again with {train.strip()}, or remove routing.train."
    if needs.spark and "spark" not in TRAINS[train_here()]:
        return f"Train {train_here()} does not run Spark. Start Headrace again without HEADRACE_TRAIN."
    return "Start `headrace up` again, so that it finds what this machine has now."


def _workers_of_up() -> list[Process]:
    """Another process that executes this home, whose settings may differ from this one's."""
    holder = None if home_lock.is_ours() else home_lock.holder()
    return list(processes.alive(Process.Role.WORKER)) if holder and holder.bell else []
