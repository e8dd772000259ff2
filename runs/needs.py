"""What a task needs of the worker that takes it. Each set of needs has a queue of its own in the broker."""

from dataclasses import dataclass
from itertools import product
from uuid import UUID

from pipelines.models import plan_of
from pipelines.spec.routing import NoRoute, choose_engine
from runs.graphs import graph_of
from runs.models import PLAIN_BROKER_QUEUE, Process, Queue


@dataclass(frozen=True)
class Needs:
    queue: str = Queue.SQL
    spark: bool = False
    train: str = ""  # empty if any will do

    @property
    def broker_queue(self) -> str:
        if self == Needs():
            return PLAIN_BROKER_QUEUE
        parts = [PLAIN_BROKER_QUEUE, self.queue, "spark" if self.spark else "", self.train]
        return ":".join(filter(None, parts))

    def are_met_by(self, worker: Process) -> bool:
        return (
            self.queue in worker.queues
            and (not self.spark or "spark" in worker.engines)
            and self.train in ("", worker.train)
        )

    @property
    def in_words(self) -> str:
        """Completes "a worker that"."""
        clauses = [
            *(["has Spark"] if self.spark else []),
            *([f"is of train {self.train}"] if self.train else []),
            f"serves the {self.queue} queue",
        ]
        return " and ".join(filter(None, [", ".join(clauses[:-1]), clauses[-1]]))


def needs_of(version_id: UUID, asset_name: str) -> Needs:
    """Size plays no part: it sends a task to Spark only on a worker that happens to have it."""
    plan, asset = plan_of(version_id), graph_of(version_id).assets[asset_name]
    if asset.code:
        return Needs(asset.code.runtime, train=plan.train)  # DuckDB writes its rows, whatever the pin
    if asset.export or not asset.is_sql:
        return Needs(train=plan.train)
    try:
        engine = choose_engine(plan.format, asset.operation_class, plan.engine).engine
    except NoRoute:
        engine = ""  # any worker can fail it, with the rule's name
    return Needs(Queue.SQL, engine == "spark", plan.train)


def broker_queues_of(worker: Process) -> list[str]:
    """Those whose every message it can take."""
    possible = (Needs(*each) for each in product(worker.queues, (False, True), ("", worker.train)))
    return sorted({needs.broker_queue for needs in possible if needs.are_met_by(worker)})
