"""Giving a view's rows to a sink. Each delivery replaces the last, so repeating one does no harm."""

import uuid
from collections.abc import Iterator
from pathlib import Path

from pipelines.builder.declarations import Definition, LakeTable, Sink
from pipelines.builder.errors import ValidationError, blaming
from pipelines.builder.session import Session
from pipelines.plane.engines.duckdb.spelling import literal
from pipelines.spec.names import LEVEL_RULE, is_table_name, reserved_level
from pipelines.spec.suggestions import did_you_mean

_FILE_OPTIONS = {
    ".parquet": "FORMAT parquet",
    ".csv": "FORMAT csv, HEADER",
    ".json": "FORMAT json, ARRAY",
    **dict.fromkeys((".jsonl", ".ndjson"), "FORMAT json"),
}
_TABLE_FORMATS = ("iceberg", "ducklake")


def deliver(session: Session, sink: Sink) -> None:
    target = sink.target
    with blaming(sink.subject, "Mend that and run again: the views keep their rows."):
        select = session.outward(sink.view)
        if isinstance(target, Path):
            write_file(session, select, target)
            return
        if isinstance(target, LakeTable):
            from pipelines.builder.lake_tables import write_table  # slow to import

            write_table(session, select, target)
            return
        rows = session.plain_rows(select)
    if isinstance(target, list):
        target[:] = rows.to_pylist()
    else:
        target(rows)


def write_file(session: Session, select: str, path: Path) -> None:
    """A reader sees the old file or the new, never a part."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}")
    try:
        session.run(f"COPY ({select}) TO {literal(str(partial))} ({_FILE_OPTIONS[path.suffix.lower()]})")
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def target_errors(definition: Definition) -> Iterator[ValidationError]:
    taken: list[object] = [
        each.initial for each in definition.sources if isinstance(each.initial, Path | LakeTable)
    ]
    for sink in definition.sinks:
        target = sink.target
        if sink.view not in definition.names:
            remedy = f"{did_you_mean(sink.view, definition.names)}Add it with view()."
            yield ValidationError(sink.subject, f"There is no view {sink.view}.", remedy)
        if isinstance(target, LakeTable):
            yield from table_errors(sink.subject, target)
        elif isinstance(target, Path) and target.suffix.lower() not in _FILE_OPTIONS:
            remedy = f"End its name in one of {', '.join(_FILE_OPTIONS)}, or give a LakeTable."
            yield ValidationError(sink.subject, "No format of that name can be written.", remedy)
        # Lists are equal whenever their rows are.
        place = id(target) if isinstance(target, list) else target
        if place in taken and not callable(target):
            message = "It would overwrite a source, or the rows of another sink."
            yield ValidationError(sink.subject, message, "Give it a place of its own.")
        taken.append(place)


def table_errors(subject: str, table: LakeTable) -> Iterator[ValidationError]:
    if not is_table_name(table.name) or reserved_level(table.name):
        remedy = f"Write layer.table or layer.schema.table, each part {LEVEL_RULE}."
        yield ValidationError(subject, f"{table.name!r} is not a name that a table may have.", remedy)
    if table.format not in _TABLE_FORMATS:
        remedy = f"Give {' or '.join(_TABLE_FORMATS)}."
        yield ValidationError(subject, f"The format {table.format!r} is not available.", remedy)
