"""A task, from its order to its one commit.

Whatever dies or stalls, the write lands at most once:

1. Stage the files.
2. Load the table. If it carries this task's marker, succeed.
3. Confirm the lease. This comes after loading: a rescuer revokes the lease and then fences, so either the
   lease is refused here or the fence makes step 4 fail.
4. Commit rows and marker together, on condition that the table is as step 2 read it.
5. On a conflict or a lock, go to 2, staging again if the result depended on what has changed.
"""

import errno
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass

from pipelines.plane import compaction, evolution, quarantine
from pipelines.plane.computing import Bench, Result, replaces_all
from pipelines.plane.failures import NoRoom, Stopped, TaskFailed
from pipelines.plane.formats.contract import Conflict, StagedFile, TableVersion, Write
from pipelines.plane.intake import Overtaken
from pipelines.plane.materializing import Change
from pipelines.plane.orders import Lease, Receipt
from pipelines.plane.retrying import until_decided
from pipelines.plane.stopping import StopSignal
from pipelines.spec.names import quarantine_of
from pipelines.spec.schema.asset import MAX_TIMEOUT

_DONE = {
    "snapshot": "Replaced {table} with {rows}",
    "append": "Appended {rows} to {table}",
    "delete_insert": "Replaced the keys of {rows} in {table}",
    "partition_overwrite": "Replaced the partitions of {rows} in {table}",
}


@dataclass(frozen=True)
class Supervisor:
    """The writer's line to the worker."""

    confirm_lease: Callable[[tuple[str, ...]], Lease]
    log: Callable[[str, str], None]
    stop: StopSignal


class Writer:
    """Carries out one attempt."""

    def __init__(self, bench: Bench, supervisor: Supervisor) -> None:
        self._bench = bench
        self._order = bench.order
        self._name = bench.order.asset.name
        self._catalog = bench.catalog
        self._supervisor = supervisor
        self._resources = ExitStack()  # the engine's session, which holds the result
        self._result: Result | None = None
        self._change: Change | None = None
        self._rests_on: object = None  # the rows that the change was staged against
        self._may_be_committed = False

    def run(self) -> Receipt:
        try:
            with self._resources:
                receipt = until_decided(self._try_to_commit)
        finally:
            self._discard_result()
        quarantine.publish(self._catalog, self._name, self._order.task_id, receipt)
        keep_up(self._bench, self._supervisor, self._name, compacts=not replaces_all(self._order))
        if receipt.findings and (count := receipt.findings.quarantined_rows):
            self._supervisor.log("warning", f"Set {_rows(count)} aside in {quarantine_of(self._name)}.")
            keep_up(self._bench, self._supervisor, quarantine_of(self._name))
        return receipt

    def _try_to_commit(self) -> Receipt:
        while True:
            self._supervisor.stop.check()
            table = self._catalog.load(self._name)
            if receipt := table.markers.get(self._order.task_id):
                self._supervisor.log("info", f"This task's write had already landed as {receipt.commit_id}.")
                return receipt
            if self._bench.intake and table.bookmarks != self._bench.intake.rests_on:
                raise Overtaken
            result = self._result
            target = result.fitting(table) if result else None
            if result is None or target is None:
                result = self._compute(table)
            elif self._change and self._rests_on == _identity(result, table):
                return self._commit(result, self._change, table, target)
            self._discard_change()
            self._change, self._rests_on = result.stage(table), _identity(result, table)
            self._catalog.storage.make_durable(
                file.url for file in (*self._change.files, *result.quarantine_files)
            )

    def _compute(self, table: TableVersion) -> Result:
        if self._result:
            self._supervisor.log("info", f"{self._name} changed meanwhile, so the SQL runs again.")
        self._resources.close()
        self._discard_result()
        self._result = Result(self._bench, table, self._resources)
        self._result.prepare()
        return self._result

    def _commit(self, result: Result, change: Change, table: TableVersion, target: TableVersion) -> Receipt:
        lease = self._supervisor.confirm_lease(tuple(table.markers))
        self._supervisor.stop.check()
        if not lease.held:
            raise TaskFailed("lease_lost", "This attempt no longer holds its task, so it wrote nothing.")
        removed, intake = change.removed, self._bench.intake
        # What a source gave is gone once SQL has replaced the table.
        forgotten: dict[str, str] | None = {} if result.replaces_all and table.bookmarks else None
        write = Write(
            self._order.task_id,
            self._order.run_id,
            change.rows,
            change.files,
            replaces=result.replaces_all or result.is_retyped or bool(removed and not removed.is_plain),
            removed_urls=frozenset(removed.file_urls if removed else ()),
            findings=result.findings,
            bookmarks=intake.bookmarks if intake else forgotten,
            load=intake.load if intake else None,
        )
        # From here the files are deleted only if the commit is known to have failed.
        in_doubt, self._may_be_committed = self._may_be_committed, True
        try:
            receipt = target.write(write, forget=lease.finished_tasks)
        except Conflict:
            self._may_be_committed = in_doubt
            raise
        except OSError as error:
            if in_doubt or error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            self._may_be_committed = False
            raise NoRoom(self._name) from error
        self._bench.usage.bytes_written = sum(
            file.size_bytes for file in (*change.files, *result.quarantine_files)
        )
        before = table.layout.plan if table.layout else None
        for line in evolution.describe_changes(before, result.target.layout.plan):
            self._supervisor.log("info", line)
        if result.superseded_rows:
            self._supervisor.log(
                "info", f"Newer rows of the result supersede {_rows(result.superseded_rows)}."
            )
        if change.outdated_rows:
            self._supervisor.log(
                "info", f"The table has newer values than {_rows(change.outdated_rows)}, and keeps them."
            )
        partition = result.target.partition
        done = _DONE.get(self._order.asset.materialization, "Merged {rows} into {table}").format(
            rows=_rows(receipt.rows),
            table=f"partition {partition.key} of {self._name}" if partition else self._name,
        )
        self._supervisor.log("info", f"{done} (commit {receipt.commit_id}).")
        return receipt

    def _discard_change(self) -> None:
        change, self._change = self._change, None
        self._delete(change.files if change else ())

    def _discard_result(self) -> None:
        self._discard_change()
        result, self._result = self._result, None
        self._delete(result.quarantine_files if result else ())

    def _delete(self, files: Iterable[StagedFile]) -> None:
        if not self._may_be_committed:
            self._catalog.storage.delete(file.url for file in files)


def keep_up(bench: Bench, supervisor: Supervisor, name: str, *, compacts: bool = True) -> None:
    """The write has landed, and nothing here may say otherwise."""
    try:
        if compacts and (joined := compaction.compact(bench.catalog, name, bench.open_query)):
            supervisor.log("info", f"Compacted {joined} small files of {name}.")
        # Only the scheduler's sweep knows that no task is still reading more recent ones.
        bench.catalog.remove_retired_files(name, now=time.time() - MAX_TIMEOUT.total_seconds())
    except Stopped:
        return
    except Exception as error:
        supervisor.log("warning", f"The upkeep of {name} is left for its next write: {error}")


def _identity(result: Result, table: TableVersion) -> object:
    """Other files may come and go, so long as those that staging read are the same."""
    scan = result.replaceable(table)
    if scan is None or scan.is_empty:
        return None
    return frozenset(scan.file_urls) if scan.is_plain else table.content_id


def _rows(count: int) -> str:
    return f"{count:,} row{'' if count == 1 else 's'}"
