"""The runner's own JVM. These come last, since they cost the shared runner its warm session."""

import psutil
import pytest

from pipelines.plane.orders import Lease
from tests import services, spark
from tests.servers import wait_for

pytestmark = [pytest.mark.slow, pytest.mark.spark]


def driver_of(shop):
    [jvm] = (child for child in psutil.Process(shop.runner.pid).children() if child.name() == "java")
    return jvm


def test_a_cancel_ends_the_job_and_a_dead_jvm_costs_one_attempt(shop):
    shop.write("SELECT 1 AS n")
    jvm = driver_of(shop)
    sockets = jvm.net_connections()
    assert {each.laddr.ip.removeprefix("::ffff:") for each in sockets} == {"127.0.0.1"}

    cancelled = shop.execute(spark.endless(shop), should_stop=lambda: spark.is_computing(jvm))

    assert cancelled.status == "stopped"
    wait_for(lambda: not spark.is_computing(jvm))
    shop.write("SELECT 2 AS n")
    jvm = driver_of(shop)  # the same one, unless this machine is too busy for it to have stopped in time
    folders = set((shop.folder / "tables").iterdir())

    lost = shop.execute(spark.endless(shop), should_stop=lambda: spark.is_computing(jvm) and jvm.kill())

    assert (lost.error_class, lost.cpu_core_seconds > 0) == ("runner_lost", True)
    assert shop.rows() == [(2,)]
    assert set((shop.folder / "tables").iterdir()) == folders


def test_a_standalone_clusters_executors_write_and_rows_lost_with_one_are_not_made_again(shop, second_runner):
    with services.or_skip(spark.Master) as master, spark.Worker(master) as worker:
        shop.every_order["compute"] = spark.compute(spark_url=master.url)
        shop.write("SELECT 0 AS n", engine_pin="duckdb")
        shop.write("SELECT n + 1 AS n FROM gold.t", "append")
        assert shop.rows() == [(0,), (1,)]
        [executor] = worker.executors()

        def lose_the_executor(markers):
            executor.kill()
            # This touches the files that the merge read, so it must stage its kept rows again.
            shop.execute(shop.order("SELECT 5 AS n", engine_pin="duckdb"), runner=second_runner)
            return Lease(held=True)

        lost = shop.execute(shop.order("SELECT 2 AS n", "merge", key=("n",)), confirm_lease=lose_the_executor)

        assert (lost.error_class, "lost an executor" in lost.message) == ("runner_lost", True), lost.message
        assert shop.rows() == [(5,)]
        driver_of(shop).kill()
        wait_for(lambda: not worker.executors())
