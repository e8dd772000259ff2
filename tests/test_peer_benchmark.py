"""The comparison with other tools cannot be won by doing nothing, or by leaving a tool out."""

import time

import duckdb
import pytest

from benchmarks.peers.floor import Floor
from benchmarks.peers.targets import targets
from benchmarks.peers.workloads import Failed, chain, summary_sql

THREE = chain("three", 3)


@pytest.mark.parametrize(
    ("order", "problem"),
    [
        ((), "three_0 holds the rows of an earlier run"),
        ((0, 1), "three_2 holds the rows of an earlier run"),
        ((1, 0, 2), "three_1 holds the rows of an earlier run"),
    ],
)
def test_a_run_that_skips_a_table_or_builds_it_too_soon_fails(order, problem):
    engine = duckdb.connect()

    def run(numbers):
        time.sleep(0.002)  # the rows' clock counts milliseconds
        since = time.time()
        for table in (f"three_{number}" for number in numbers):
            engine.execute(f"CREATE OR REPLACE TABLE {table} AS {THREE.sql(table)}")
        THREE.check(engine.execute(summary_sql(THREE.parents, "{}")).fetchall(), since)

    run((0, 1, 2))
    with pytest.raises(Failed, match=problem):
        run(order)


def test_the_floor_replaces_its_tables_and_does_not_add_to_them(tmp_path):
    floor = Floor(tmp_path)
    floor.prepare()
    floor.run(THREE)
    floor.run(THREE)

    assert [row[:3] for row in floor.summaries([THREE])] == [(table, 1000, 1000) for table in THREE.parents]


def test_a_ratio_is_judged_against_the_best_peer_that_was_measured():
    results = {
        "Headrace": {"single": 0.1, "chain50": 2.0, "memory": 200},
        "Floor": {"single": 0.02, "chain50": 1.5},
        "dbt": {"single": 3.0, "chain50": 5.0},
        "Airflow": {"single": 2.5, "chain50": 90.0},
    }

    judged = {each.title: (each.verdict, each.against) for each in targets(results)}

    assert judged["single: faster than the best peer"] == ("met", "Airflow")
    assert judged["chain50: faster than the best peer"] == ("missed", "dbt")
    assert judged["chain50: each task, above the floor"] == ("met", "")
    assert judged["Idle memory: smaller than the best peer"] == ("not measured", "")
