"""Files into typed, checked and masked rows, with a verdict for every record."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path

import duckdb

from pipelines.plane.engines.duckdb.spelling import identifier, literal, type_name
from pipelines.plane.failures import TaskFailed
from pipelines.plane.records import matching, privacy
from pipelines.plane.records.contract import Conversion, Converted, LocalFile
from pipelines.plane.records.judging import Judged, judge
from pipelines.plane.records.opening import connected
from pipelines.plane.records.readers import read_records
from pipelines.plane.records.readers.contract import Reading
from pipelines.plane.records.readers.delimited import REORDERED_HEADER
from pipelines.plane.records.rejections import LOADED, VERDICT, own
from pipelines.plane.records.unpacking import unpacked
from pipelines.plane.stopping import StopSignal
from pipelines.plane.storage.folder import LOCAL
from pipelines.spec.column_types import parse_type


def convert(files: Sequence[LocalFile], conversion: Conversion, stop: StopSignal) -> Converted:
    """Raises FileRefused for the first file that cannot be loaded as a whole."""
    load, table, folder = conversion.load, conversion.table, conversion.folder
    columns = matching.declared_columns(load, table) if table else []
    types = {column.plan.field: str(column.kind) for column in columns if not column.plan.script}
    with connected(folder, stop, conversion.memory_limit_mb) as connection:
        privacy.define_functions(connection, load, conversion.secrets)
        for variable in conversion.variables:
            _set(connection, variable.name, variable.value, variable.column_type)
        _set(connection, "rl_loaded_at", datetime.now(UTC).isoformat(), "timestamptz")
        readings = [
            unpacked(Reading(file, load, tuple(types), folder, connection, stop, types)) for file in files
        ]
        opened = [read_records(reading) for reading in readings]
        columns = columns or matching.columns_of_files(load, opened, conversion.existing_columns)
        judged = []
        for reading, records in zip(readings, opened, strict=True):
            reading.refuse_past_max_columns(len(columns))
            _set(connection, "rl_file_name", reading.file.name, "string")
            try:
                judged.append(judge(reading, records, columns, conversion.layout))
            except duckdb.Error as error:
                stop.check()
                raise _explain(error, reading, conversion) from None
        rejects = _gather_rejects(connection, judged, folder / "rejects.parquet")
    return Converted(
        _select(judged, columns, is_declared=table is not None),
        tuple(each.counts for each in judged),
        rejects,
        tuple(
            f"{file.name}: {note}" for file, each in zip(files, judged, strict=True) for note in each.notes
        ),
        () if any(each.spool for each in judged) else tuple(file for each in judged for file in each.files),
    )


def _set(connection: duckdb.DuckDBPyConnection, name: str, value: str | None, column_type: str) -> None:
    # Not bound: that makes DuckDB import pandas wherever it is installed.
    text = "NULL" if value is None else f"decode(unhex('{value.encode(errors='replace').hex()}'))"
    connection.execute(
        f"SET VARIABLE {identifier(name)} = CAST({text} AS {type_name(parse_type(column_type))})"
    )


def _select(judged: Sequence[Judged], columns: Sequence[matching.Wanted], *, is_declared: bool) -> str:
    values = [f"{own('value', place)} AS {identifier(each.name)}" for place, each in enumerate(columns)]
    written, selects = (each for each in judged if each.spool or each.files), []
    for is_spooled, alike in groupby(written, lambda each: bool(each.spool)):
        if is_spooled:
            spools = _reader(str(each.spool) for each in alike)
            selects.append(f"SELECT {', '.join(values)} FROM {spools} WHERE {VERDICT} = {LOADED}")
        else:
            files = _reader(LOCAL.address(file.url) for each in alike for file in each.files)
            selects.append(f"SELECT * FROM {files}")
    if selects:
        return " UNION ALL ".join(selects)
    nulls = (f"NULL::{type_name(column.kind)} AS {identifier(column.name)}" for column in columns)
    return f"SELECT {', '.join(nulls)} WHERE false" if is_declared else ""


def _reader(paths: Iterable[str]) -> str:
    return f"read_parquet([{', '.join(map(literal, paths))}], hive_partitioning = false)"


def _gather_rejects(
    connection: duckdb.DuckDBPyConnection, judged: Sequence[Judged], path: Path
) -> Path | None:
    selects = [
        f"SELECT {number} AS file_number, * FROM ({each.rejects})"
        for number, each in enumerate(judged)
        if each.rejects
    ]
    if not selects:
        return None
    connection.execute(f"COPY ({' UNION ALL '.join(selects)}) TO {literal(str(path))} (FORMAT parquet)")
    return path


def _explain(error: duckdb.Error, reading: Reading, conversion: Conversion) -> TaskFailed:
    name = reading.file.name
    if isinstance(error, duckdb.OutOfMemoryException):
        return TaskFailed("out_of_memory", f"{name} needs more memory. Raise HEADRACE_TASK_MEMORY_MB.")
    if REORDERED_HEADER in str(error):
        return reading.refusal(REORDERED_HEADER)
    cause = str(error).partition("\n")[0][:300].rstrip(".")
    if isinstance(error, duckdb.IOException) and "write" in cause:
        return TaskFailed("io_error", f"{name}: {cause}.")
    # DuckDB's words may quote a value.
    if conversion.load.has_private_columns or any(variable.is_secret for variable in conversion.variables):
        cause = cause.partition(":")[0]
    remedy = "Correct the file, or the load's SQL" if conversion.load.expressions else "Deliver it again"
    return reading.refusal(f"It could not be read to its end: {cause}. {remedy}.")
