"""The checkpoint: a DuckDB file in which open windows, offsets and the outbox change in one transaction."""

import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

import duckdb

from pipelines.plane.engines.duckdb import extensions
from pipelines.plane.engines.duckdb.spelling import identifier, literal
from pipelines.plane.streams.field_types import Types
from pipelines.plane.streams.folder import Folder, put_in_place

STATE, OUTBOX = "kept.state", "kept.outbox"
MEMORY_LIMIT = "1GB"  # what does not fit spills to the stream's folder
_FETCHED_AT_ONCE = 10_000


@dataclass
class Ledger:
    identity: str = ""  # the source's
    positions: dict[int, int] = field(default_factory=dict)  # by partition, the next offset to read
    latest: dict[int, int] = field(default_factory=dict)  # by partition, the greatest event time
    watermark: int | None = None
    types: list[Types] = field(default_factory=list)
    rows_in: int = 0
    rows_out: int = 0
    late_rows: int = 0
    malformed_rows: int = 0
    deliveries: int = 0  # how many times the outbox has been filled
    delivered: int = 0  # how many of those the sink is known to have; all, or all but one
    last_commit_id: str = ""
    last_commit_at: str = ""

    @property
    def is_pending(self) -> bool:
        return self.delivered < self.deliveries


def connect(scratch: str) -> duckdb.DuckDBPyConnection:
    connection = extensions.connect(temp_directory=scratch)
    # One thread keeps the order of rows, and a stream to one core.
    connection.execute(
        f"SET threads = 1; SET memory_limit = '{MEMORY_LIMIT}'; SET enable_progress_bar = false;"
        "SET TimeZone = 'UTC'; SET Calendar = 'gregorian'"
    )
    return connection


class Checkpoint:
    def __init__(self, folder: Folder) -> None:
        self.connection = connect(str(folder.scratch / "spill"))
        if not folder.checkpoint.exists():
            self._create(folder)
        self.connection.execute(
            f"ATTACH {literal(str(folder.checkpoint))} AS kept (TYPE duckdb);"
            f"SET allowed_directories = [{literal(str(folder.scratch))}];"
            "SET enable_external_access = false; SET lock_configuration = true"
        )
        [(stored,)] = self.connection.execute("FROM kept.ledger").fetchall()
        self.ledger = ledger = Ledger(**json.loads(stored))
        ledger.positions = {int(partition): offset for partition, offset in ledger.positions.items()}
        ledger.latest = {int(partition): time for partition, time in ledger.latest.items()}

    def commit(self, statements: Sequence[str] = ()) -> None:
        """The ledger as it now is, together with what the statements do. A failure must end the engine."""
        ledger = f"UPDATE kept.ledger SET content = {literal(json.dumps(asdict(self.ledger)))}"
        self.connection.execute(";".join(("BEGIN", *statements, ledger, "COMMIT")))

    def close(self) -> None:
        self.connection.close()

    def _create(self, folder: Folder) -> None:
        partial = folder.scratch / "checkpoint"
        self.connection.execute(
            f"ATTACH {literal(str(partial))} AS kept (TYPE duckdb);"
            "CREATE TABLE kept.ledger AS SELECT '{}' AS content; DETACH kept"
        )
        Path(f"{folder.checkpoint}.wal").unlink(missing_ok=True)
        put_in_place(partial, folder.checkpoint)


@dataclass(frozen=True)
class Outbox:
    """Rows that the checkpoint has, and the sink must get once."""

    connection: duckdb.DuckDBPyConnection
    number: int

    def as_json(self) -> Iterator[str]:
        # JSON has no NaN and no infinity.
        values = (
            f"CASE WHEN isfinite({name}) THEN {name} END AS {name}" if kind in ("DOUBLE", "FLOAT") else name
            for name, kind in self._columns()
        )
        self.connection.execute(
            f"SELECT to_json(_row_whole) FROM (SELECT {', '.join(values)} FROM {OUTBOX}) _row_whole"
        )
        while rows := self.connection.fetchmany(_FETCHED_AT_ONCE):
            yield from (text for (text,) in rows)

    def spool(self, path: Path) -> str:
        """Write them to a file, and give the SQL that reads it."""
        written, read = [], []
        for name, kind in self._columns():
            # Parquet would get a sum of integers as a double.
            as_text = kind.replace("UHUGEINT", "VARCHAR").replace("HUGEINT", "VARCHAR")
            written.append(f"{name}::{as_text} AS {name}")
            read.append(f"{name}::{kind} AS {name}")
        file = literal(os.fspath(path))
        self.connection.execute(
            f"COPY (SELECT {', '.join(written)} FROM {OUTBOX}) TO {file} (FORMAT parquet, USE_TMP_FILE false)"
        )
        return f"SELECT {', '.join(read)} FROM read_parquet({file}, hive_partitioning = false)"

    def _columns(self) -> list[tuple[str, str]]:
        described = self.connection.execute(f"DESCRIBE {OUTBOX}").fetchall()
        return [(identifier(name), kind) for name, kind, *_ in described]
