"""SQL written for PostgreSQL gives on DuckDB what a PostgreSQL server gives."""

from datetime import UTC, datetime
from decimal import Decimal

import psycopg
import pytest

from pipelines.spec.dialects import to_duckdb
from tests.differences import OVER_GROUPS, OVER_ROWS, cases, is_same, sample

pytestmark = pytest.mark.slow

COLUMNS = (
    "id bigint, i bigint, j bigint, d numeric(10,2), e numeric(38,10), f float8, g float8, s text, p text, "
    "n text, day date, ts timestamp, tz timestamptz, b boolean, l bigint[], kind text"
)
STATEMENTS = {"postgres_expressions": OVER_ROWS, "postgres_aggregates": OVER_GROUPS}


def comparable(rows):
    """DuckDB divides decimals as doubles, and truncates a date to a timestamp without a zone."""
    values = [value for (value,) in rows]
    values = [float(each) if type(each) in (int, Decimal) else each for each in values]
    return [each.replace(tzinfo=UTC) if isinstance(each, datetime) else each for each in values]


def test_every_case_gives_the_answer_of_a_real_server(postgresql):
    duckdb, columns = sample()
    rows = duckdb.sql("SELECT * EXCLUDE (words, m, st) FROM gold.rows").fetchall()
    different = {}
    with psycopg.connect(postgresql.url("postgres"), options="-c TimeZone=UTC") as server:
        server.execute(f"CREATE SCHEMA gold; CREATE TABLE gold.rows ({COLUMNS})")
        server.cursor().executemany(f"INSERT INTO gold.rows VALUES ({', '.join(['%s'] * 16)})", rows)
        for name, statement in STATEMENTS.items():
            for case in cases(name):
                sql = statement.format(case)
                expected = comparable(server.execute(sql).fetchall())
                found = comparable(duckdb.sql(to_duckdb(sql, "postgres", columns)).fetchall())
                if not is_same(expected, found):
                    different[case] = (expected, found)
        server.rollback()
    assert different == {}
