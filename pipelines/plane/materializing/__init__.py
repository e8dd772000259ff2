"""The materializations: from a result and the table's rows, the files to add and those to take away.

All of it is SQL that DuckDB and Spark share, so that a materialization means the same on both.
"""

from datetime import datetime

from pipelines.plane.engines.contract import Query
from pipelines.plane.fitting import Target, is_inside
from pipelines.plane.formats.contract import Scan
from pipelines.plane.materializing import keys, merging, versioning
from pipelines.plane.materializing.rewriting import Change, Rewrite

__all__ = ["Change", "Materializer"]

_STREAMED = ("snapshot", "append")


class Materializer:
    """Holds one result, which it can stage again for a table that has changed since."""

    def __init__(self, query: Query, target: Target, rows: str, *, run_started_at: datetime) -> None:
        self._query = query
        self._target = target
        self._how = target.asset.materialization
        self._rows = rows
        if self._how in _STREAMED:
            return
        if self._how == "scd2":
            rows = versioning.dated(query, target, rows, run_started_at)
        self._incoming = query.keep(rows)
        [(self._count,)] = query.fetch(f"SELECT count(*) FROM {self._incoming}")
        if self._how in ("merge", "scd1", "scd2"):
            keys.refuse_duplicates(query, target, self._incoming)

    def stage(self, existing: Scan | None, *, rewrites_all: bool) -> Change:
        """`existing` holds every row that may be replaced. With `rewrites_all`, none of its files stays."""
        if self._how in _STREAMED:
            return self._stream(existing)
        rewrite = Rewrite(self._query, self._target, existing, self._count, rewrites_all)
        match self._how:
            case "scd2":
                return versioning.add_versions(rewrite, self._incoming)
            case "partition_overwrite":
                return merging.overwrite_partitions(rewrite, self._incoming)
            case "merge" | "scd1" if self._target.asset.order_by or self._how == "scd1":
                return merging.merge_changes(rewrite, self._incoming)
        return merging.replace_keys(rewrite, self._incoming)

    def _stream(self, existing: Scan | None) -> Change:
        query, target = self._query, self._target
        files = query.write(self._rows, target.layout)
        rows = sum(file.rows for file in files)
        if existing is None or existing.is_empty:
            return Change(rows, files)
        kept = f"SELECT * FROM ({query.stored(existing, target.columns)}) AS existing"
        if target.partition:
            # Other partitions' rows from the files being replaced, kept apart for next time.
            kept += f" WHERE {is_inside(query, target)} IS NOT TRUE"
        return Change(rows, (*query.write(kept, target.layout), *files), removed=existing)
