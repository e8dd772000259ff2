import os
import signal
from datetime import UTC, datetime

import pytest

from pipelines.plane import lakehouse
from pipelines.plane.orders import Lease
from pipelines.plane.storage import open_storage
from pipelines.spec.plans import PartitionField
from tests import services, spark
from tests.servers import wait_for

pytestmark = [pytest.mark.slow, pytest.mark.spark]


@pytest.fixture(scope="module")
def server():
    with services.or_skip(spark.ConnectServer) as server:
        yield server


@pytest.fixture
def shop(shop, server):
    shop.every_order["compute"] = spark.compute(spark_url=server.url)
    return shop


def test_a_write_lands_once_though_its_runner_is_killed_on_either_side_of_the_commit(shop, doomed_runner):
    def kill(*arguments):
        os.kill(doomed_runner.pid, signal.SIGKILL)
        return Lease(held=True)

    shop.write("SELECT 0 AS n", engine_pin="duckdb")
    order = shop.order(
        "SELECT getvariable('t') AS t, hour(getvariable('t')) AS n",
        task="killed",
        values=[("t", "timestamp", "2026-03-08T05:00:00Z")],
    )
    early = shop.execute(order, runner=doomed_runner, confirm_lease=kill)
    assert early.error_class == "runner_lost", early.message
    assert (lakehouse.settle(shop.lake, "gold.t", "killed"), shop.rows()) == (None, [(0,)])

    # The first line is logged just after the commit, while the session is still open.
    doomed_runner.execute(
        order, confirm_lease=lambda _: Lease(held=True), log=kill, should_stop=lambda: False
    )

    assert shop.execute(order).receipt == lakehouse.settle(shop.lake, "gold.t", "killed")
    assert len(shop.outside().snapshots()) == 2
    assert shop.rows() == [(datetime(2026, 3, 8, 5, tzinfo=UTC), 5)]


def test_a_lake_on_s3_is_merged_into_with_the_keys_of_each_task(shop, s3):
    spark.compute(on_s3=True)
    shop.lake = shop.lake.model_copy(update={"storage_url": "s3://lake/spark", "s3": s3.access})
    shop.folder.mkdir(parents=True)
    shop.declare({"id": "integer", "kind": "string"}, partition_by=[PartitionField(column="kind")])
    shop.write("FROM (VALUES (1, 'a/b'), (2, 'a/b'), (3, 'c')) t(id, kind)", engine_pin="duckdb")

    shop.write("FROM read_csv('files/a.csv')", "merge", key=("id",), files={"files/a.csv": b"id,kind\n1,d\n"})
    refused = shop.attempt("SELECT id / 2 AS id FROM gold.t", "append")

    assert shop.rows() == [(1, "d"), (2, "a/b"), (3, "c")]
    assert (refused.error_class, refused.message[:13]) == ("bad_value", "The column id")
    storage = open_storage(shop.lake)
    folders = {url.split("/tables/")[1].split("/")[0] for url in storage.files_under(storage.url("tables"))}
    assert folders == {"gold.t"}
    assert sum(url.endswith(".parquet") for url in storage.files_under(storage.url("tables"))) == 4


def test_a_job_ends_when_it_is_cancelled_when_its_runner_is_killed_and_with_its_server(
    shop, server, doomed_runner
):
    def once_running(action):
        def should_stop():
            return server.is_computing() and action()

        outcome = shop.execute(spark.endless(shop), runner=doomed_runner, should_stop=should_stop)
        wait_for(lambda: not server.is_computing())
        return outcome

    cancelled = once_running(lambda: True)
    killed = once_running(lambda: os.kill(doomed_runner.pid, signal.SIGKILL))
    lost = once_running(server.stop)

    assert cancelled.status == "stopped"
    assert (killed.error_class, lost.error_class) == ("runner_lost", "runner_lost")
    assert "Spark Connect server was lost" in lost.message
