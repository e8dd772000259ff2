"""What does not depend on the engine or the format. The rest is in ../contract."""

from datetime import datetime, timedelta

import pytest

from pipelines.plane import lakehouse, quarantine
from pipelines.plane.formats import open_catalog
from pipelines.plane.orders import Lease, PartitionOrder
from pipelines.spec.plans import CheckPlan

QUARANTINE = {"on_quality_failure": "publish_passing_quarantine_failing"}
POSITIVE = {"checks": [CheckPlan(name="positive", type="expression", sql="n > 0")]}
MIXED = "SELECT unnest([1, -1]) AS n"


def checks(kind, column="n", **fields):
    return {"checks": [CheckPlan(name="c", type=kind, columns=column.split(), **fields)]}


def quarantined(shop):
    return [row[3:] for row in shop.rows("gold._quarantine_t")]


@pytest.mark.parametrize(
    ("values", "check", "failing"),
    [
        ("(NULL, NULL), (NULL, NULL), (1, NULL), (1, NULL), (1, 2)", checks("unique", "n m"), 2),
        ("('nan'::DOUBLE, 0), (0.1, 0), (NULL, 0)", checks("range", min="0.1"), 1),
        ("(1, 0), (2, 0), (9007199254740993, 0)", checks("range", min="1.5", max="9007199254740992"), 2),
        ("(DATE '2026-03-08', 0), (DATE '2026-03-09', 0)", checks("range", max="2026-03-09T00:30+01:00"), 1),
        ("('b', 0), ('B', 0)", checks("range", min="a"), 1),
        (
            "(1, 2), (2, 3)",
            checks("referential_integrity", "m", referenced_table="gold.t", referenced_column="n"),
            1,
        ),
        ("(1, 0), (5, 0)", checks("expression", "", sql="n <= avg(n) OVER ()"), 1),
    ],
)
def test_which_rows_a_check_blames(shop, values, check, failing):
    outcome = shop.attempt(f"FROM (VALUES {values}) AS t(n, m)", asset=check)
    assert [result.figure for result in outcome.checks] == [failing], outcome.message


@pytest.mark.parametrize(
    ("check", "error_class", "words"),
    [
        (checks("not_null", "absent"), "missing_column", "absent, which the check c reads"),
        (checks("expression", "", sql="unnest([n, n]) > 0"), "sql_refused", "several rows of one"),
        (checks("range", min="soon"), "bad_value", "Write a number"),
        (checks("freshness", max_age=timedelta(1)), "bad_value", "needs a date"),
        (checks("expression", "", sql="getenv('HOME') = ''"), "sql_refused", "getenv"),
    ],
)
def test_a_check_that_cannot_be_made_fails_the_task(shop, check, error_class, words):
    outcome = shop.attempt("SELECT 1 AS n", asset=check, on_quality_failure="publish_all_and_alert")
    assert (outcome.error_class, words in outcome.message) == (error_class, True), outcome.message


def test_the_rows_that_were_checked_are_the_rows_that_are_published(shop):
    outcome = shop.write("SELECT random() - 0.5 AS n FROM range(2000)", asset=POSITIVE, **QUARANTINE)
    assert min(shop.rows())[0] > 0 >= max(quarantined(shop))[0]
    assert len(quarantined(shop)) == outcome.checks[0].figure == 2000 - len(shop.rows())


@pytest.mark.parametrize(("dialect", "half"), [("spark", 3.5), ("postgres", 3)])
def test_an_asset_and_its_check_keep_the_meaning_of_their_dialect(shop, dialect, half):
    check = checks("expression", "", sql="n >= avg(n) OVER () + getvariable('p') - 7 -- the upper half")
    sql = "SELECT getvariable('p') / 2 AS n UNION ALL SELECT 0"
    shop.write(sql, asset={**check, "dialect": dialect}, values=[("p", "integer", "7")], **QUARANTINE)
    assert (shop.rows(), quarantined(shop)) == ([(half,)], [(0,)])


def test_a_reference_never_repeats_a_row_or_matches_by_a_cast(shop):
    shop.write("FROM (VALUES ('1', 1.0), ('01', 1.4), ('2', 2.5)) AS t(code, n)", name="gold.codes")

    def referring_to(column):
        check = checks("referential_integrity", referenced_table="gold.codes", referenced_column=column)
        return shop.attempt("SELECT unnest([1, 3]) AS n", asset=check, **QUARANTINE)

    assert "which is integer, with gold.codes.code, which is string" in referring_to("code").message
    referring_to("n")
    assert (shop.rows(), quarantined(shop)) == ([(1,)], [(3,)])


def test_rows_with_no_key_are_all_quarantined_and_superseded_ones_are_counted(shop):
    sql = "SELECT unnest([NULL, NULL, NULL, 7, 7]) AS n, unnest([1, 1, 2, 3, 4]) AS seen"
    shop.write(sql, "merge", key=("n",), asset={**checks("not_null"), "order_by": "seen"}, **QUARANTINE)
    assert (shop.rows(), len(quarantined(shop))) == ([(7, 4)], 3)
    assert "Newer rows of the result supersede 1 row." in shop.logged


def test_a_quarantined_row_does_not_make_a_result_fresh(shop):
    both = {"checks": [*POSITIVE["checks"], *checks("freshness", "seen", max_age=timedelta(1))["checks"]]}
    sql = "SELECT -1 AS n, now() AS seen UNION ALL SELECT 1, TIMESTAMPTZ '2020-01-01'"
    assert shop.attempt(sql, asset=both, **QUARANTINE).error_class == "check_failed"


def test_a_row_that_deletes_its_key_is_not_judged(shop):
    shop.declare({"id": "integer", "n": "integer!"})
    shop.write("SELECT 1 AS id, 1 AS n")
    asset = {**POSITIVE, "delete_column": "gone"}
    shop.write("SELECT 1 AS id, NULL AS n, true AS gone", "scd1", key=("id",), asset=asset)
    assert shop.rows() == []


def test_an_empty_increment_is_as_fresh_as_its_table_and_an_empty_snapshot_is_not(shop):
    fresh = checks("freshness", max_age=timedelta(hours=1))
    shop.write("SELECT now() AS n", "append", asset=fresh)
    shop.write("SELECT now() AS n WHERE false", "append", asset=fresh)
    assert shop.attempt("SELECT now() AS n WHERE false", asset=fresh).error_class == "check_failed"


def test_a_partition_is_fresh_as_of_its_end(shop):
    start, end = datetime.fromisoformat("2020-01-01"), datetime.fromisoformat("2020-01-02")
    outcome = shop.write(
        "SELECT TIMESTAMP '2020-01-01 23:00' AS n",
        asset=checks("freshness", max_age=timedelta(hours=1)),
        partition=PartitionOrder(key="2020-01-01", column="n", start=start, end=end),
    )
    assert outcome.checks[0].figure == 3600


@pytest.mark.parametrize(
    ("now", "passes"), [("5", True), ("1", False), ("100", False), ("NULL::INT", False), ("'5'", False)]
)
def test_a_constant_column_that_moves_either_way_has_shifted(shop, now, passes):
    stable = checks("distribution_stability", max_shift=0.25)
    assert shop.write("SELECT 5 AS n FROM range(50)", asset=stable).checks[0].figure is None
    assert shop.attempt(f"SELECT {now} AS n FROM range(9)", asset=stable).checks[0].passed == passes


def test_an_empty_result_has_shifted_only_if_it_would_empty_a_partition(shop):
    shop.write("SELECT 'EU' AS n")
    passed = [
        shop.attempt(
            "SELECT 'EU' AS n WHERE false",
            asset=checks("distribution_stability", max_shift=1),
            partition=PartitionOrder(key=key, column="n"),
        )
        .checks[0]
        .passed
        for key in ("EU", "US")
    ]
    assert passed == [False, True]


def test_quarantined_rows_do_not_show_unless_the_commit_lands(shop):
    order = shop.order(MIXED, asset=POSITIVE, **QUARANTINE)
    assert shop.execute(order, confirm_lease=lambda markers: Lease(held=False)).error_class == "lease_lost"
    assert (quarantined(shop), shop.data_files()) == ([], [])


def test_a_rescuer_shows_the_quarantined_rows_of_a_landed_write_once(shop, monkeypatch, tmp_path):
    from pipelines.plane.attempts import Attempts
    from pipelines.plane.stopping import StopSignal
    from pipelines.plane.writing import Supervisor

    with monkeypatch.context() as patch:
        patch.setattr(quarantine, "publish", lambda *arguments: 1 / 0)
        supervisor = Supervisor(lambda markers: Lease(held=True), lambda level, text: None, StopSignal())
        order = shop.order(MIXED, "append", task="died", asset=POSITIVE, **QUARANTINE)
        assert Attempts(tmp_path).run(order, supervisor).status == "failed"
    assert quarantined(shop) == []

    receipt = lakehouse.settle(shop.lake, "gold.t", "died")
    assert lakehouse.settle(shop.lake, "gold.t", "died") == receipt
    assert (receipt.findings.checks[0].figure, receipt.findings.checks[0].sample_rows) == (1, ())
    assert quarantined(shop) == [(-1,)]

    # The writer thaws after a later task has had its marker forgotten.
    later = shop.order("SELECT -2 AS n", "append", asset=POSITIVE, **QUARANTINE)
    shop.execute(later, confirm_lease=lambda markers: Lease(held=True, finished_tasks=markers))
    quarantine.publish(open_catalog(shop.lake), "gold.t", "died", receipt)
    assert sorted(quarantined(shop)) == [(-2,), (-1,)]


def test_the_quarantine_keeps_its_rows_when_the_tables_columns_change_and_loses_them_at_a_reset(shop):
    shop.write("SELECT -1 AS n, 7 AS v, 'mine' AS _check", asset=POSITIVE, **QUARANTINE)
    shop.write("SELECT -2 AS n, 'seven' AS v", asset=POSITIVE, **QUARANTINE)
    assert list(shop.columns("gold._quarantine_t"))[3:] == ["n", "v", "_check_2", "v_2"]
    assert quarantined(shop) == [(-1, 7, "mine", None), (-2, None, None, "seven")]

    lakehouse.reset(shop.lake, "gold.t", None)
    assert quarantined(shop) == []
