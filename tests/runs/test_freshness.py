from datetime import timedelta

from django.utils import timezone

from runs.freshness import stale_tables
from tests.projects import asset


def test_a_table_is_stale_once_its_most_demanding_consumer_has_waited_too_long(shop):
    def stale_after(**waited):
        return stale_tables(None, now=timezone.now() + timedelta(**waited))

    consumers = [
        {"name": "audit"},
        {"name": "board", "freshness": "26h"},
        {"name": "desk", "freshness": "2h"},
    ]
    shop.pipeline("sales", asset("gold.sales"), routing={"format": "iceberg", "consumers": consumers})
    shop.pipeline("unwatched", asset("gold.unwatched")).apply()
    assert stale_after(minutes=119) == []
    [never_written] = stale_after(hours=2)
    assert (never_written.table, never_written.consumer, never_written.written_at) == (
        "gold.sales",
        "desk",
        None,
    )

    shop.run("sales")
    [stale] = stale_after(hours=2)
    assert (stale.writer.name, stale.stale_at) == ("sales", stale.written_at + timedelta(hours=2))

    shop.pipeline("sales", asset("gold.sales")).apply()
    assert stale_after(days=9) == []
