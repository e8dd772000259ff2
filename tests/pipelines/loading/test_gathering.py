import gzip
import io
from pathlib import Path

import pytest

from pipelines.plane import reading
from pipelines.plane.exposure import Reader
from pipelines.plane.loading import areas
from pipelines.plane.orders import Arrivals
from pipelines.plane.restrictions import Restriction, Restrictions
from pipelines.spec.plans import VolumePlan
from tests.pipelines.loading.landing import PATTERN, VOLUME


def test_each_file_goes_where_its_name_says(shop):
    shop.volume_plan = VolumePlan(loads={"gold.t": PATTERN, "gold.u": r".*refunds\.csv"}, watched=("flag",))
    names = ["orders_1.csv", "2026/orders_2.csv", "refunds.csv", "flag", "stray.csv", "orders_refunds.csv"]
    for number, name in enumerate([*names, "orders_3.csv.part", ".orders_4.csv"]):
        shop.deliver(name, number)

    shop.load()

    assert shop.ids() == [0, 1]
    assert shop.areas() == {
        "incoming": ["flag", "orders_3.csv.part", "refunds.csv"],
        "archive": ["2026/orders_2.csv", "orders_1.csv"],
        "unresolved": ["orders_refunds.csv", "stray.csv"],
    }
    assert "gold.t and gold.u" in areas.reason_of(shop.volume, "orders_refunds.csv").text
    shop.load(load={"pattern": "stray.csv"})
    assert shop.ids() == [0, 1, 4]


def test_a_file_that_is_still_open_waits(shop):
    shop.deliver("orders_1.csv", 1)
    with Path(shop.volume.location, "incoming/orders_1.csv").open("a") as sender:
        assert shop.load().rows == 0
        sender.write("2,late\n")
    assert any("Still being written" in line for line in shop.logged)
    shop.load()
    assert shop.ids() == [1, 2]


def test_the_same_content_is_recognised_however_it_is_packed(shop):
    shop.deliver("orders_1.csv", content="id,note\n1,a\n")
    for second in (1, 2):
        packed = gzip.compress(b"id,note\n1,a\n", mtime=second)
        shop.volume.put(f"incoming/orders_{second}.csv.gz", io.BytesIO(packed))
    shop.load()
    assert shop.ids() == [1]


def test_a_run_of_a_batch_leaves_later_arrivals_for_the_next(shop):
    shop.deliver("orders_1.csv", 1)
    shop.deliver("orders_2.csv", 2)
    shop.load(arrivals=Arrivals(volume=VOLUME, paths=("orders_2.csv",)))
    assert shop.areas() == {"incoming": ["orders_1.csv"], "archive": ["orders_2.csv"]}


@pytest.mark.parametrize(("limit", "loads"), [("1", True), ("0", False), ("25%", True), ("24.9%", False)])
def test_past_max_rejected_nothing_is_loaded(shop, limit, loads):
    shop.deliver("orders_1.csv", 1, "1.5", 3, 4)
    outcome = shop.try_load(load={"max_rejected": limit})
    assert shop.ids() == ([1, 3, 4] if loads else [])
    if not loads:
        assert "1 of 4 records were rejected" in outcome.message
        assert "orders_1.csv, line 3, id: " in outcome.message


def test_a_bad_file_fails_its_run_and_its_repairs_but_not_the_next_run(shop):
    shop.deliver("orders_bad.csv", "one", 2)
    shop.deliver("orders_good.csv", 3)
    for fields in ({}, {}, {"run": "run-2", "first_run_id": "run-1"}):
        assert shop.try_load(**fields).error_class == "too_many_rejected"
        assert shop.areas() == {"staging": ["orders_good.csv"], "unresolved": ["orders_bad.csv"]}

    shop.load(run="run-3")
    assert shop.ids() == [3]
    assert any("waiting in unresolved/" in line and "orders_bad.csv" in line for line in shop.logged)

    shop.load(run="run-4", load={"max_rejected": "50%"})
    assert shop.ids() == [2, 3]
    assert shop.areas() == {"archive": ["orders_bad.csv", "orders_good.csv"]}


def test_an_old_file_that_now_passes_does_not_overwrite_a_newer_one(shop):
    shop.deliver("orders_1.csv", content="id,note\n1,old\nx,bad\n")
    assert shop.try_load("merge", key=("id",)).status == "failed"
    shop.deliver("orders_2.csv", content="id,note\n1,new\n")
    shop.load("merge", key=("id",), run="run-2")
    shop.load("merge", key=("id",), run="run-3", load={"max_rejected": "50%"})
    assert shop.rows() == [(1, "new")]


@pytest.mark.parametrize(
    ("limits", "count"),
    [
        (Restrictions(tables={"gold.other": Restriction(is_closed=True)}), 1),
        (Restrictions(tables={"gold.t": Restriction(hidden_columns=frozenset(["note"]))}), 0),
        (Restrictions(closed_layers=frozenset(["gold"])), 0),
    ],
)
def test_any_limit_on_a_table_hides_what_its_loads_recorded(shop, limits, count):
    shop.deliver("orders_1.csv", "one")
    shop.load(load={"max_rejected": "1"})
    for table in ("_audit.rejected", '"_AUDIT".Loads'):
        assert len(reading.query_as(Reader(shop.lake, limits), f"FROM {table}", None).rows) == count


def test_a_later_file_may_respell_the_header_that_made_the_table(shop):
    shop.declared["gold.t"] = None  # as in quick-start mode
    for number, content in enumerate(["Order ID,Note\n1,a\n", "NOTE;order_id\nb;2\n"]):
        shop.deliver(f"orders_{number}.csv", content=content)
        shop.load(run=f"run-{number}")
    assert shop.audit('SELECT "Order ID", Note FROM gold.t') == [("1", "a"), ("2", "b")]
