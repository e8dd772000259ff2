import errno
import itertools
import multiprocessing
import signal
from types import SimpleNamespace

import pytest

from pipelines.plane import lakehouse
from pipelines.plane.attempts import Attempts
from pipelines.plane.formats.iceberg.table import IcebergTable
from pipelines.plane.loading import areas, ledger, running
from pipelines.plane.orders import Lease, Site
from pipelines.plane.stopping import StopSignal
from pipelines.plane.writing import Supervisor
from pipelines.spec.plans import VolumePlan
from tests.pipelines.ducklakes import in_both_formats, shop_format  # noqa: F401
from tests.pipelines.loading.landing import PATTERN, Landing, load_until_killed

OUTCOMES = "SELECT file, outcome, read, loaded, filtered, rejected FROM _audit.loads"
LENIENT = {"max_rejected": "1"}


@pytest.mark.slow
def test_a_load_killed_at_any_step_lands_every_row_once(tmp_path, plane_runner):
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload(["tests.pipelines.loading.landing", "pipelines.plane.loading.running"])
    verdicts = []
    for step in itertools.count():
        shop = Landing(tmp_path / str(step), plane_runner)
        shop.deliver("orders_1.csv", 1, "two", 3)
        shop.deliver("orders_2.csv", 4)
        order = shop.load_order(load=LENIENT)
        doomed = processes.Process(target=load_until_killed, args=(order, tmp_path, step))
        doomed.start()
        doomed.join()
        if doomed.exitcode == 0:
            break
        assert doomed.exitcode == -signal.SIGKILL

        landed = lakehouse.settle(shop.lake, "gold.t", order.task_id)
        verdicts.append(bool(landed))
        assert shop.ids() == ([1, 3, 4] if landed else [])
        if landed:
            ledger.archive_loaded(shop.volume, shop.lake, "gold.t")
        else:
            assert shop.execute(order).status == "succeeded"

        assert shop.ids() == [1, 3, 4]
        assert shop.areas() == {"archive": ["orders_1.csv", "orders_2.csv"]}
        assert shop.audit(OUTCOMES) == [
            ("orders_1.csv", "loaded", 3, 2, 0, 1),
            ("orders_2.csv", "loaded", 1, 1, 0, 0),
        ]
        assert shop.audit("SELECT file, line, column_name FROM _audit.rejected") == [
            ("orders_1.csv", 3, "id")
        ]
    assert verdicts.count(False) >= 8
    assert verdicts.count(True) >= 6


@in_both_formats
def test_the_same_content_is_loaded_again_only_by_a_replay_or_into_an_emptied_table(shop):
    shop.deliver("orders_1.csv", 1)
    shop.deliver("orders_copy.csv", 1)
    shop.load()
    shop.deliver("orders_1.csv", 1)
    assert shop.load().commit_id == ""
    assert shop.ids() == [1]
    assert shop.areas() == {"archive": ["orders_1.csv", "orders_1.csv", "orders_copy.csv"]}

    for _ in range(2):
        areas.replay(shop.volume, "archive", "orders_1.csv")
        shop.load()
    assert shop.ids() == [1, 1, 1]
    outcomes = [outcome for _, outcome, *_ in shop.audit(OUTCOMES)]
    assert sorted(outcomes) == ["duplicate", "duplicate", "loaded", "replayed", "replayed"]

    lakehouse.reset(shop.lake, "gold.t", shop.declared["gold.t"])
    shop.deliver("orders_1.csv", 1)
    shop.load()
    assert shop.ids() == [1]


def test_a_corrected_file_of_the_same_name_is_new(shop):
    for row in (1, 2):
        shop.deliver("orders.csv", row)
        shop.load()
    assert shop.ids() == [1, 2]


def test_a_snapshot_keeps_its_rows_without_files_and_is_never_made_from_half_of_them(shop):
    for parts, expected in [([1, 2], [1, 2]), ([], [1, 2]), ([1, 3], [1, 3]), ([1], [1]), ([1, 2], [1, 2])]:
        for part in parts:
            shop.deliver(f"orders_{part}.csv", part)
        shop.load("snapshot")
        assert shop.ids() == expected

    shop.deliver("orders_8.csv", 8)
    shop.deliver("orders_9.csv", "nine")
    assert shop.try_load("snapshot").error_class == "too_many_rejected"
    shop.load("snapshot", run="run-2")
    assert shop.ids() == [1, 2]


def test_a_file_of_no_bytes_does_not_empty_a_snapshot(shop):
    shop.deliver("orders_1.csv", 1)
    shop.load("snapshot")
    shop.deliver("orders_2.csv", content="\n")
    assert shop.try_load("snapshot").error_class == "bad_file"
    assert shop.ids() == [1]


def test_two_loads_of_one_table_at_once_share_no_file(shop, second_runner):
    shop.deliver("orders_1.csv", 1)
    rival = [shop.load_order()]

    def let_the_rival_in(markers):
        if rival:
            shop.deliver("orders_2.csv", 2)
            assert shop.execute(rival.pop(), runner=second_runner).receipt.rows == 2
            shop.deliver("orders_3.csv", 3)
        return Lease(held=True)

    assert shop.execute(shop.load_order(), confirm_lease=let_the_rival_in).receipt.rows == 1
    assert shop.ids() == [1, 2, 3]
    assert len(shop.audit(OUTCOMES)) == 3


def test_a_load_that_loses_its_lease_shows_nothing_and_gives_its_files_back(shop):
    shop.deliver("orders_1.csv", 1, "two")
    outcome = shop.execute(shop.load_order(load=LENIENT), confirm_lease=lambda markers: Lease(held=False))
    assert outcome.error_class == "lease_lost"
    assert (shop.ids(), shop.audit(OUTCOMES), shop.audit("FROM _audit.rejected")) == ([], [], [])
    assert shop.areas() == {"staging": ["orders_1.csv"]}


@pytest.mark.slow
def test_a_move_on_s3_that_was_cut_in_half_loads_nothing_twice(shop, s3):
    shop.every_order["site"] = Site(s3=s3.access)
    shop.volume_plan = VolumePlan(path="s3://lake/landing", loads={"gold.t": PATTERN})
    shop.deliver("orders_1.csv", 1)
    shop.load()
    areas.replay(shop.volume, "archive", "orders_1.csv")
    [file], volume = areas.list_area(shop.volume, "replay"), shop.volume
    volume.move = lambda path, to: volume.put(to, volume.open(path))
    areas.stage(volume, file, "gold.t", is_replay=True)

    shop.load()

    assert shop.ids() == [1, 1]
    assert shop.areas() == {"archive": ["orders_1.csv"]}


def test_files_converted_before_their_digests_are_known_still_land_once(shop, tmp_path, monkeypatch):
    monkeypatch.setattr(running, "wait", lambda futures, seconds: SimpleNamespace(not_done=futures))
    supervisor = Supervisor(lambda markers: Lease(held=True), lambda level, text: None, StopSignal())

    def load(limit):
        order = shop.load_order(load={"max_rejected": limit})
        return Attempts(tmp_path).run(order, supervisor).status

    shop.deliver("orders_1.csv", 1, "x")
    assert (load("1"), shop.ids()) == ("succeeded", [1])
    for limit, number in (("1", 2), ("0", 3)):  # at 0, the known file would fail the load if it counted
        shop.deliver("orders_again.csv", 1, "x")
        shop.deliver("orders_new.csv", number)
        assert load(limit) == "succeeded"
    shop.deliver("orders_bad.csv", "y")
    assert (load("0"), shop.ids(), shop.areas()["unresolved"]) == ("failed", [1, 2, 3], ["orders_bad.csv"])


def test_a_load_whose_commit_finds_the_disk_full_says_that_it_needs_no_fence(
    tmp_path, plane_runner, monkeypatch
):
    def fill(table, write, *, forget):
        raise OSError(errno.ENOSPC, "No space left on device")

    shop = Landing(tmp_path / "lake", plane_runner)
    shop.deliver("orders_1.csv", 1)
    order = shop.load_order()
    supervisor = Supervisor(lambda markers: Lease(held=True), lambda level, text: None, StopSignal())
    monkeypatch.setattr(IcebergTable, "write", fill)

    outcome = Attempts(tmp_path).run(order, supervisor)

    assert (outcome.error_class, outcome.is_unwritten, shop.ids()) == ("io_error", True, [])
    shop.load(run="run-2")
    assert shop.ids() == [1]
