from contextlib import closing
from datetime import UTC, date, datetime
from decimal import Decimal

import duckdb
import pytest

from pipelines.plane import lakehouse, reading
from pipelines.plane.engines.duckdb.database import Database
from pipelines.plane.formats import open_catalog
from pipelines.plane.orders import BoundValue, Compute
from pipelines.plane.runner import Runner
from pipelines.plane.storage.folder import FolderStorage


def test_every_parameter_type_is_bound_as_a_typed_value(shop):
    values = [
        ("s", "string", "'); SELECT 1 --"),
        ("e", "enum", "NO"),
        ("i", "integer", "-9223372036854775808"),
        ("d", "decimal", "12345678901234567890123456789.000000001"),
        ("b", "boolean", "false"),
        ("day", "date", "2026-07-01"),
        ("t", "timestamp", "2026-07-01T13:00:00Z"),
        ("unset", "date", None),
    ]
    names = [name for name, _, _ in values] + ["rl_run_id"]
    shop.write(
        "SELECT " + ", ".join(f"getvariable('{name}') AS \"{name}\"" for name in names),
        values=values,
        platform_variables=[BoundValue(name="rl_run_id", type="string", value="run-1")],
    )
    moment = datetime(2026, 7, 1, 13, tzinfo=UTC)
    assert shop.rows() == [
        (values[0][2], "NO", -(2**63), Decimal(values[3][2]), False, moment.date(), moment, None, "run-1")
    ]
    assert shop.columns()["unset"] == "date"


def test_a_task_sees_neither_the_variables_nor_the_files_of_the_one_before(shop):
    sql = "SELECT getvariable('region') AS region, n FROM read_csv('files/a.csv')"
    region = [("region", "string", "EU")]
    shop.write(sql, values=region, files={"files/a.csv": b"n\n1\n"})
    assert shop.attempt(sql, files={"files/a.csv": b"n\n1\n"}).error_class == "unknown_variable"
    assert shop.attempt(sql, values=region).error_class == "unknown_file"
    shop.write(sql, values=[("region", "string", None)], files={"files/a.csv": b"n\n2\n"})
    assert shop.rows() == [(None, 2)]


def test_a_task_sees_no_table_of_another_lake(shop, shared_shop):
    shared_shop.write("SELECT 1 AS n", name="gold.elsewhere")
    shared_shop.write("FROM gold.elsewhere")
    assert shop.attempt("FROM gold.elsewhere").error_class == "unknown_table"


@pytest.mark.parametrize(
    ("sql", "value", "telltale"),
    [
        ("SELECT getvariable('p')::INT AS n", ("string", "it's hunter2"), "hunter"),
        ("SELECT reverse(getvariable('p'))::INT AS n", ("string", "hunter2"), "retnuh"),
        ("SELECT error('Bad ' || upper(getvariable('p')))::INT AS n", ("string", "hunter2"), "HUNTER"),
        ("SELECT error('Bad ' || getvariable('p'))::INT AS n", ("string", "zq"), "zq"),
        ("SELECT getvariable('p')::INT AS n", ("string", "a' zq 'b"), "zq"),
        ("SELECT year(strptime(getvariable('p'), '%Y')) AS n", ("string", "zq"), "zq"),
        ("SELECT COLUMNS(getvariable('p')) FROM range(1)", ("string", "hunter2"), "hunter"),
        ("SELECT getvariable('p') AS n", ("string", "hunter2"), "hunter"),
        ("SELECT (getvariable('p') + 1)::TINYINT AS n", ("integer", "987654"), "98765"),
        ("SELECT getvariable('p') AS n", ("decimal", "987.5"), "987"),
        ("SELECT getvariable('p') AS n FROM range(2)", ("integer", "987654"), "98765"),
        ("SELECT text::INT AS n FROM gold.upstream", ("string", "hunter2"), "hunter"),
        ("SELECT text AS n FROM gold.upstream", ("string", "hunter2"), "hunter"),
    ],
)
def test_a_parameters_value_reaches_no_error_and_no_log(shared_shop, sql, value, telltale):
    shared_shop.write("SELECT 'hunter2' AS text", name="gold.upstream")
    shared_shop.declare({"n": "integer"}, "gold.secret")
    outcome = shared_shop.attempt(sql, "merge", name="gold.secret", key=("n",), values=[("p", *value)])
    assert outcome.error_class in ("sql_error", "bad_value", "duplicate_key")
    assert telltale not in outcome.message
    assert not any(telltale in line.partition("(commit")[0] for line in shared_shop.logged)


@pytest.mark.parametrize(
    ("sql", "line", "words"),
    [
        ("SELECT 1 AS a,\n\n  nope", 3, 'Referenced column "nope"'),
        ("-- é\nSELECT\n  ('x' || i)::INT AS n\nFROM range(3) t(i);", 3, "Could not convert string 'x0'"),
        ("SELECT 1\nFROM gold.tt", 2, "There is no table gold.tt. Did you mean"),
        ('SELECT 1\nFROM "gold.t"', 2, "quote each level"),
        ("SELECT INTERVAL 1 DAY AS w,\n('x' || i)::INT AS n FROM range(3) t(i)", 2, "Could not convert"),
        ("SELECT 1\nFROM FROM", 2, "does not parse"),
    ],
)
def test_failing_sql_gives_the_message_and_the_line_and_leaves_the_table(shop, sql, line, words):
    shop.write("SELECT 1 AS n")
    outcome = shop.attempt(sql)
    assert (outcome.status, outcome.sql_line) == ("failed", line)
    assert words in outcome.message
    assert shop.rows() == [(1,)]
    with pytest.raises(reading.QueryFailed, match=words) as failure:
        reading.query(shop.lake, sql)
    assert failure.value.line == line


def test_a_statement_may_end_in_a_semicolon_or_a_comment(shop):
    shop.write("SELECT 'é;)' AS \"a;\", $$;$$ AS b /* ; */ ; -- done;")
    assert shop.rows() == [("é;)", ";")]


def test_tables_of_two_and_three_levels_are_read_by_their_names(shop):
    for number, name in enumerate(["gold.finance", "gold.finance.t", "raw-data.order", "finance.t"]):
        shop.write(f"SELECT {number} AS n", name=name)
    shop.write(
        'FROM gold.finance, GOLD.Finance.T AS a, "raw-data"."order", finance.t AS b SELECT [*COLUMNS(*)] AS l'
    )
    assert shop.rows() == [([0, 1, 2, 3],)]
    assert reading.preview(shop.lake, "raw-data.order", 5).rows == [(2,)]


def test_files_are_read_by_pattern_under_their_own_names(shop):
    files = {"files/in/a.csv": b"n\n1\n", "files/in/b.csv": b"n\n2\n", "files/in/c.json": b"{}"}
    shop.write("FROM read_csv('files/in/*.csv', filename = true)", files=files)
    assert shop.rows() == [(1, "files/in/a.csv"), (2, "files/in/b.csv")]


def test_a_fraction_far_down_a_file_is_never_rounded(shop):
    shop.declare({"n": "integer"})
    files = {"files/a.csv": b"n\n" + b"1\n" * 30_000 + b"1.5\n"}
    assert shop.attempt("FROM read_csv('files/a.csv')", files=files).error_class == "bad_value"


def test_a_reader_keeps_the_sample_size_that_it_was_given(shop):
    files = {"files/a.csv": b"n\n1\n", "files/a.json": b'{"m": 2}'}
    shop.write("FROM read_csv('files/a.csv', sample_size = (10)), read_json(['files/a.json'])", files=files)
    assert shop.rows() == [(1, 2)]


def test_a_damaged_stored_file_is_not_read(shop):
    order = shop.order("FROM read_csv('files/a.csv')", files={"files/a.csv": b"n\n1\n"})
    (shop.folder / "files" / order.data_files["files/a.csv"]).write_bytes(b"n\n2\n")
    assert shop.execute(order).error_class == "unknown_file"


@pytest.mark.parametrize(
    "sql",
    [
        "DROP VIEW gold.t",
        "SELECT 1; SELECT 2",
        "FROM read_parquet('{folder}/tables/*/data/*.parquet')",
        "FROM read_text('{folder}/catalog.sqlite3')",
        "FROM duckdb_views()",
        "FROM query('SELECT 1')",
        "SELECT current_setting('allowed_directories')",
    ],
)
def test_the_guard_holds_at_run_time_and_for_queries(shared_shop, sql):
    sql = sql.format(folder=shared_shop.folder)
    assert shared_shop.attempt(sql).error_class == "sql_refused"
    with pytest.raises(reading.QueryFailed):
        reading.query(shared_shop.lake, sql)


def test_behind_the_guard_duckdb_itself_is_locked(tmp_path):
    (tmp_path / "outside.csv").write_text("n\n1\n")
    database = Database(FolderStorage(f"file://{tmp_path}/lake"), tmp_path / "scratch", reads_metadata=False)
    with pytest.raises(duckdb.PermissionException):
        database.cursor({}).execute(f"FROM read_csv('{tmp_path}/outside.csv')")
    with pytest.raises(duckdb.InvalidInputException, match="locked"):
        database.cursor({}).execute("SET TimeZone = 'Asia/Tokyo'")


def test_a_query_gives_names_types_and_at_most_its_limit(shop):
    result = reading.query(
        shop.lake, "SELECT i, DATE '2026-01-01' AS d, INTERVAL 1 DAY AS w FROM range(9) t(i)", 2
    )
    assert result.rows[0][2] == "1 day"
    assert (result.columns, result.types) == (("i", "d", "w"), ("integer", "date", "interval"))
    assert [row[:2] for row in result.rows] == [(0, date(2026, 1, 1)), (1, date(2026, 1, 1))]


@pytest.mark.parametrize("sql", ["FROM read_csv('files/a.csv')", "SELECT getvariable('region')"])
def test_a_query_has_no_files_and_no_parameters(shop, sql):
    with pytest.raises(reading.QueryFailed, match="Only a"):
        reading.query(shop.lake, sql)


def test_a_preview_takes_only_a_tables_name(shop):
    with pytest.raises(reading.QueryFailed, match="no table"):
        reading.preview(shop.lake, "range(3)", 5)


def test_a_table_is_described_by_its_last_write(shop):
    shop.declare({"n": "integer"})
    assert lakehouse.describe(shop.lake, "gold.t").written_at is None
    shop.write("SELECT i AS n FROM range(3) t(i)")
    state = lakehouse.describe(shop.lake, "gold.t")
    assert (state.rows, state.run_id, state.written_at.tzinfo) == (3, "run-1", UTC)
    assert len(reading.preview(shop.lake, "gold.t", 2).rows) == 2


def test_the_planner_knows_how_many_rows_a_table_has(shop, tmp_path):
    shop.write("SELECT i AS n FROM range(789) t(i)")
    catalog = open_catalog(shop.lake)
    database = Database(catalog.storage, tmp_path, reads_metadata=False)
    [(_, plan)] = (
        database.cursor({"gold.t": catalog.load("gold.t").scan()}).execute("EXPLAIN FROM gold.t").fetchall()
    )
    assert "~789 rows" in plan


def test_the_planner_knows_the_values_of_a_large_table_of_one_file(shop):
    shop.write("SELECT i + 7 AS n FROM range(130000) t(i)")
    [(known,)] = reading.query(shop.lake, "SELECT stats(n) FROM gold.t LIMIT 1").rows
    assert "Min: 7, Max: 130006" in known


@pytest.mark.parametrize(
    ("stored", "other", "wanted"),
    [(r"'\xFF\x00'::BLOB", "'a'::BLOB", r"'\xFF\x00'::BLOB"), ("'-0.0'::DOUBLE", "1", "0")],
)
def test_an_equal_value_is_found_however_it_is_encoded(shop, stored, other, wanted):
    shop.write(f"SELECT if(i = 5, {stored}, {other}) AS v FROM range(5000) t(i)")
    assert reading.query(shop.lake, f"SELECT count(*) FROM gold.t WHERE v = {wanted}").rows == [(1,)]


def test_wide_rows_of_one_file_are_copied_within_a_memory_limit(shop):
    shop.write("SELECT i AS id, repeat(md5(i::VARCHAR), 10) AS note FROM range(600000) t(i)")
    with closing(Runner()) as limited:
        order = shop.order("FROM gold.t", name="gold.copy", compute=Compute(memory_limit_mb=256))
        assert shop.execute(order, runner=limited).receipt.rows == 600000


def test_what_the_planner_knows_of_a_file_hides_no_value(shop):
    shop.write(
        "SELECT if(i = 125000, 'NaN'::DOUBLE, i) AS d, if(i = 5, NULL, repeat('é', 200) || i) AS filename "
        "FROM range(130000) t(i)"
    )
    answers = {
        "SELECT count(*) FROM gold.t WHERE d > 1e9": 1,
        "SELECT count(*) FROM gold.t WHERE d < 1e9": 129999,
        "SELECT max(d)::VARCHAR FROM gold.t": "nan",
        "SELECT count(filename) FROM gold.t": 129999,
        "SELECT max(filename) FROM gold.t": "é" * 200 + "99999",
        "SELECT min(filename) FROM gold.t": "é" * 200 + "0",
        "SELECT max(length(filename)) FROM gold.t": 206,
    }
    assert {sql: reading.query(shop.lake, sql).rows[0][0] for sql in answers} == answers


@pytest.mark.parametrize(
    ("sql", "value", "words"),
    [
        ("SELECT nope(1) AS n", ("string", "not"), "nope does not exist"),
        ("SELECT n FROM range(2) t(n) ORDER BY 5", ("integer", "1"), "between 1 and 1"),
        ("SELECT getvariable('p')::DATE AS n", ("string", "a"), '"…", expected format is'),
        ("SELECT strptime(getvariable('p'), '%Y') AS n", ("string", "a"), "according to format specifier"),
    ],
)
def test_hiding_a_value_leaves_the_rest_of_the_message(shared_shop, sql, value, words):
    assert words in shared_shop.attempt(sql, name="gold.hidden", values=[("p", *value)]).message


def test_a_parameters_default_is_not_hidden(shop):
    default = BoundValue(name="p", type="string", value="north", source="default")
    order = shop.order("SELECT getvariable('p')::INT AS n").model_copy(update={"parameters": (default,)})
    assert "'north'" in shop.execute(order).message


def test_a_query_spells_out_what_python_would_change(shop):
    sql = """SELECT INTERVAL '14 months 3 days' AS a, 'infinity'::DATE AS a, DATE '9999-12-31',
        ['-infinity'::TIMESTAMPTZ, NULL], {w: INTERVAL 90 MINUTE},
        MAP {'infinity'::DATE: INTERVAL 1 MONTH};"""
    result = reading.query(shop.lake, sql)
    assert result.columns[:2] == ("a", "a")
    assert result.rows == [
        (
            "1 year 2 months 3 days",
            "infinity",
            date.max,
            ["-infinity", None],
            {"w": "01:30:00"},
            {"infinity": "1 month"},
        )
    ]


def test_an_optimizer_that_one_statement_did_without_is_back_for_the_next(tmp_path):
    disabled = "SELECT current_setting('disabled_optimizers')"
    with closing(Database(FolderStorage(f"file://{tmp_path}"), tmp_path, reads_metadata=False)) as database:
        cursor = database.cursor({})
        database.disable_optimizers({"join_filter_pushdown"})
        assert cursor.execute(disabled).fetchall() == [("join_filter_pushdown",)]
        assert database.cursor({}).execute(disabled).fetchall() == [("",)]
