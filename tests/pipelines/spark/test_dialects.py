"""Each case gives the same rows on DuckDB and on Spark, whichever of the two it was written for."""

from decimal import Decimal

import pytest

from pipelines.spec.dialects import to_duckdb, to_spark
from tests.differences import OVER_GROUPS, OVER_ROWS, VARIABLES, cases, in_order, is_same, rows_of, sample

pytestmark = [pytest.mark.slow, pytest.mark.spark]

VALUES = {"rate": Decimal("0.123456789"), "since": None}
# Planning a statement takes longer than running it, so many expressions share one.
BATCH = 100


@pytest.fixture(scope="module")
def run(spark_session, tmp_path_factory):
    """Gives the result on DuckDB and on Spark."""
    duckdb, columns = sample()
    path = tmp_path_factory.mktemp("dialects") / "rows.parquet"
    duckdb.sql("FROM gold.rows").write_parquet(str(path))
    duckdb.execute("SET VARIABLE rate = 0.123456789::DECIMAL(38,9); SET VARIABLE since = NULL::DATE")
    spark_session.read.parquet(str(path)).createOrReplaceTempView("dialect_rows")

    def on_both(sql, dialect):
        for_spark = to_spark(sql, dialect, columns, views={"gold.rows": "dialect_rows"}, variables=VARIABLES)
        for_duckdb = to_duckdb(sql, dialect, columns, variables=VARIABLES)
        return duckdb.sql(for_duckdb).to_arrow_table(), spark_session.sql(for_spark, args=VALUES).toArrow()

    return on_both


@pytest.mark.parametrize("dialect", ["duckdb", "spark"])
@pytest.mark.parametrize(
    ("kind", "statement"), [("expressions", OVER_ROWS), ("aggregates", OVER_GROUPS)], ids=["rows", "groups"]
)
def test_an_expression_has_the_same_values(run, dialect, kind, statement):
    expressions = cases(f"{dialect}_{kind}")
    different = {}
    for start in range(0, len(expressions), BATCH):
        batch = expressions[start : start + BATCH]
        items = ", ".join(f"{expression} AS c{number}" for number, expression in enumerate(batch))
        results = run(statement.format(items), dialect)
        for number, expression in enumerate(batch):
            on_duckdb, on_spark = (result[f"c{number}"].to_pylist() for result in results)
            if not on_duckdb or not is_same(on_duckdb, on_spark):
                different[expression] = (on_duckdb, on_spark)
    assert different == {}


@pytest.mark.parametrize("dialect", ["duckdb", "spark"])
def test_a_query_has_the_same_columns_and_rows(run, dialect):
    different = {}
    for sql in cases(f"{dialect}_queries"):
        on_duckdb, on_spark = (
            [result.column_names, in_order(rows_of(result))] for result in run(sql, dialect)
        )
        if not is_same(on_duckdb, on_spark):
            different[sql] = (on_duckdb, on_spark)
    assert different == {}


@pytest.mark.parametrize(
    ("dialect", "sql", "expected"),
    [
        ("postgres", "SELECT -i / 2, sum(i) OVER () / 2 FROM gold.rows WHERE id = 1", (-3, 3.5)),
        (
            "snowflake",
            "SELECT f::int, to_char(day, 'DD.MM.YYYY') FROM gold.rows WHERE id = 1",
            (3, "31.01.2024"),
        ),
        ("bigquery", "SELECT SUBSTR(s, 0, 2), l[OFFSET(0)] FROM `gold.rows` WHERE id = 1", ("He", 3)),
    ],
)
def test_another_dialect_reaches_both_engines(run, dialect, sql, expected):
    assert [rows_of(result) for result in run(sql, dialect)] == [[expected], [expected]]


def test_spark_fails_on_a_spelling_that_only_duckdb_reads(run):
    with pytest.raises(Exception, match="not a plain number"):
        run("SELECT try_cast(id || '_000' AS int) AS n FROM gold.rows", "duckdb")


@pytest.mark.parametrize("dialect", ["duckdb", "spark"])
def test_spark_does_not_fill_in_its_hosts_variables(run, dialect):
    assert rows_of(run("SELECT '${env:PATH}' AS text", dialect)[1]) == [("${env:PATH}",)]
