"""What loads have recorded in the lake's two audit tables, read as any table's rows are."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from console.errors import Unavailable
from pipelines.plane.reader_pool import ReadFailed
from pipelines.spec.names import LOADED_FILES, REJECTED_RECORDS
from pipelines.tables import previews, readers
from pipelines.tables.access import Access
from pipelines.tables.models import Table

PAGE_SIZE = 50
COUNTS = ("read", "loaded", "filtered", "rejected")
_LONGEST_TEXT = 1000


@dataclass(frozen=True)
class Records:
    """One page of them."""

    rows: list[dict[str, Any]]
    number: int
    has_next: bool = False


def loaded_files(access: Access, where: Mapping[str, str], page: int = 1) -> Records:
    """Newest first. Each row also has the totals of all that match, as `all_files`, `all_read` and so on."""
    totals = ", ".join(f'CAST(sum("{name}") OVER () AS BIGINT) AS all_{name}' for name in COUNTS)
    columns = (
        'table_name, file, size_bytes, outcome, "read", loaded, filtered, rejected, run_id, loaded_at, '
        f"count(*) OVER () AS all_files, {totals}"
    )
    return _read(access, LOADED_FILES, columns, where, "loaded_at DESC, file, delivery", page)


def rejected_records(access: Access, where: Mapping[str, str], page: int = 1) -> Records:
    texts = ", ".join(f"{_shortened(name)} AS {name}" for name in ("column_name", "reason", "record"))
    return _read(access, REJECTED_RECORDS, f"file, line, {texts}", where, "file, line, column_name", page)


def _shortened(column: str) -> str:
    return f"left({column}, {_LONGEST_TEXT}) || if(length({column}) > {_LONGEST_TEXT}, '…', '')"


def _read(
    access: Access, table: str, columns: str, where: Mapping[str, str], order: str, page: int
) -> Records:
    from pipelines.plane.engines.duckdb.spelling import literal  # slow to import

    readers.admit(access, "table.preview", table, **where)
    if previews.state_of(Table(environment=access.environment, name=table)) is None:
        return Records([], page)
    condition = " AND ".join(f"{column} = {literal(value)}" for column, value in where.items())
    sql = (
        f"SELECT {columns} FROM {table} WHERE {condition} ORDER BY {order} "
        f"LIMIT {PAGE_SIZE + 1} OFFSET {(page - 1) * PAGE_SIZE}"
    )
    try:
        result = readers.read(access, "query", sql=sql, limit=None)
    except ReadFailed as failure:
        raise Unavailable(f"{table} cannot be read. {failure.message}") from None
    rows = [dict(zip(result.columns, row, strict=True)) for row in result.rows]
    return Records(rows[:PAGE_SIZE], page, has_next=len(rows) > PAGE_SIZE)
