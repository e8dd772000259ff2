"""One pipeline's DuckDB, which holds all of its state."""

import itertools
import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import duckdb
import numpy
import pyarrow as pa
from numpy.typing import NDArray

from pipelines.plane.engines.duckdb import extensions
from pipelines.plane.engines.duckdb.spelling import identifier

Types = dict[str, str]  # DuckDB's name for each column's type
Hashes = NDArray[numpy.uint64]


class Session:
    def __init__(self) -> None:
        self.scratch = Path(tempfile.mkdtemp(prefix="headrace-builder-"))
        self.connection = extensions.connect(temp_directory=str(self.scratch / "spill"))
        self.close = weakref.finalize(self, _close, self.connection, self.scratch)
        self.run(
            "SET GLOBAL TimeZone = 'UTC'; SET GLOBAL Calendar = 'gregorian'; SET enable_progress_bar = false;"
            "SET arrow_lossless_conversion = true; CREATE SCHEMA sources"
        )
        self._numbers = itertools.count()
        self._passing: list[str] = []
        self._undoing: list[Callable[[], object]] = []

    def run(self, sql: str) -> list[tuple[Any, ...]]:
        return self.connection.execute(sql).fetchall()

    def has_rows(self, select: str) -> bool:
        return bool(self.run(f"SELECT 1 FROM ({select}) LIMIT 1"))

    def describe(self, select: str) -> Types:
        return {name: kind for name, kind, *_ in self.run(f"DESCRIBE FROM ({select})")}

    def new_name(self) -> str:
        """No source or view starts with an underscore."""
        return f"_part_{next(self._numbers)}_"

    def keep(self, select: str) -> tuple[str, int]:
        """A table of these rows until the transaction ends, and how many they are."""
        name = self.new_name()
        [(count,)] = self.run(f"CREATE TEMP TABLE {name} AS {select}")
        self._passing.append(name)
        return name, count

    @contextmanager
    def lending(self, table: pa.Table) -> Iterator[str]:
        """A name to select the table's rows from."""
        name = self.new_name()
        self.connection.register(name, table)
        yield name
        self.connection.unregister(name)  # after an error the rollback does it

    def streaming(self, table: pa.Table) -> AbstractContextManager[str]:
        """Like `lending`, for one read. That is quicker, and leaves no filter to Arrow, whose NaN differs."""
        return self.lending(table.__arrow_c_stream__())

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self._passing.clear()
        self._undoing.clear()
        self.run("BEGIN")
        try:
            yield
            self.run("".join(f"DROP TABLE {name};" for name in self._passing) + "SELECT 1")
        except BaseException:
            self._undo()
            self.run("ROLLBACK")
            raise
        try:
            self.run("COMMIT")
        except duckdb.Error:
            self._undo()
            raise
        self._undoing.clear()

    def on_rollback(self, undo: Callable[[], object]) -> None:
        """For what a transaction changes outside DuckDB."""
        self._undoing.append(undo)

    def _undo(self) -> None:
        while self._undoing:
            self._undoing.pop()()

    def hashes(self, select: str) -> Hashes:
        [column] = self.connection.execute(select).fetchnumpy().values()
        return numpy.asarray(column)

    def exact_rows(self, statement: str) -> pa.Table:
        """As Arrow that DuckDB reads back unchanged, for the types that `survives_arrow` accepts."""
        return self.connection.execute(statement).to_arrow_table()

    def plain_rows(self, select: str) -> pa.Table:
        """As Arrow that any library can read."""
        self.run("SET arrow_lossless_conversion = false")
        try:
            return self.connection.execute(select).to_arrow_table()
        finally:
            self.run("SET arrow_lossless_conversion = true")

    def outward(self, name: str) -> str:
        """A SELECT of a source or a view. A sum of integers would otherwise leave as a decimal or double."""
        values = (
            f"{identifier(column)}{'::BIGINT' if kind == 'HUGEINT' else ''} AS {identifier(column)}"
            for column, kind in self.describe(f"FROM {identifier(name)}").items()
        )
        return f"SELECT {', '.join(values)} FROM {identifier(name)}"


def listed(types: Iterable[str]) -> str:
    return ", ".join(map(identifier, types))


def _close(connection: duckdb.DuckDBPyConnection, scratch: Path) -> None:
    connection.close()
    shutil.rmtree(scratch, ignore_errors=True)
