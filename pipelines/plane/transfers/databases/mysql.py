"""MySQL and MariaDB, through PyMySQL."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

import pymysql
from pymysql.constants import FIELD_TYPE, FLAG

from pipelines.plane.connections import Connection
from pipelines.plane.failures import TaskFailed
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

_URL_OPTIONS = ("unix_socket", "ssl_ca", "ssl_cert", "ssl_key")
_BINARY_CHARSET = 63
_LONGEST_WAIT_SECONDS = 7 * 24 * 3600  # the task's timeout ends it sooner
_READ_AS = {
    **dict.fromkeys((FIELD_TYPE.TINY, FIELD_TYPE.SHORT, FIELD_TYPE.INT24, FIELD_TYPE.LONG), "integer"),
    **dict.fromkeys((FIELD_TYPE.LONGLONG, FIELD_TYPE.YEAR, FIELD_TYPE.BIT), "integer"),
    **dict.fromkeys((FIELD_TYPE.FLOAT, FIELD_TYPE.DOUBLE), "double"),
    **dict.fromkeys((FIELD_TYPE.DATE, FIELD_TYPE.NEWDATE), "date"),
    **dict.fromkeys((FIELD_TYPE.TIME, FIELD_TYPE.JSON, FIELD_TYPE.NULL), "string"),
    FIELD_TYPE.DATETIME: "timestamp",
    FIELD_TYPE.TIMESTAMP: "timestamptz",
}
_OWN_TYPES = {FIELD_TYPE.FLOAT: "float", FIELD_TYPE.BIT: "bit", FIELD_TYPE.JSON: "json"}
_WRITTEN_AS = {
    "integer": "bigint",
    "string": "longtext",
    "binary": "longblob",
    "timestamp": "datetime(6)",
    "timestamptz": "datetime(6)",  # in UTC: its own TIMESTAMP holds only 1970 to 2038
}


class MySQL(Database):
    errors = pymysql.Error

    def __init__(self, connection: Connection) -> None:
        self._address = _address_of(connection)
        self._connection = pymysql.connect(
            **self._address,
            cursorclass=pymysql.cursors.SSCursor,
            init_command="SET time_zone = '+00:00', group_concat_max_len = 4294967295",
        )
        self._connection.decoders.clear()  # every value stays the text that the server sent
        self._cursor = self._connection.cursor()

    def quoted(self, *levels: str) -> str:
        return ".".join("`" + level.replace("`", "``") + "`" for level in levels)

    def explain(self, error: Exception) -> str:
        return str(error.args[-1])

    @contextmanager
    def streaming(self, sql: Sql) -> Iterator[Fetch]:
        self.execute(*sql)
        yield self._cursor.fetchmany

    def execute(self, *sql: str | Bound) -> None:
        text, bound = with_placeholders(sql, lambda number, bound: "?")
        if bound:
            # The driver would write the values into the statement. This way the server binds them.
            names = [f"@headrace_{number}" for number in range(len(bound))]
            assignments = ", ".join(f"{name} = %s" for name in names)
            self._cursor.execute(f"SET {assignments}", [_in_utc(each.value) for each in bound])
            self._cursor.execute("PREPARE headrace FROM %s", [text])
            text = f"EXECUTE headrace USING {', '.join(names)}"
        self._cursor.execute(text)

    def interrupt(self) -> None:
        with closing(pymysql.connect(**self._address)) as other:
            other.query(f"KILL {self._connection.thread_id():d}")

    def close(self) -> None:
        result = self._cursor._result  # type: ignore[attr-defined]
        if result and result.unbuffered_active:
            result.unbuffered_active = False  # or the driver would read every remaining row
            with suppress(pymysql.Error):
                self.interrupt()
        self._cursor.connection = None  # type: ignore[assignment]
        self._connection.close()

    def begin_reading(self) -> None:
        self.execute("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        self.execute("START TRANSACTION WITH CONSISTENT SNAPSHOT")

    def describe(self, source: Sql) -> list[SourceColumn]:
        self.rows("SELECT * FROM ", *source, " LIMIT 0")
        # The cursor's description tells neither text from bytes, nor signed from unsigned.
        fields = self._cursor._result.fields  # type: ignore[attr-defined]
        return [SourceColumn(each.name, _type_of(each), _own_type_of(each)) for each in fields]

    def value_of(self, column: SourceColumn) -> str:
        # By themselves a FLOAT is cut to six digits, and a BIT is bytes.
        spelling = {"float": "{} + 0e0", "bit": "CAST({} AS UNSIGNED)"}.get(column.own_type, "{}")
        return spelling.format(self.quoted(column.name))

    def tables(self) -> list[SourceTable]:
        keys: dict[str, tuple[str, ...]] = {}
        for table, column in self.rows(
            "SELECT table_name, column_name FROM information_schema.key_column_usage "
            "WHERE table_schema = database() AND constraint_name = 'PRIMARY' ORDER BY ordinal_position"
        ):
            keys[table] = (*keys.get(table, ()), column)
        found = self.rows("SHOW FULL TABLES")
        return [SourceTable((name,), keys.get(name, ())) for name, kind in found if kind != "SEQUENCE"]

    @contextmanager
    def replacing(self, levels: Sequence[str], columns: Sequence[Column]) -> Iterator[str]:
        *given_schema, name = levels
        schema = given_schema[0] if given_schema else self._address["database"] or ""
        table = self.quoted(*levels)
        own_name = f"_headrace_{hashlib.sha256(f'{schema}.{name}'.encode()).hexdigest()[:32]}"
        self.execute("SET sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION'")
        self.rows(f"SELECT get_lock('{own_name}', {_LONGEST_WAIT_SECONDS})")
        if self._exists(schema, name):
            yield table
            self._connection.commit()
            return
        # Creating a table cannot be undone or hidden, so it gets its name once it is full.
        new = self.quoted(*given_schema, own_name)
        self.execute(f"DROP TABLE IF EXISTS {new}")
        self.execute(f"CREATE TABLE {new} ({self._definition(columns)}) ENGINE InnoDB COLLATE utf8mb4_bin")
        try:
            yield new
            self.execute(f"RENAME TABLE {new} TO {table}")
        finally:
            with suppress(pymysql.Error):  # or else the next export does it
                self.execute(f"DROP TABLE IF EXISTS {new}")

    def insert(self, table: str, columns: Sequence[Column], batches: Iterable[Sequence[Row]]) -> None:
        start = f"INSERT INTO {table} ({self._listed(columns)})".replace("%", "%%")
        for rows in batches:
            self._cursor.executemany(f"{start} VALUES ({', '.join(['%s'] * len(columns))})", rows)

    def _type_for(self, column_type: str) -> str:
        return "json" if "<" in column_type else _WRITTEN_AS.get(column_type, column_type)

    def _exists(self, schema: str, name: str) -> bool:
        """Refuses a table whose rows cannot be replaced safely."""
        found = self.rows(
            *("SELECT engine, transactions FROM information_schema.tables ",),
            *("LEFT JOIN information_schema.engines USING (engine) WHERE table_schema = ", Bound(schema)),
            *(" AND table_name = ", Bound(name)),
        )
        if found and found[0][1] != "YES":
            message = (
                f"{name} is a {found[0][0] or 'view, not a'} table, so a failed export could not be undone."
            )
            raise TaskFailed("bad_target", f"{message} Export to an InnoDB table.")
        referring = self.rows(
            "SELECT table_name FROM information_schema.referential_constraints "
            "WHERE delete_rule NOT IN ('RESTRICT', 'NO ACTION') AND table_name <> referenced_table_name",
            *(
                " AND unique_constraint_schema = ",
                Bound(schema),
                " AND referenced_table_name = ",
                Bound(name),
            ),
        )
        refuse_cascade([name], referring)
        return bool(found)


def _address_of(connection: Connection) -> dict[str, Any]:
    url = urlsplit(connection.url)
    options: dict[str, Any] = dict(parse_qsl(url.query))
    if unknown := options.keys() - _URL_OPTIONS:
        message = f"The url of {connection.name} has the option {min(unknown)}."
        raise TaskFailed("bad_connection", f"{message} The options are {', '.join(_URL_OPTIONS)}.")
    if "ssl_ca" in options:
        options |= {"ssl_verify_cert": True, "ssl_verify_identity": True}
    return {
        "host": url.hostname,
        "port": url.port or 3306,
        "user": unquote(url.username or ""),
        "password": (connection.secret or "").encode(),  # text would be taken as Latin-1
        "database": unquote(url.path.strip("/")) or None,
        "connect_timeout": 15,
        "program_name": "headrace",
        **options,
    }


def _type_of(field: Any) -> str:
    is_unsigned = bool(field.flags & FLAG.UNSIGNED)
    if field.type_code in (FIELD_TYPE.DECIMAL, FIELD_TYPE.NEWDECIMAL):
        return decimal_type(field.length - bool(field.scale) - (not is_unsigned), field.scale)
    is_64_bits = (
        field.length == 64 if field.type_code == FIELD_TYPE.BIT else field.type_code == FIELD_TYPE.LONGLONG
    )
    if is_64_bits and is_unsigned:
        return "decimal(20,0)"
    return _READ_AS.get(field.type_code, "binary" if field.charsetnr == _BINARY_CHARSET else "string")


def _own_type_of(field: Any) -> str:
    return "enum" if field.flags & (FLAG.ENUM | FLAG.SET) else _OWN_TYPES.get(field.type_code, "")


def _in_utc(value: Any) -> Any:
    return value.astimezone(UTC) if isinstance(value, datetime) and value.tzinfo else value
