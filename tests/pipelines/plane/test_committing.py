import os
import shutil
import signal
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from pipelines.plane import lakehouse, retrying
from pipelines.plane.attempts import Attempts
from pipelines.plane.formats import open_catalog
from pipelines.plane.formats.contract import CatalogBusy
from pipelines.plane.formats.ducklake.commits import Transaction
from pipelines.plane.formats.iceberg.pointers import Pointers
from pipelines.plane.orders import Lease
from pipelines.plane.stopping import StopSignal
from pipelines.plane.storage import folder as folder_storage
from pipelines.plane.writing import Supervisor
from tests.pipelines.ducklakes import format_of, in_both_formats, rows_outside, shop_format  # noqa: F401

COMMITS = {"iceberg": (Pointers, "move"), "ducklake": (Transaction, "commit")}


def settle(shop, task):
    return lakehouse.settle(shop.lake, "gold.t", task, format_of(shop))


def interfering(interference, *, then_held=True):
    """A lease that is confirmed, but with `interference` coming between that answer and the commit."""
    pending = [interference]

    def confirm_lease(markers):
        if not pending:
            return Lease(held=then_held)
        pending.pop()()
        return Lease(held=True)

    return confirm_lease


def run_in_this_process(order, scratch):
    supervisor = Supervisor(lambda markers: Lease(held=True), lambda level, text: None, StopSignal())
    return Attempts(scratch).run(order, supervisor)


@pytest.mark.parametrize("sql", ["SELECT 1 AS n", "SELECT 1 AS n WHERE false"])
@in_both_formats
def test_a_task_that_runs_twice_commits_once(shop, sql):
    first = shop.write(sql, "append", task="once")
    assert shop.write(sql, "append", task="once").receipt == first.receipt
    assert settle(shop, "once") == first.receipt
    assert len(rows_outside(shop)) == first.receipt.rows
    if format_of(shop) == "iceberg":
        assert len(shop.outside().snapshots()) == 1


def test_a_writer_without_its_lease_commits_nothing_and_leaves_no_files(shop):
    shop.declare({"n": "integer"})
    outcome = shop.execute(shop.order("SELECT 1 AS n"), confirm_lease=lambda markers: Lease(held=False))
    assert (outcome.status, outcome.error_class) == ("failed", "lease_lost")
    assert shop.rows() == []
    assert shop.data_files() == []


@pytest.mark.parametrize("table", ["absent", "absent and fenced before", "empty", "written"])
@in_both_formats
def test_a_fence_on_a_quiet_table_stops_a_writer_whose_lease_was_already_confirmed(shop, table):
    if table == "absent and fenced before":
        settle(shop, "earlier")
    if table in ("empty", "written"):
        shop.declare({"n": "integer"})
    if table == "written":
        shop.write("SELECT 0 AS n")
    before = lakehouse.describe(shop.lake, "gold.t")
    verdicts = []
    rescue = interfering(lambda: verdicts.append(settle(shop, "late")), then_held=False)

    outcome = shop.execute(shop.order("SELECT 1 AS n", "append", task="late"), confirm_lease=rescue)

    assert verdicts == [None]
    assert outcome.error_class == "lease_lost"
    assert lakehouse.describe(shop.lake, "gold.t") == before
    assert shop.write("SELECT 1 AS n", "append", task="late").receipt.rows == 1


@in_both_formats
def test_a_stalled_attempt_finds_that_its_successor_has_landed(shop, second_runner):
    order = shop.order("SELECT 1 AS n", "append")
    outcome = shop.execute(
        order, confirm_lease=interfering(lambda: shop.execute(order, runner=second_runner))
    )
    assert outcome.status == "succeeded"
    assert shop.rows() == [(1,)]
    assert len(shop.data_files()) == 1


@in_both_formats
def test_a_runner_killed_after_its_commit_is_found_to_have_written(shop, doomed_runner):
    shop.write("SELECT 0 AS n")

    def kill(level, text):
        os.kill(doomed_runner.pid, signal.SIGKILL)

    # After its commit the runner logs each added column. A line too long for the pipe holds it there.
    order = shop.order(f'SELECT 1 AS a, 2 AS "{"b" * 200_000}"', task="killed")
    outcome = doomed_runner.execute(
        order, confirm_lease=lambda markers: Lease(held=True), log=kill, should_stop=lambda: False
    )

    assert outcome.error_class == "runner_lost"
    receipt = settle(shop, "killed")
    assert receipt.rows == 1
    assert shop.execute(order).receipt == receipt
    assert shop.rows() == [(1, 2)]


@in_both_formats
def test_a_commit_whose_answer_is_lost_is_recognised_and_keeps_its_files(shop, tmp_path, monkeypatch):
    move = getattr(*COMMITS[format_of(shop)])

    def move_and_lose_the_answer(*arguments, **notes):
        move(*arguments, **notes)
        raise CatalogBusy("connection reset")

    monkeypatch.setattr(*COMMITS[format_of(shop)], move_and_lose_the_answer)
    assert run_in_this_process(shop.order("SELECT 1 AS n", "append"), tmp_path).status == "succeeded"
    assert shop.rows() == [(1,)]


def test_every_file_is_flushed_before_the_commit_that_names_it(shop, tmp_path, monkeypatch):
    flushed, unflushed_at_commit = set(), []
    move = Pointers.move

    def check_and_move(*arguments):
        unflushed_at_commit.append(set((shop.folder / "tables").rglob("*")) - flushed)
        move(*arguments)

    monkeypatch.setattr(folder_storage, "flush", flushed.add)
    monkeypatch.setattr(Pointers, "move", check_and_move)
    run_in_this_process(shop.order("SELECT 1 AS n"), tmp_path)
    assert unflushed_at_commit == [set()]


@pytest.mark.parametrize(
    ("sql", "how", "expected"),
    [
        ("SELECT 2 AS n", "merge", [(1,), (2,)]),
        ("SELECT count(*) + 10 AS n FROM gold.t", "append", [(1,), (11,)]),
    ],
)
@in_both_formats
def test_a_result_that_depended_on_its_table_is_staged_again(shop, second_runner, sql, how, expected):
    shop.declare({"n": "integer"})
    rival = interfering(lambda: shop.execute(shop.order("SELECT 1 AS n", "append"), runner=second_runner))
    assert shop.execute(shop.order(sql, how, key=("n",)), confirm_lease=rival).status == "succeeded"
    assert shop.rows() == expected


@in_both_formats
def test_a_table_that_changes_shape_under_a_writer_gets_files_of_the_new_shape(shop):
    shop.declare({"n": "integer"})
    redeclare = interfering(lambda: shop.declare({"n": "string", "extra": "date"}))
    assert shop.execute(shop.order("SELECT 1 AS n"), confirm_lease=redeclare).status == "succeeded"
    assert shop.rows() == [("1", None)]


@in_both_formats
def test_concurrent_writers_on_a_new_sqlite_catalog_all_land_once(shop, second_runner):
    def append(runner, numbers):
        for number in numbers:
            yield shop.execute(shop.order(f"SELECT {number} AS n", "append"), runner=runner).status

    with ThreadPoolExecutor() as pool:
        writers = [
            pool.submit(list, append(shop.runner, range(12))),
            pool.submit(list, append(second_runner, range(12, 24))),
        ]
        fences = [pool.submit(settle, shop, "other") for _ in range(6)]
    assert [status for writer in writers for status in writer.result()] == ["succeeded"] * 24
    assert [fence.result() for fence in fences] == [None] * 6
    assert shop.rows() == [(number,) for number in range(24)]


def test_a_marker_outlives_its_snapshot_until_its_task_is_finished(shop):
    receipt = shop.write("SELECT 1 AS n", task="unrecorded").receipt

    def finish_others(markers):
        return Lease(held=True, finished_tasks=[task for task in markers if task != "unrecorded"])

    for number in range(11):
        shop.execute(shop.order("SELECT 2 AS n", task=f"later-{number}"), confirm_lease=finish_others)

    assert shop.outside().snapshot_by_id(int(receipt.commit_id)) is None
    assert settle(shop, "unrecorded") == receipt
    assert set(open_catalog(shop.lake).load("gold.t").markers) == {"unrecorded", "later-10"}


def test_a_locked_catalog_is_waited_for(shop):
    shop.declare({"n": "integer"})
    with closing(sqlite3.connect(shop.folder / "catalog.sqlite3", check_same_thread=False)) as rival:

        def lock_for_a_moment():
            rival.execute("BEGIN IMMEDIATE")
            threading.Timer(0.2, rival.rollback).start()

        outcome = shop.execute(shop.order("SELECT 1 AS n"), confirm_lease=interfering(lock_for_a_moment))
    assert outcome.status == "succeeded"


def test_a_catalog_that_stays_locked_is_never_taken_to_mean_that_nothing_landed(shop, monkeypatch):
    def locked(*arguments):
        raise CatalogBusy("database is locked")

    monkeypatch.setattr(Pointers, "move", locked)
    monkeypatch.setattr(retrying, "PATIENCE_SECONDS", 0.02)
    with pytest.raises(lakehouse.LakeUnavailable, match="database is locked"):
        settle(shop, "task")


@in_both_formats
def test_a_lake_that_is_deleted_starts_afresh(shop):
    shop.write("SELECT 1 AS n", "append")
    assert shop.rows() == [(1,)]
    shutil.rmtree(shop.folder)
    shop.write("SELECT 2 AS n", "append")
    assert shop.rows() == [(2,)]
    assert rows_outside(shop) == [(2,)]


@in_both_formats
def test_a_table_whose_folder_is_deleted_fails_its_writers_and_readers_with_the_remedy(shop):
    shop.write("SELECT 1 AS n", "append")
    shop.write("FROM gold.t", name="gold.copy")  # the runner now has the table's metadata in memory
    shutil.rmtree(shop.folder / "tables/gold.t")
    for outcome in (shop.attempt("SELECT 2 AS n", "append"), shop.attempt("FROM gold.t", name="gold.copy")):
        assert outcome.error_class == "table_damaged"
        assert "headrace table reset gold.t" in outcome.message


@in_both_formats
def test_a_table_whose_folder_is_gone_can_be_fenced_and_then_put_back(shop):
    shop.write("SELECT 1 AS n", "append")
    folder, verdicts = shop.folder / "tables/gold.t", []

    def settle_while_it_is_gone():
        moved = folder.rename(shop.folder / "away")
        verdicts.append(settle(shop, "late"))
        moved.rename(folder)

    rescue = interfering(settle_while_it_is_gone, then_held=False)
    outcome = shop.execute(shop.order("SELECT 2 AS n", "append", task="late"), confirm_lease=rescue)
    assert (verdicts, outcome.error_class) == ([None], "lease_lost")
    shop.write("SELECT 3 AS n", "append")
    assert shop.rows() == [(1,), (3,)]


@in_both_formats
def test_a_reset_keeps_the_record_of_which_writes_landed(shop):
    receipt = shop.write("SELECT 1 AS n", "append", task="before").receipt
    lakehouse.reset(shop.lake, "gold.t", None)
    assert settle(shop, "before") == receipt
    assert rows_outside(shop) == []


@in_both_formats
def test_a_write_that_widens_a_column_keeps_the_rows_that_a_rival_added(shop, second_runner):
    shop.write("SELECT 1.5 AS n", "append")
    rival = interfering(lambda: shop.execute(shop.order("SELECT 2.5 AS n", "append"), runner=second_runner))
    assert shop.execute(shop.order("SELECT 3.25 AS n", "append"), confirm_lease=rival).status == "succeeded"
    assert shop.rows() == [(1.5,), (2.5,), (3.25,)]


def test_a_lake_that_is_out_of_reach_is_not_taken_for_a_deleted_table(shop):
    shop.write("SELECT 1 AS n", task="landed")
    (shop.folder / "tables").rename(shop.folder / "away")
    (shop.folder / "tables").write_text("not a folder")
    with pytest.raises(NotADirectoryError):
        settle(shop, "landed")
