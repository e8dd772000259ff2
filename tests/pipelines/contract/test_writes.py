import random
from collections import Counter
from datetime import date
from decimal import Decimal

import pytest

from pipelines.plane.formats import open_catalog
from pipelines.spec.materializations import MATERIALIZATIONS
from pipelines.spec.plans import PartitionField
from tests.pipelines.contract import model
from tests.pipelines.contract.rows import at, select

COLUMNS = {"id": "integer", "kind": "string", "v": "integer", "seen": "timestamptz"}
VERSIONED = {**COLUMNS, "valid_from": "timestamptz!", "valid_to": "timestamptz"}
BY_TIME = {"order_by": "seen"}


def files_of(shop):
    return set(open_catalog(shop.lake, shop.every_order["format"]).load("gold.t").scan().file_urls)


def random_rows(chance, times):
    return [
        (
            chance.choice([1, 2, 3, 4, None]),
            chance.choice(["x", "it's \\", None]),
            chance.randrange(2),
            chance.choice(times),
        )
        for _ in range(chance.choice([0, 1, 2, 2, 3, 4]))
    ]


def test_random_writes_agree_with_a_plain_model(shop):
    chance = random.Random(5)
    shop.declare(COLUMNS, partition_by=[PartitionField(column="kind")], sort_by=["id"])
    ways = [(how, False) for how in MATERIALIZATIONS if how != "scd2"] + [("merge", True), ("scd1", True)]
    rounds = {"spark": 1, "duckdb": 4}[shop.every_order["engine_pin"]]
    table = [(key, kind, 0, at(2)) for key, kind in [(1, "x"), (2, "x"), (3, None), (None, None)]]
    shop.write(select(COLUMNS, table), engine_pin="duckdb")
    for how, ordered in (way for _ in range(rounds) for way in chance.sample(ways, len(ways))):
        columns, rows = COLUMNS, random_rows(chance, [at(1), at(2), at(3), None])
        asset = dict(BY_TIME) if ordered else {}
        if how == "scd1":
            columns, asset["delete_column"] = {**COLUMNS, "gone": "boolean"}, "gone"
            rows = [(*row, chance.choice([True, False, None])) for row in rows]
        key = ("id",) if MATERIALIZATIONS[how].needs_key else ()

        outcome = shop.attempt(select(columns, rows), how, key=key, asset=asset)

        try:
            table = model.write(table, how, rows, ordered)
        except model.DuplicateKey:
            assert outcome.error_class == "duplicate_key", (how, rows)
        else:
            assert outcome.status == "succeeded", (outcome.message, shop.logged[-1:])
            assert outcome.engine == shop.every_order["engine_pin"]
        assert Counter(shop.rows()) == Counter(table), (how, ordered, rows)


def test_random_versions_agree_with_a_plain_model(shop):
    chance = random.Random(2)
    shop.declare(VERSIONED)
    table = []
    for step in range({"spark": 2, "duckdb": 20}[shop.every_order["engine_pin"]]):
        rows = random_rows(chance, [at(step // 2 + hours) for hours in range(3)])
        outcome = shop.attempt(select(COLUMNS, rows), "scd2", key=("id",), asset=BY_TIME)
        try:
            table = model.write_versions(table, rows)
        except model.DuplicateKey:
            assert outcome.error_class == "duplicate_key"
        assert Counter(shop.rows()) == Counter(table), (rows, outcome.message)


def test_an_scd2_key_changes_twice_and_a_row_arrives_again(shop):
    shop.declare(VERSIONED)
    for value, hour in [(10, 1), (20, 2), (30, 3), (30, 3)]:
        shop.write(select(COLUMNS, [(1, "x", value, at(hour))]), "scd2", key=("id",), asset=BY_TIME)
    assert [(row[2], *row[4:]) for row in shop.rows()] == [
        (10, at(1), at(2)),
        (20, at(2), at(3)),
        (30, at(3), None),
    ]


def test_an_scd2_with_no_order_dates_versions_by_the_runs_start_and_compares_nested_values(shop):
    for hour, first, second in [(1, "'j': ['a'], 'k': ['a']", "a"), (2, "'k': ['a'], 'j': ['a']", "b")]:
        sql = f"SELECT 1 AS id, MAP {{{first}}} AS m UNION ALL SELECT 2, MAP {{'k': ['{second}']}}"
        shop.write(sql, "scd2", key=("id",), run_started_at=at(hour))
    assert shop.columns()["m"] == "map<string,list<string>>"
    assert shop.rows() == [
        (1, {"j": ["a"], "k": ["a"]}, at(1), None),
        (2, {"k": ["a"]}, at(1), at(2)),
        (2, {"k": ["b"]}, at(2), None),
    ]


def test_only_the_files_that_hold_changed_rows_are_rewritten(shop):
    shop.declare(COLUMNS)
    files = []
    for key in (1, 2, 3):
        before = files_of(shop)
        rows = [(key, "x", 0, at(1)), (key + 10, "x", 0, at(1))]
        shop.write(select(COLUMNS, rows), "append", engine_pin="duckdb")
        files.append(files_of(shop) - before)

    shop.write(select(COLUMNS, [(1, "x", 5, at(1)), (4, "x", 5, at(1))]), "merge", key=("id",))
    shop.write(select(COLUMNS, [(2, "x", 0, at(1)), (3, "x", 7, at(1))]), "scd1", key=("id",))

    assert [each <= files_of(shop) for each in files] == [False, True, False]
    assert {row[0]: row[2] for row in shop.rows()} == {1: 5, 2: 0, 3: 7, 4: 5, 11: 0, 12: 0, 13: 0}


def test_a_partition_overwrite_goes_by_the_transform(shop):
    columns = {"day": "date", "n": "integer"}
    shop.declare(columns, partition_by=[PartitionField(column="day", transform="month")])
    before = [(date(1969, 12, 31), 1), (date(2026, 3, 1), 1), (date(2026, 4, 1), 1), (None, 1)]
    shop.write(select(columns, before), engine_pin="duckdb")
    shop.write(select(columns, [(date(2026, 3, 31), 2), (None, 2)]), "partition_overwrite")
    assert shop.rows() == [before[0], (date(2026, 3, 31), 2), before[2], (None, 2)]


@pytest.mark.parametrize("given", [True, False], ids=["given", "unset"])
def test_every_type_of_parameter_arrives_as_a_value(shop, given):
    cases = {
        "s": ("string", "it's :n \\ ${x} -- é", "string", "it's :n \\ ${x} -- é"),
        "e": ("enum", "NO", "string", "NO"),
        "n": ("integer", "-9223372036854775808", "integer", -(2**63)),
        "d": ("decimal", "0.10", "decimal(38,9)", Decimal("0.1")),
        "b": ("boolean", "false", "boolean", False),
        "day": ("date", "2026-03-08", "date", date(2026, 3, 8)),
        "t": ("timestamp", "2026-03-08T05:00:00Z", "timestamptz", at(5)),
    }
    shop.write(
        "SELECT " + ", ".join(f"getvariable('{name}') AS {name}" for name in cases),
        values=[(name, kind, text if given else None) for name, (kind, text, _, _) in cases.items()],
    )
    assert shop.columns() == {name: case[2] for name, case in cases.items()}
    assert shop.rows() == [tuple(case[3] if given else None for case in cases.values())]
