"""Changes applied to a builder's incremental views, against computing those views whole."""

import argparse
import multiprocessing
import random
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from typing import Any

import duckdb

from pipelines.builder import CdcChange, Pipeline, PipelineBuilder

TARGET_RATIO = 10
ORDERS_OF_A_CUSTOMER = 10
STATUSES = ("new", "paid", "sent", "void")
VIEWS = {
    "enriched": "SELECT o.*, c.tier FROM orders o JOIN customers c ON o.customer = c.id "
    "WHERE status <> 'void'",
    "totals": "SELECT customer, tier, sum(cents) AS total, count(*) AS n, max(cents) AS top "
    "FROM enriched GROUP BY customer, tier",
}


def order(number: int, customers: int) -> dict[str, Any]:
    """As `built` makes it up in SQL. A customer's orders lie far apart."""
    return {
        "id": number,
        "customer": number * 7919 % customers,
        "cents": number * 31 % 10007,
        "status": STATUSES[number % 7 % 4],
    }


def built(rows: int, customers: int, *, takes_changes: bool = True) -> Pipeline:
    orders = (
        f"SELECT range AS id, range * 7919 % {customers} AS customer, range * 31 % 10007 AS cents, "
        f"{list(STATUSES)}[1 + range % 7 % 4] AS status FROM range({rows})"
    )
    builder = PipelineBuilder("shop")
    builder = (
        builder.source_cdc("orders", initial=orders) if takes_changes else builder.source("orders", orders)
    )
    builder = builder.source(
        "customers", f"SELECT range AS id, 'tier ' || range % 5 AS tier FROM range({customers})"
    )
    for name, sql in VIEWS.items():
        builder = builder.view(name, sql)
    return builder.build()


def change_of(number: int, rows: int, customers: int) -> CdcChange:
    row = order(number, customers)
    if number % 3 == 0:
        return CdcChange.insert(order(rows + number, customers))
    return (
        CdcChange.delete(row) if number % 3 == 1 else CdcChange.update(row, row | {"cents": row["cents"] + 1})
    )


def seconds_to_apply(pipeline: Pipeline, changes: list[CdcChange]) -> float:
    began = time.perf_counter()
    report = pipeline.feed("orders", changes).run()
    if any(view.whole_ticks for view in report.views.values()):
        sys.exit(f"The changes were not applied incrementally.\n{report}")
    return time.perf_counter() - began


def seconds_to_refresh(pipeline: Pipeline) -> float:
    began = time.perf_counter()
    pipeline.refresh()
    return time.perf_counter() - began


@cache
def without_indexes(rows: int, customers: int) -> Pipeline:
    pipeline = built(rows, customers, takes_changes=False)
    # Once a source has been fed, a refresh does not read it again.
    pipeline.feed("orders", [order(rows, customers)]).feed("customers", [{"id": -1}]).run()
    return pipeline


def seconds_to_recompute(rows: int, customers: int) -> float:
    """The two views and no more. A refresh of the other pipeline also builds its indexes."""
    return seconds_to_refresh(without_indexes(rows, customers))


def seconds_of_duckdb_alone(pipeline: Pipeline) -> float:
    """Also holds each view's rows against DuckDB's."""
    with duckdb.connect() as bare:
        bare.execute("SET enable_progress_bar = false")
        for name in ("orders", "customers"):
            bare.from_arrow(pipeline.table(name)).create(name)
        began = time.perf_counter()
        for name, sql in VIEWS.items():
            bare.execute(f"CREATE TABLE {name} AS {sql}")
        seconds = time.perf_counter() - began
        for name in VIEWS:
            ours = pipeline.table(name)
            bare.register("ours", ours)
            missing = bare.sql(f"FROM {name} EXCEPT ALL FROM ours LIMIT 1").fetchall()
            if missing or len(bare.table(name)) != ours.num_rows:
                sys.exit(f"{name} differs from a full recompute.")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--changes", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=15)
    options = parser.parse_args()
    rows, rounds, customers = options.rows, options.rounds + 1, max(options.rows // ORDERS_OF_A_CUSTOMER, 1)
    if options.changes * rounds > rows:
        parser.error("Each change needs a row of its own: give more --rows.")
    numbers = random.Random(0).sample(range(rows), options.changes * rounds)
    # In a process of its own, or the next tick would pay for giving a recompute's memory back.
    apart = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
    with apart, built(rows, customers) as pipeline:
        pipeline.run()
        pairs = []
        # In turn, so that both meet the same machine. The first round warms both up.
        for each in range(rounds):
            changes = [change_of(number, rows, customers) for number in numbers[each::rounds]]
            whole = apart.submit(seconds_to_recompute, rows, customers).result()
            pairs.append((seconds_to_apply(pipeline, changes), whole))
        alone = seconds_of_duckdb_alone(pipeline)
        indexed = seconds_to_refresh(pipeline)
    incremental, whole = map(statistics.median, zip(*pairs[1:], strict=True))
    print(
        f"{options.changes:,} changes to {rows:,} rows: {incremental:.3f} s; {pairs[0][0]:.3f} s at first.\n"
        f"A full recompute: {whole:.3f} s, {whole / incremental:.1f} times that (target {TARGET_RATIO}).\n"
        f"A refresh, with the views' indexes: {indexed:.3f} s, {indexed / incremental:.1f} times.\n"
        f"DuckDB alone, building both views once: {alone:.3f} s, {alone / incremental:.1f} times."
    )
    sys.exit(whole / incremental < TARGET_RATIO)


if __name__ == "__main__":
    main()
