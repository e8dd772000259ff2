import math
from datetime import UTC, datetime, timedelta

import pytest

from pipelines.spec.plans import CheckPlan
from tests.pipelines.contract.rows import select

QUARANTINE = "publish_passing_quarantine_failing"
COLUMNS = {"id": "integer!", "region": "string", "price": "decimal(5,2)", "refund": "double"}
GOOD = [(1, "NO", 10, 0.0), (2, None, None, 0.0)]
BAD = [(None, "NO", 1, 0.0), (3, "NO", 1, 0.0), (3, "NO", 2, 0.0), (4, "XX", 10.01, 0.0), (5, "NO", 1, None)]
CHECKS = [
    CheckPlan(name="has id", type="not_null", columns=["id"]),
    CheckPlan(name="one id", type="unique", columns=["id"]),
    CheckPlan(name="price", type="range", columns=["price"], min="0", max="10.005"),
    CheckPlan(
        name="region's known",
        type="referential_integrity",
        columns=["region"],
        referenced_table="gold.regions",
        referenced_column="code",
    ),
    CheckPlan(name="refund", type="expression", sql="refund <= getvariable('most') -- of the price"),
    CheckPlan(name="priced", type="not_null", columns=["price"], severity="warn"),
]


def write_mixed(shop, policy, rows=(*GOOD, *BAD)):
    shop.write("SELECT 'NO' AS code UNION ALL SELECT 'NO'", name="gold.regions", engine_pin="duckdb")
    shop.declare(COLUMNS)
    return shop.attempt(
        select(COLUMNS, rows),
        "append",
        asset={"checks": CHECKS},
        values=[("most", "integer", "5")],
        on_quality_failure=policy,
    )


def test_block_all_writes_nothing_and_gives_each_figure_with_its_rows(shop):
    outcome = write_mixed(shop, "block_all")

    assert outcome.error_class == "check_failed", outcome.message
    assert "one id: 2 of 7 rows fail." in outcome.message
    assert "priced" not in outcome.message
    assert [check.figure for check in outcome.checks] == [1, 2, 1, 1, 1, 1]
    price = outcome.checks[2]
    assert price.sample_columns == ("price", "id", "region", "refund")
    assert [row[:3] for row in price.sample_rows] == [("10.01", "4", "XX")]
    assert shop.rows() == []


def test_published_plus_quarantined_equals_produced(shop):
    outcome = write_mixed(shop, QUARANTINE)

    assert outcome.status == "succeeded", (outcome.message, shop.logged[-1:])
    assert (outcome.receipt.rows, outcome.receipt.findings.quarantined_rows) == (2, 5)
    assert shop.rows() == GOOD
    assert [(row[0], row[1], row[3]) for row in shop.rows("gold._quarantine_t")] == [
        ("has id", "run-1", None),
        ("one id", "run-1", 3),
        ("one id", "run-1", 3),
        ("price, region's known", "run-1", 4),
        ("refund", "run-1", 5),
    ]


def test_publish_all_and_alert_writes_the_failing_rows_too(shop):
    outcome = write_mixed(shop, "publish_all_and_alert", [*GOOD, *BAD[1:]])

    assert [check.passed for check in outcome.checks] == [True] + [False] * 5, outcome.message
    assert len(shop.rows()) == 6


def test_a_check_with_no_rows_to_blame_blocks_under_quarantine_too(shop):
    columns = {"n": "integer", "kind": "string", "seen": "timestamptz"}
    seen = datetime.now(UTC) - timedelta(hours=30)
    shop.write(select(columns, [(n, "ab"[n % 2], seen) for n in range(10)]), engine_pin="duckdb")
    checks = [
        CheckPlan(name="fresh", type="freshness", columns=["seen"], max_age=timedelta(hours=26)),
        CheckPlan(name="fresh enough", type="freshness", columns=["seen"], max_age=timedelta(hours=31)),
        CheckPlan(name="numbers", type="distribution_stability", columns=["n"], max_shift=0.25),
        CheckPlan(name="kinds", type="distribution_stability", columns=["kind"], max_shift=0.25),
    ]

    rows = [(n, "a" if n < 8 else "b", seen) for n in range(10)]
    outcome = shop.attempt(select(columns, rows), asset={"checks": checks}, on_quality_failure=QUARANTINE)

    assert outcome.error_class == "check_failed", outcome.message
    assert [check.passed for check in outcome.checks] == [False, True, True, False]
    assert outcome.checks[0].figure == pytest.approx(30 * 3600, abs=600)
    assert outcome.checks[2].figure == 0
    assert outcome.checks[3].figure == pytest.approx(0.3 * math.log(0.8 / 0.5) - 0.3 * math.log(0.2 / 0.5))
    assert [row[1] for row in shop.rows()].count("a") == 5
