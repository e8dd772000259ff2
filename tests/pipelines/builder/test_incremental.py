"""Incremental views against DuckDB running the same SQL over the whole of each source."""

import os
import random
from collections import Counter

import duckdb
import pytest

from pipelines.builder import CdcChange, PipelineBuilder
from pipelines.builder.incremental import tables

SEEDS = range(int(os.environ.get("TEST_BUILDER_SEEDS", "1")))
TICKS = 8
# Few values, so that rows repeat, groups empty and keys are NULL.
VALUES = {
    "orders": {"id": range(12), "customer": [1, 2, 3, 4, None], "amount": [-5, 0, 3, 8, 20, None]},
    "customers": {"id": [1, 2, 3, 5, None], "tier": ["gold", "Gold", "", None], "region": [1, 2, None]},
    "regions": {"region": [1, 2, 3], "name": ["north", "south"]},
}
JOINED = "orders o {} JOIN customers c ON o.customer = c.id"
INCREMENTAL = {
    "filtered": "SELECT id, amount * 2 AS doubled FROM orders WHERE amount > 0",
    "enriched": f"SELECT o.*, c.tier FROM {JOINED.format('')}",
    "looked_up": f"SELECT o.*, tier, name FROM {JOINED.format('LEFT')} LEFT JOIN regions USING (region)",
    "mirrored": f"SELECT o.id, tier FROM {JOINED.format('RIGHT')} AND amount > 0",
    "known": f"SELECT o.* FROM {JOINED.format('SEMI')}",
    "orphans": f"SELECT o.* FROM {JOINED.format('ANTI')}",
    "pairs": "SELECT a.id, b.id AS other FROM orders a JOIN orders b USING (customer) WHERE a.id < b.id",
    "totals": "SELECT customer, sum(amount) AS total, count() AS n, max(id) AS top FROM orders GROUP BY 1",
    "by_tier": "SELECT tier, count(DISTINCT id) AS n, median(amount) AS middle FROM looked_up GROUP BY ALL",
    "busy": f"SELECT lower(tier) AS t, count(*) AS n FROM {JOINED.format('LEFT')} GROUP BY t HAVING n > 2",
    "keyless": "SELECT count(*) AS n FROM orders GROUP BY customer",
    "sizes": "SELECT n, count(*) AS customers FROM totals GROUP BY n",
    "coded": "SELECT word, (amount > 0) IS TRUE AS paid FROM orders "
    "JOIN (VALUES (1, 'one'), (2, 'two')) words(customer, word) USING (customer)",
    "placed": f"SELECT o.customer, count(tier) AS n FROM {JOINED.format('LEFT')} GROUP BY o.customer",
    "by_text": "SELECT o.id, word FROM orders o "
    "JOIN (SELECT id::VARCHAR AS word, id::DOUBLE AS near FROM customers) c ON o.customer = c.near",
    "chained": f"SELECT o.id, name FROM {JOINED.format('')} AND c.region = o.id "
    "LEFT JOIN regions r ON r.region = c.region AND r.region = o.customer",
    "tiers": "SELECT DISTINCT tier FROM enriched",
    "ids": "SELECT id FROM orders UNION SELECT id FROM customers",
    "nested": "WITH t AS (SELECT customer, min(amount) AS low FROM orders GROUP BY 1) "
    "SELECT o.id, low FROM (FROM orders WHERE id > 2) o LEFT JOIN t USING (customer)",
}
WHOLE = {
    "best": ("SELECT * FROM totals ORDER BY ALL LIMIT 2", "it has LIMIT"),
    "ranked": ("SELECT id, rank() OVER (ORDER BY amount) AS place FROM orders", "it has a window function"),
    "everything": ("SELECT count(*) AS n FROM orders", "it aggregates all of its rows into one group"),
    "listed": ("FROM orders WHERE customer NOT IN (SELECT id FROM customers)", "it has a subquery"),
    "both_sides": (
        f"SELECT o.id, tier FROM {JOINED.format('FULL')}",
        "a change reached a full or nested outer join",
    ),
    "after_best": ("SELECT customer FROM best", "it reads best, which was computed whole"),
}
VIEWS = INCREMENTAL | {name: sql for name, (sql, _) in WHOLE.items()}
# What the views that are composed in other ways must equal.
COMPOSED = {
    "fanned": "SELECT id FROM filtered UNION ALL SELECT customer FROM totals",
    "sound": "FROM totals WHERE total >= 0",
    "after_sound": "SELECT n, sum(total) AS total FROM sound GROUP BY n",
}


def built(generator):
    builder = PipelineBuilder("shop")
    for name, values in VALUES.items():
        columns = {column: "string" if column in ("tier", "name") else "integer" for column in values}
        builder = builder.source_cdc(name, columns=columns)
    for name, sql in VIEWS.items():
        builder = builder.view(name, sql, materialized=generator.random() < 0.7)
    builder = builder.flow("fanned", "SELECT id FROM filtered").flow("fanned", "SELECT customer FROM totals")
    builder = builder.view("sound", "FROM totals").expect("sound", "in_credit", "total >= 0", "drop")
    return builder.view("after_sound", COMPOSED["after_sound"]).build()


def random_change(generator, values, rows):
    fresh = {column: generator.choice(choices) for column, choices in values.items()}
    kind = generator.choice(["insert", "insert", "update", "update", "delete"]) if rows else "insert"
    if kind == "insert":
        rows.append(generator.choice([fresh, fresh, *rows[-1:]]))
        return CdcChange.insert(rows[-1])
    before = rows.pop(generator.randrange(len(rows)))
    if kind == "delete":
        return CdcChange.delete(before)
    column = generator.choice(list(values))
    rows.append(before | {column: fresh[column]})
    return CdcChange.update(before, rows[-1])


@pytest.fixture
def whole():
    with duckdb.connect() as connection:
        connection.execute(
            "CREATE TABLE orders (id BIGINT, customer BIGINT, amount BIGINT);"
            "CREATE TABLE customers (id BIGINT, tier TEXT, region BIGINT);"
            "CREATE TABLE regions (region BIGINT, name TEXT)"
        )
        for name, sql in (VIEWS | COMPOSED).items():
            connection.execute(f"CREATE VIEW {name} AS {sql}")
        yield connection


@pytest.mark.parametrize("is_indexed", [False, True])
@pytest.mark.parametrize("seed", SEEDS)
def test_every_view_equals_a_full_recompute_after_each_tick_of_random_changes(
    seed, is_indexed, whole, monkeypatch
):
    if is_indexed:  # as a large table is
        monkeypatch.setattr(tables, "FREEZE_FROM_ROWS", 1)
        monkeypatch.setattr(tables, "_SHARE", 1)
    generator, rows = random.Random(seed), {name: [] for name in VALUES}
    followed, reasons = Counter(), {name: set() for name in VIEWS | COMPOSED}
    with built(generator) as pipeline:
        pipeline.run()
        for tick in range(TICKS):
            for name in generator.sample(list(VALUES), generator.randint(1, 3) if tick > 1 else 3):
                count = generator.randint(1, 15) if tick else 20
                pipeline.feed(
                    name, [random_change(generator, VALUES[name], rows[name]) for _ in range(count)]
                )
                whole.execute(f"DELETE FROM {name}")
                for row in rows[name]:
                    whole.execute(f"INSERT INTO {name} VALUES ({', '.join('?' * len(row))})", [*row.values()])
            for name, report in pipeline.run().views.items():
                ours = Counter(tuple(row.values()) for row in pipeline.rows(name))
                assert ours == Counter(whole.sql(f"FROM {name}").fetchall()), f"{name} in tick {tick}"
                followed[name] += report.incremental_ticks
                reasons[name].update(report.reasons)

    # Falling back to a whole recompute would pass the comparison too.
    assert {name: found for name, found in reasons.items() if found} == {
        name: {reason} for name, (_, reason) in WHOLE.items()
    }
    assert all(followed[name] for name in INCREMENTAL | COMPOSED)


def test_groups_that_look_alike_without_their_keys_are_kept_apart():
    builder = PipelineBuilder("alike").source_cdc("a", initial=[{"k": 1}])
    with builder.view("sizes", "SELECT count(*) AS n FROM a GROUP BY k").build() as pipeline:
        pipeline.run()
        pipeline.feed("a", [CdcChange.update({"k": 1}, {"k": 2})]).run()
        pipeline.feed("a", [CdcChange.delete({"k": 2})]).run()
        assert pipeline.table("sizes").to_pylist() == []
