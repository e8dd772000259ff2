"""PostgreSQL, through psycopg."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import psycopg

from pipelines.plane.connections import Connection
from pipelines.plane.transfers.databases.contract import (
    Bound,
    Database,
    Fetch,
    Row,
    SourceColumn,
    SourceTable,
    Sql,
    decimal_type,
    refuse_cascade,
    with_placeholders,
)
from pipelines.spec.plans import Column

# How values are spelled must not depend on the server's or the role's defaults.
_SETTINGS = (
    "SET LOCAL TimeZone = 'UTC'; SET LOCAL DateStyle = 'ISO'; SET LOCAL IntervalStyle = 'iso_8601'; "
    "SET LOCAL extra_float_digits = 3; SET LOCAL cursor_tuple_fraction = 1"
)
_READ_AS = {
    **dict.fromkeys(("int2", "int4", "int8", "oid"), "integer"),
    **dict.fromkeys(("float4", "float8"), "double"),
    **{name: name for name in ("date", "timestamp", "timestamptz")},
    "bool": "boolean",
    "bytea": "binary",
}
_WRITTEN_AS = {"integer": "bigint", "double": "double precision", "string": "text", "binary": "bytea"}
_TABLES = """
    SELECT n.nspname, c.relname, ARRAY(
        SELECT a.attname::text FROM pg_constraint k, unnest(k.conkey) WITH ORDINALITY key(number, place)
        JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum = key.number
        WHERE k.conrelid = c.oid AND k.contype = 'p' ORDER BY key.place)
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT c.relispartition AND c.relnatts > 0
        AND n.nspname !~ '^(pg_|information_schema$)'
        AND has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT')
    ORDER BY 1, 2
"""


class PostgreSQL(Database):
    errors = psycopg.Error

    def __init__(self, connection: Connection) -> None:
        self._connection = psycopg.connect(
            connection.url,
            password=connection.secret,
            connect_timeout=15,
            client_encoding="utf8",
            fallback_application_name="headrace",
            cursor_factory=psycopg.RawCursor,  # to which a % is only a %
        )

    def explain(self, error: Exception) -> str:
        assert isinstance(error, psycopg.Error)
        # Not the whole, which points at a line of our statement and not of the user's.
        said = error.diag
        parts = (said.message_primary, said.message_detail, said.message_hint, said.context)
        return ". ".join(part.rstrip(".") for part in parts if part) or str(error)

    @contextmanager
    def streaming(self, sql: Sql) -> Iterator[Fetch]:
        with self._declared(sql) as cursor:
            yield cursor.fetchmany

    def execute(self, *sql: str | Bound) -> None:
        self._connection.execute(*self._statement(sql))

    def interrupt(self) -> None:
        self._connection.cancel_safe(timeout=1)

    def close(self) -> None:
        self._connection.close()

    def begin_reading(self) -> None:
        self.execute(f"SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY; {_SETTINGS}")

    def describe(self, source: Sql) -> list[SourceColumn]:
        with self._declared(["SELECT * FROM ", *source, " LIMIT 0"]) as cursor:
            described = cursor.description or []
        arrays = self.rows(
            "SELECT oid FROM pg_type WHERE typcategory = 'A' AND oid = ANY(",
            Bound([column.type_code for column in described]),
            "::oid[])",
        )
        columns = []
        for column in described:
            own_type = info.name if (info := self._connection.adapters.types.get(column.type_code)) else ""
            kind = _READ_AS.get(own_type, "string")
            if own_type in ("numeric", "money"):
                kind = decimal_type(column.precision, column.scale)
            is_array = (column.type_code,) in arrays
            columns.append(SourceColumn(column.name, f"list<{kind}>" if is_array else kind, own_type))
        return columns

    def value_of(self, column: SourceColumn) -> str:
        value, brackets = self.quoted(column.name), "[]" * column.type.startswith("list<")
        if column.type in ("binary", "list<binary>"):
            return value
        if column.own_type == "money" and column.type != "string":
            value += f"::numeric{brackets}"
        return f"{value}::text{brackets}"

    def tables(self) -> list[SourceTable]:
        return [SourceTable((schema, name), tuple(key)) for schema, name, key in self.rows(_TABLES)]

    @contextmanager
    def replacing(self, levels: Sequence[str], columns: Sequence[Column]) -> Iterator[str]:
        table = self.quoted(*levels)
        # So that what is deleted includes the rows of an export that this one waited for.
        self.execute(f"SET TRANSACTION ISOLATION LEVEL READ COMMITTED; {_SETTINGS}")
        self.execute("SELECT pg_advisory_xact_lock(hashtext(", Bound(f"headrace export {levels[-1]}"), "))")
        # IF NOT EXISTS would need the right to create even for a table that is there.
        if self.rows("SELECT to_regclass(", Bound(table), ")") == [(None,)]:
            self.execute(f"CREATE TABLE {table} ({self._definition(columns)})")
        referring = self.rows(
            "SELECT conrelid::regclass::text FROM pg_constraint WHERE confdeltype IN ('c', 'n', 'd') "
            "AND conrelid <> confrelid AND confrelid = to_regclass(",
            Bound(table),
            ")",
        )
        refuse_cascade(levels, referring)
        yield table
        self._connection.commit()

    def insert(self, table: str, columns: Sequence[Column], batches: Iterable[Sequence[Row]]) -> None:
        with self._connection.cursor().copy(f"COPY {table} ({self._listed(columns)}) FROM STDIN") as copy:
            for rows in batches:
                for row in rows:
                    copy.write_row(row)

    def _type_for(self, column_type: str) -> str:
        return "jsonb" if "<" in column_type else _WRITTEN_AS.get(column_type, column_type)

    @contextmanager
    def _declared(self, sql: Sql) -> Iterator[psycopg.RawServerCursor[Row]]:
        with psycopg.RawServerCursor(self._connection, "headrace") as cursor:
            yield cursor.execute(*self._statement(sql))

    def _statement(self, sql: Sql) -> tuple[str, list[object]]:
        def placeholder(number: int, bound: Bound) -> str:
            kind = "numeric" if bound.type.startswith("decimal") else self._type_for(bound.type)
            return f"(${number}::{kind})" if kind else f"${number}"

        text, bound = with_placeholders(sql, placeholder)
        return text, [each.value for each in bound]
