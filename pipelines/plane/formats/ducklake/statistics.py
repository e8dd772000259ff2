"""What the catalog's statistics say of a table's files."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any

from pipelines.plane.formats.contract import Slice
from pipelines.plane.formats.ducklake.metadata import Stored, StoredFile
from pipelines.plane.formats.ducklake.sessions import Session, listed
from pipelines.spec.plans import PartitionField

_READERS: dict[str, Callable[[str], Any]] = {
    "string": str,
    "integer": int,
    "date": date.fromisoformat,
    "timestamp": datetime.fromisoformat,
    "timestamptz": datetime.fromisoformat,
}
# Of a bound such as 2026-03-08 05:30:00, which is in UTC.
_CHARACTERS = {"identity": None, "year": 4, "month": 7, "day": 10, "hour": 13}


@dataclass(frozen=True)
class Bounds:
    """Of one column in one file. None is unknown."""

    nulls: int | None = None
    low: str | None = None
    high: str | None = None


class Statistics:
    def __init__(self, session: Session, stored: Stored) -> None:
        self._columns = {each.name.lower(): each.number for each in stored.columns if each.parent is None}
        self._bounds = {
            (int(file), int(column)): Bounds(None if nulls is None else int(nulls), low, high)
            for file, column, nulls, low, high in session.ask(
                "SELECT data_file_id, column_id, null_count, min_value, max_value "
                f"FROM {{catalog}}ducklake_file_column_stats WHERE table_id = {stored.table_id} "
                "AND data_file_id IN (SELECT data_file_id FROM {catalog}ducklake_data_file "
                f"WHERE table_id = {stored.table_id} "
                f"AND (end_snapshot IS NULL OR end_snapshot > {stored.snapshot}))"
            )
        }

    def bounds(self, file: StoredFile, column: str) -> Bounds:
        return self._bounds.get((file.number, self._columns[column.lower()]), Bounds())

    def may_hold(self, file: StoredFile, rows: Slice) -> bool:
        bounds, read = self.bounds(file, rows.column.name), _READERS.get(rows.column.type)
        if bounds.nulls == file.rows:
            return False
        if bounds.low is None or bounds.high is None or read is None:
            return True
        try:
            low, high = read(bounds.low), read(bounds.high)
            if rows.start:
                return bool(low < read(rows.end) and high >= read(rows.start))
            # A key with no zone is compared by the engine, not here.
            return rows.column.type.startswith("timestamp") or low <= read(rows.key) <= high
        except (ValueError, TypeError):
            return True

    def partition(self, file: StoredFile, fields: Sequence[PartitionField]) -> tuple[str | None, ...] | None:
        """None unless the file holds just one."""
        values: list[str | None] = []
        for field in fields:
            bounds, length = self.bounds(file, field.column), _CHARACTERS[field.transform]
            if bounds.nulls == file.rows:
                values.append(None)
            elif bounds.nulls == 0 and bounds.low is not None and bounds.high is not None:
                if bounds.low[:length] != bounds.high[:length]:
                    return None
                values.append(bounds.low[:length])
            else:
                return None
        return tuple(values)


def correct_totals(session: Session, table_id: int) -> None:
    """The extension's totals for a table pass over a file that has no bounds for a column, or lacks it.

    DuckDB trusts them, and so another tool's query would miss that file's rows.
    """
    wrong = session.ask(
        "SELECT DISTINCT total.column_id, CASE WHEN own.column_id IS NULL THEN 'NULL' ELSE 'bounds' END "
        "FROM {catalog}ducklake_table_column_stats AS total "
        "JOIN {catalog}ducklake_data_file AS f USING (table_id) "
        "LEFT JOIN {catalog}ducklake_file_column_stats AS own "
        f"ON own.table_id = {table_id} AND own.data_file_id = f.data_file_id "
        "AND own.column_id = total.column_id "
        f"WHERE total.table_id = {table_id} AND f.end_snapshot IS NULL AND ("
        "own.column_id IS NULL AND NOT total.contains_null OR own.value_count > 0 "
        "AND (own.min_value IS NULL OR own.max_value IS NULL) "
        "AND coalesce(total.min_value, total.max_value) IS NOT NULL)"
    )
    for missed, correction in (
        ("NULL", "contains_null = true"),
        ("bounds", "min_value = NULL, max_value = NULL"),
    ):
        if columns := [int(column) for column, kind in wrong if kind == missed]:
            session.change(
                f"UPDATE {{catalog}}ducklake_table_column_stats SET {correction} "
                f"WHERE table_id = {table_id} AND column_id IN ({listed(columns)})"
            )
