"""Creating a backfill's runs as its slots free up, and noting how each one ended.

All of it happens under the pipeline's lock, and a run is created in the transaction that marks its partition.
So any number of processes may feed at once or die at any point, and a cancellation cannot be overtaken.
"""

from datetime import datetime, timedelta
from uuid import UUID

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, Subquery

from console.accounts.actors import Actor
from console.accounts.roles import Permission
from console.duties import without_stopping_others
from console.errors import Refusal
from pipelines.models import Pipeline, Readiness, plan_of
from pipelines.spec.partitions import BadKey, partitions_of
from pipelines.spec.plans import PartitionsPlan
from runs import admission, planning, processes, repairs, stranding
from runs.backfills import unsafe_steps
from runs.backfills.estimates import usable_slots
from runs.backfills.models import RESUMABLE, Backfill, BackfillPartition, BackfillStatus, PartitionStatus
from runs.gates import Wait
from runs.models import PartitionResult, Run
from runs.needs import needs_of
from runs.planes import KnownPlanes
from runs.planning import Trigger
from runs.states import FINISHED, UNFINISHED, CancelClass, RunStatus, TriggerKind


class _CannotGoOn(Exception):
    def __init__(self, reason: str, link: str = "") -> None:
        self.reason, self.link = reason, link


def feed_backfills(now: datetime) -> None:
    """A run that ends feeds its backfill at once. This covers a lost signal, and any other wait."""
    running = Backfill.objects.filter(status=BackfillStatus.RUNNING).values_list("pk", flat=True)
    unsettled = BackfillPartition.objects.filter(status=PartitionStatus.RUNNING)
    for backfill_id in {*running, *unsettled.values_list("backfill", flat=True)}:
        with without_stopping_others(f"Backfill {backfill_id}"):
            feed_backfill(backfill_id, now=now)


@transaction.atomic
def feed_backfill(backfill_id: UUID, *, now: datetime) -> None:
    feed(lock_backfill(backfill_id), now=now)


def lock_backfill(backfill_id: UUID) -> Backfill:
    backfills = Backfill.objects.filter(pk=backfill_id)
    pipeline = admission.lock_pipeline(backfills.values_list("pipeline", flat=True).get())
    backfill = backfills.get()
    backfill.pipeline = pipeline
    return backfill


def feed(backfill: Backfill, *, now: datetime) -> None:
    """`lock_backfill` comes first."""
    settle(backfill)
    if backfill.status == BackfillStatus.RUNNING:
        try:
            wait = _fill_slots(backfill, now)
            backfill.change(reason=wait.reason if wait else "", reason_link=wait.link if wait else "")
        except _CannotGoOn as obstacle:
            stop(backfill, BackfillStatus.FAILED, obstacle.reason, obstacle.link, now=now)
    _conclude(backfill, now)


def stop(
    backfill: Backfill, status: BackfillStatus, reason: str = "", link: str = "", *, now: datetime
) -> None:
    """It creates no more runs. Those that it has are still followed to their ends."""
    backfill.partitions.filter(status=PartitionStatus.PENDING).update(status=PartitionStatus.CANCELLED)
    backfill.change(status=status, reason=reason, reason_link=link, finished_at=now)


def settle(backfill: Backfill) -> None:
    ended = backfill.partitions.filter(status=PartitionStatus.RUNNING, run__status__in=FINISHED)
    for partition in ended.select_related("run"):
        assert partition.run
        partition.status = _outcome(partition.run, backfill)
        partition.save(update_fields=["status"])


def credit_later_successes(backfill: Backfill) -> None:
    """Count what other runs have filled since it began, where running that again would repeat an append."""
    if not backfill.pipeline.plan.appends:
        return
    filled = PartitionResult.of(backfill.pipeline).filter(
        key=OuterRef("key"), status=RunStatus.SUCCEEDED, run__created_at__gte=backfill.created_at
    )
    backfill.partitions.filter(Exists(filled), status__in=RESUMABLE).update(
        status=PartitionStatus.SUCCEEDED, run=Subquery(filled.values("run"))
    )


def follow_repair(repair: Run) -> None:
    """The repair becomes its partition's run, so that its result counts. The pipeline is already locked."""
    assert repair.root
    assert repair.root.backfill_id
    backfill = Backfill.objects.get(pk=repair.root.backfill_id)
    settle(backfill)
    same_line = Q(run=repair.root) | Q(run__root=repair.root)
    backfill.partitions.filter(same_line, status__in=RESUMABLE).update(
        run=repair, status=PartitionStatus.RUNNING
    )


def why_unfit(backfill: Backfill) -> str:
    """Why its keys no longer mean what they did when it was checked. Empty if they do."""
    if backfill.pipeline.removed_at:
        return f"Pipeline {backfill.pipeline.name} is no longer declared. Restore its folder, then resume."
    if backfill.pipeline.plan.partitioning != plan_of(backfill.version_id).partitioning:
        return "The pipeline's partitions were declared anew after the check. Start another backfill."
    return ""


def _outcome(run: Run, backfill: Backfill) -> PartitionStatus:
    if run.status == RunStatus.SUCCEEDED and run.is_whole:
        return PartitionStatus.SUCCEEDED
    # Cancelling a repair leaves the failure as it was.
    if run.status != RunStatus.CANCELLED or run.trigger_kind == TriggerKind.REPAIR:
        return PartitionStatus.FAILED
    # It never began, so the partition keeps its place in the line.
    if run.cancel_class == CancelClass.QUEUE_TIMEOUT and backfill.status == BackfillStatus.RUNNING:
        return PartitionStatus.PENDING
    return PartitionStatus.CANCELLED


def _fill_slots(backfill: Backfill, now: datetime) -> Wait | None:
    pipeline = backfill.pipeline
    pending = backfill.partitions.filter(status=PartitionStatus.PENDING).order_by("position")
    gate_wait = admission.ask_gates([pipeline], now).get(pipeline.pk)
    if not pending.exists():
        return gate_wait
    if reason := why_unfit(backfill):
        raise _CannotGoOn(reason)
    if pipeline.readiness == Readiness.BLOCKED:
        return gate_wait
    plan = pipeline.plan.partitions
    assert plan
    assert pipeline.version_id
    if reason := KnownPlanes().why_none_can_run(pipeline.version_id):
        return Wait("worker", reason, pipeline.get_absolute_url())
    # Runs beyond the workers' slots would only queue in front of every other pipeline's.
    limit = 1 if plan.depends_on_past else min(backfill.max_concurrent, usable_slots())
    free = limit - backfill.partitions.filter(status=PartitionStatus.RUNNING).count()
    for place, partition in enumerate(pending[: max(free, 0)]):
        # Another run would only time out as the last one did.
        if (
            partition.run
            and partition.run.cancel_class == CancelClass.QUEUE_TIMEOUT
            and (wait := gate_wait or _for_a_worker(partition.run))
        ):
            return wait
        if plan.depends_on_past and (wait := _for_the_past(partition, pipeline, plan)):
            return wait
        _start(partition, backfill, now + timedelta(microseconds=place))  # lists are in order of creation
    return gate_wait


def _for_a_worker(timed_out: Run) -> Wait | None:
    if not timed_out.admitted_at:
        return None
    workers = processes.taking_tasks()
    if not workers:
        return Wait("worker", "Waiting for a worker to start.", timed_out.get_absolute_url())
    version_id = timed_out.pipeline.version_id  # the next run's, in which a pin may have been removed
    assert version_id
    for asset in plan_of(version_id).assets:
        if not any(map(needs_of(version_id, asset.name).are_met_by, workers)):
            return stranding.wait_for_a_worker(version_id, asset.name)
    return None


def _for_the_past(partition: BackfillPartition, pipeline: Pipeline, plan: PartitionsPlan) -> Wait | None:
    """Decided here, because admission would keep the run waiting for a success that may never come."""
    earlier = partition.backfill.partitions.filter(status__in=RESUMABLE, position__lt=partition.position)
    if broken := earlier.order_by("position").first():
        raise _past_is_broken(broken.key, broken.run)
    try:
        previous = partitions_of(plan).previous(partition.key)
    except BadKey as error:
        raise _CannotGoOn(str(error)) from None
    if previous is None:
        return None
    if run := pipeline.runs.filter(status__in=UNFINISHED, partition_key=previous).first():
        reason = f"Waiting for run #{run.number} of partition {previous}, because of dependsOnPast."
        return Wait("past", reason, run.get_absolute_url())
    result = PartitionResult.of(pipeline).filter(key=previous).first()
    if result is None or result.status != RunStatus.SUCCEEDED:
        raise _past_is_broken(previous, result.run if result else None)
    return None


def _past_is_broken(key: str, run: Run | None) -> _CannotGoOn:
    reason = f"Partition {key} did not succeed, and dependsOnPast stops those after it. Fix it, then resume."
    return _CannotGoOn(reason, run.get_absolute_url() if run else "")


def _start(partition: BackfillPartition, backfill: Backfill, now: datetime) -> None:
    trigger = Trigger(
        TriggerKind.BACKFILL,
        summary=f"Partition {partition.position + 1:,} of {backfill.total:,}",
        link=backfill.get_absolute_url(),
        backfill_id=backfill.pk,
        detail={
            "backfill_id": str(backfill.pk),
            "partition_key": partition.key,
            "index": partition.position,
            "count": backfill.total,
        },
    )
    # Their permission was checked when they set the backfill going.
    starter = Actor(
        backfill.principal, backfill.started_by, {backfill.project.pk: frozenset([Permission.RUN])}
    )
    try:
        start = _continuation(partition, trigger, starter) or planning.Start(
            planning.new_run(
                backfill.pipeline, partition_key=partition.key, parameters=backfill.parameters, moment=now
            ),
            trigger,
        )
    except Refusal as refusal:
        raise _CannotGoOn(
            f"The pipeline changed, and {partition.key} cannot start. {refusal.message}"
        ) from None
    planning.create_runs([start], actor=starter, now=now)
    partition.run, partition.status = start.run, PartitionStatus.RUNNING
    partition.save(update_fields=["run", "status"])


def _continuation(partition: BackfillPartition, trigger: Trigger, actor: Actor) -> planning.Start | None:
    """A resumed partition goes on where it stopped, if beginning again would repeat an append."""
    run = partition.run
    if run is None or not run.plan.appends:
        return None
    # From the first of its line, since a later repair may have had only some of the tasks.
    repair = repairs.preview_repair(run.root or run, version=repairs.Version.CURRENT, actor=actor)
    if step := unsafe_steps.repeated_step(run, repair.rerun):
        raise _CannotGoOn(unsafe_steps.why_left({partition.key: step}), run.get_absolute_url())
    return planning.Start(repair.run, trigger, repair.done_by) if repair.done_by else None


def _conclude(backfill: Backfill, now: datetime) -> None:
    """Also for one that has ended, because a repair can turn its last failure into a success."""

    def has(*statuses: PartitionStatus) -> bool:
        return backfill.partitions.filter(status__in=statuses).exists()

    if backfill.cancelled_by or has(PartitionStatus.PENDING, PartitionStatus.RUNNING):
        return
    if not has(*RESUMABLE):
        stop(backfill, BackfillStatus.SUCCEEDED, now=now)
    elif backfill.status == BackfillStatus.RUNNING:
        status = BackfillStatus.FAILED if has(PartitionStatus.FAILED) else BackfillStatus.CANCELLED
        left = unsafe_steps.left_for_repair(backfill)
        stop(backfill, status, unsafe_steps.why_left(left) if left else "", now=now)
