import math
import time
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from pipelines.plane.orders import PartitionOrder
from tests.servers import wait_for

NOON = datetime.fromisoformat("2026-03-08 12:00:00.123456")


def on(*kinds):
    return pytest.mark.parametrize("db", kinds, indirect=True)


# Each: the source's type, a value there, and the type and value that arrive.
TYPES = {
    "postgres": [
        ("bigint", "-9223372036854775808", "integer", -(2**63)),
        ("numeric(38,10)", f"{'9' * 28}.0000000001", "decimal(38,10)", Decimal(f"{'9' * 28}.0000000001")),
        ("numeric", "1200.000000000000000000010", "decimal(24,20)", Decimal("1200.00000000000000000001")),
        ("numeric(3,-2)", "1200", "decimal(4,0)", 1200),
        ("money", "1234.5", "decimal(5,1)", Decimal("1234.5")),
        ("real", "0.1", "double", 0.1),
        ("float8", "0.30000000000000004", "double", 0.1 + 0.2),
        ("float8", "'-Infinity'", "double", -math.inf),
        ("boolean", "false", "boolean", False),
        ("date", "'0001-01-01'", "date", date(1, 1, 1)),
        ("timestamp", f"'{NOON}'", "timestamp", NOON),
        ("timestamptz", "'2026-03-08 17:30:00.123456+05:30'", "timestamptz", NOON.replace(tzinfo=UTC)),
        ("interval", "'1 month 2 hours'", "string", "P1MT2H"),
        ("uuid", f"'{'a' * 32}'", "string", "aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaaa"),
        ("jsonb", """'{"n": 1.000000000000000000001}'""", "string", '{"n": 1.000000000000000000001}'),
        ("mood", "'calm'", "string", "calm"),
        ("mood[]", "'{calm,NULL}'", "list<string>", ["calm", None]),
        ("numeric(4,2)[]", "'{1.25}'", "list<decimal(4,2)>", [Decimal("1.25")]),
        ("int[]", "'{}'", "list<integer>", []),
        ("bytea", r"'\x00ff'", "binary", b"\0\xff"),
        ("text", "''", "string", ""),
    ],
    "mysql": [
        ("bigint unsigned", str(2**64 - 1), "decimal(20,0)", 2**64 - 1),
        ("int(6) zerofill", "42", "integer", 42),
        ("tinyint(1)", "2", "integer", 2),
        ("decimal(10,2)", "-12345678.91", "decimal(10,2)", Decimal("-12345678.91")),
        ("decimal(65,30)", "1.5", "decimal(2,1)", Decimal("1.5")),
        ("float", "1234567", "double", 1234567),
        ("float", "0.1", "double", 0.1),
        ("double", "0.30000000000000004", "double", 0.1 + 0.2),
        ("bit(64)", "0xFFFFFFFFFFFFFFFF", "decimal(20,0)", 2**64 - 1),
        ("bit(1)", "1", "integer", 1),
        ("year", "2026", "integer", 2026),
        ("time", "'-838:59:59'", "string", "-838:59:59"),
        ("datetime(6)", f"'{NOON}'", "timestamp", NOON),
        ("timestamp(6) null", "'2026-03-08 17:30:00.123456'", "timestamptz", NOON.replace(tzinfo=UTC)),
        ("enum('calm')", "'calm'", "string", "calm"),
        ("json", """'{"a": "🚲"}'""", "string", '{"a": "🚲"}'),
        ("varchar(9) charset latin1 collate latin1_bin", "'é'", "string", "é"),
        ("blob", "0x00ff", "binary", b"\0\xff"),
    ],
    "sqlite": [
        ("integer", str(2**63 - 1), "integer", 2**63 - 1),
        ("real", "0.1 + 0.2", "double", 0.1 + 0.2),
        ("text", "'007'", "string", "007"),
        ("blob", "x'00ff'", "binary", b"\0\xff"),
    ],
}
SET_UP = {
    "postgres": [
        "CREATE TYPE mood AS ENUM ('calm')",
        "DO $$ BEGIN EXECUTE format('ALTER DATABASE %I SET DateStyle = German', current_database()); END $$",
    ],
    "mysql": ["SET time_zone = '+05:30'"],
    "sqlite": [],
}


def test_every_type_arrives_exactly_and_so_does_null(db, lake, extract):
    own_types, literals, types, values = zip(*TYPES[db.kind], strict=True)
    db.run(
        *SET_UP[db.kind],
        f"CREATE TABLE t ({', '.join(f'c{place} {kind}' for place, kind in enumerate(own_types))})",
        f"INSERT INTO t VALUES ({', '.join(literals)}), ({', '.join(['NULL'] * len(literals))})",
    )

    assert extract().message == ""

    assert tuple(lake.columns().values()) == types
    assert list(lake.rows()) == [values, (None,) * len(values)]


@pytest.mark.parametrize(
    ("db", "values", "texts"),
    [
        ("postgres", ["'NaN'::numeric(5,2)"], ["NaN"]),
        ("postgres", ["1e30", "1e-30"], [f"0.{'0' * 29}1", f"1{'0' * 30}"]),
        ("postgres", ["'infinity'::date"], ["infinity"]),
        ("postgres", ["'{{1},{2}}'::int[]"], ["{{1},{2}}"]),
        ("mysql", ["CAST('0000-00-00' AS DATE)"], ["0000-00-00"]),
        ("sqlite", ["1", "'n/a'"], ["1", "n/a"]),
        ("sqlite", ["9007199254740993", "0.5"], ["0.5", "9007199254740993"]),
    ],
    indirect=["db"],
)
def test_a_value_that_cannot_be_exact_names_its_column_and_can_be_kept_as_text(lake, extract, values, texts):
    query = " UNION ALL ".join(f"SELECT {value} AS odd" for value in values)

    refused = extract(query=query)
    lake.declare({"odd": "string"})
    extract(query=query)

    assert refused.error_class == "bad_value"
    assert "column odd" in refused.message
    assert "Declare it as string" in refused.message
    assert [text for (text,) in lake.rows()] == texts


def test_a_declared_scale_is_no_licence_to_round(db, lake, extract):
    db.run("CREATE TABLE t (price decimal(9,3))", "INSERT INTO t VALUES (1.25)")
    lake.declare({"price": "decimal(9,2)"})
    extract()
    db.run("INSERT INTO t VALUES (1.255)")

    assert "column price" in extract().message
    assert list(lake.rows()) == [(Decimal("1.25"),)]


@on("sqlite")
def test_types_that_change_after_the_first_batch_are_widened_or_refused(db, lake, extract):
    counting = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 99)"

    extract(query=f"{counting} SELECT iif(i < 99, i, 0.5) AS a, iif(i < 99, NULL, 'x') AS b FROM n")
    refused = extract(query=f"{counting} SELECT iif(i < 99, i, 'x') AS a FROM n")

    assert lake.columns() == {"a": "double", "b": "string"}
    assert "column a has both integer and string" in refused.message


def test_a_query_reads_parameters_and_partition_bounds_as_values(db, lake, extract):
    db.run("CREATE TABLE t (name varchar(40), day date)")
    db.run("INSERT INTO t VALUES ('O''N 1%', '2026-03-08'), ('O''N 1%', '2026-03-09'), ('b', '2026-03-08')")
    lake.declare({"name": "string", "day": "date"})
    partition = PartitionOrder(key="2026-03-08", column="day", start="2026-03-08", end="2026-03-09")
    query = """SELECT * FROM t WHERE name = getvariable('who') AND name LIKE '%'
        AND name <> 'getvariable(''x'')?'
        AND day >= getvariable('rl_partition_start') AND day < getvariable('rl_partition_end'); -- done"""

    outcome = extract(query=query, values=[("who", "string", "O'N 1%")], order={"partition": partition})

    assert outcome.message == ""
    assert list(lake.rows()) == [("O'N 1%", date(2026, 3, 8))]


@on("postgres", "mysql")
def test_a_query_cannot_write(db, extract):
    function = {
        "postgres": "RETURNS int LANGUAGE sql AS 'DELETE FROM t RETURNING 1'",
        "mysql": "RETURNS int BEGIN DELETE FROM t; RETURN 1; END",
    }
    db.run(
        "CREATE TABLE t (n int)", "INSERT INTO t VALUES (1)", f"CREATE FUNCTION tidy() {function[db.kind]}"
    )

    outcome = extract(query="SELECT tidy() AS n")

    assert "read only" in outcome.message.lower().replace("-", " ")
    assert db.run("SELECT n FROM t") == [(1,)]


def test_stopping_ends_the_statement_at_the_server_too(db, lake):
    endless = {
        "postgres": "SELECT pg_sleep(60)::text AS n",
        "mysql": "SELECT sleep(60) AS n",
        "sqlite": "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) AS n FROM n",
    }
    order = lake.order(
        "", asset={"extract": {"connection": "db", "query": endless[db.kind]}}, surroundings=db.surroundings()
    )
    runner, began = lake.runner.pid, time.monotonic()

    def has_begun():
        return time.monotonic() > began + 0.5 if db.kind == "sqlite" else db.is_running("sleep")

    assert lake.execute(order, should_stop=has_begun).status == "stopped"
    assert lake.runner.pid == runner  # it did not have to be killed
    if db.kind != "sqlite":
        wait_for(lambda: not db.is_running("sleep"), 2)


@on("mysql")
def test_a_password_opens_the_database_and_shows_in_no_error(db, lake, extract):
    password, user = "pä55 w@rd/€", db.url[-16:]
    db.run(f"CREATE USER `{user}` IDENTIFIED BY '{password}'", f"GRANT SELECT ON * TO `{user}`")
    db.url = db.url.replace("root", user)

    def attempt(secret, query):
        return extract(query=query, order={"surroundings": db.surroundings("pw"), "secrets": {"pw": secret}})

    wrong, quoting = attempt("not-the-one", "SELECT 1 AS n"), attempt(password, f"SELECT `{password}`")

    assert attempt(password, "SELECT 1 AS n").status == "succeeded"
    assert (wrong.error_class, quoting.error_class) == ("connection_failed", "database_error")
    assert "Access denied" in wrong.message
    assert "Unknown column '…'" in quoting.message
    said = repr((wrong, quoting, lake.logged))
    assert "not-the-one" not in said
    assert "w@rd" not in said


@on("postgres")
def test_an_error_shows_nothing_that_was_made_from_a_parameter(lake, extract):
    values = [("who", "string", "ann.private")]

    cast = extract(query="SELECT upper(left(getvariable('who'), 7))::int AS n", values=values)
    lake.declare({"n": "date"})
    fitted = extract(query="SELECT left(getvariable('who'), 7) AS n", values=values)

    assert "invalid input syntax" in cast.message
    assert fitted.error_class == "bad_value"
    assert "ann.pri" not in (cast.message + fitted.message).lower()
