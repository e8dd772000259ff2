"""One file through the stages, into its spool or straight into finished files.

The first try assumes the standard spellings and a well-formed file, and stops at the first value or record
that is not. So a clean file is read once, and any other pays only for what it needs.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import duckdb

from pipelines.plane.engines.duckdb.spelling import literal
from pipelines.plane.formats.contract import Layout, StagedFile
from pipelines.plane.records.checking import check
from pipelines.plane.records.computing import compute
from pipelines.plane.records.contract import Counts
from pipelines.plane.records.finishing import Finished, finish
from pipelines.plane.records.layers import Layers
from pipelines.plane.records.matching import Wanted, match
from pipelines.plane.records.readers.contract import Reading, Records
from pipelines.plane.records.rejections import BLANK, FILTERED, LOADED, UNPARSED, VERDICT, own
from pipelines.plane.records.surveying import given_spelling, survey
from pipelines.plane.records.values import UNSETTLED, Spelling

_VALUES_IN_A_ROW_GROUP = 300_000  # few enough to stay in the processor's cache


@dataclass(frozen=True)
class Judged:
    counts: Counts
    notes: Sequence[str]
    spool: Path | None = None
    rejects: str = ""  # a SELECT of line, column_name, reason and record
    files: tuple[StagedFile, ...] = ()  # in place of a spool


def judge(
    reading: Reading, records: Records, columns: Sequence[Wanted], layout: Layout | None = None
) -> Judged:
    """`layout` is as in `Conversion`."""
    if not records.fields and not _has_rows(reading, records):
        return Judged(Counts(0, 0, 0), ["It is empty."])
    matched, notes = match(reading, records, columns) if records.fields else (list(columns), [])
    notes = [*records.notes, *notes]
    if not (shortcut := records.shortcut):
        judged = _judge(reading, records, matched, notes, layout)
    else:
        try:
            judged = _judge(reading, records, matched, notes, layout)
        except (duckdb.InvalidInputException, duckdb.NotImplementedException, UnicodeError):
            judged = None
        judged = judged or _judge(reading, shortcut.reread(), matched, notes, None)
    assert judged
    return judged


def _has_rows(reading: Reading, records: Records) -> bool:
    """With no fields, they are records that did not parse, or that hold nothing."""
    return bool(
        records.source and reading.connection.execute(f"SELECT 1 FROM {records.source} LIMIT 1").fetchall()
    )


def _judge(
    reading: Reading, records: Records, columns: Sequence[Wanted], notes: list[str], layout: Layout | None
) -> Judged | None:
    """None if a shortcut cannot tell the lines of the rejected records."""
    path = reading.new_path()
    finished, assumed = _write(reading, records, columns, path, layout)
    notes = [*notes, *assumed]
    spooled = f"read_parquet({literal(str(path))}, hive_partitioning = false)"
    tally = f"SELECT least({VERDICT}, {UNPARSED}), count(*) FROM {spooled} GROUP BY 1"
    found = finished.tally if finished else dict(reading.connection.execute(tally).fetchall())
    counts = Counts(*(found.get(verdict, 0) for verdict in (LOADED, FILTERED, UNPARSED)))
    if found.get(BLANK):
        notes.append(f"Left out {found[BLANK]:,} empty row{'s' * (found[BLANK] > 1)}.")
    if finished:
        return Judged(counts, notes, files=finished.files)
    if not counts.rejected:
        return Judged(counts, notes, path)
    line = own("line")
    if records.shortcut:
        if not (first_line := records.shortcut.first_line(sum(found.values()))):
            path.unlink()
            return None
        line = f"spooled.file_row_number + {first_line}"
    rejects = (
        f"SELECT {line} AS line, {own('column')} AS column_name, {own('reason')} AS reason, "
        f"{own('record')} AS record FROM {spooled} AS spooled WHERE {VERDICT} >= {UNPARSED}"
    )
    return Judged(counts, notes, path, rejects)


def _spool(layers: Layers, path: Path) -> None:
    rows = max(2048, _VALUES_IN_A_ROW_GROUP // (len(layers.columns) + 1))
    # It is read once, so packing it would cost more than it saves.
    options = f"FORMAT parquet, COMPRESSION uncompressed, DICTIONARY_SIZE_LIMIT 0, ROW_GROUP_SIZE {rows}"
    layers.reading.connection.execute(f"COPY ({layers.select()}) TO {literal(str(path))} ({options})")


def _write(
    reading: Reading, records: Records, columns: Sequence[Wanted], path: Path, layout: Layout | None
) -> tuple[Finished | None, list[str]]:
    """Finished files if it can, or else a spool at `path`. With notes of what was assumed."""
    values = ", ".join(field.value for field in records.fields)
    types = reading.connection.sql(f"SELECT {values} FROM {records.source}").types if values else []
    texts = {
        column.field: column.kind
        for column in sorted(columns, key=lambda column: str(column.kind) != "string")
        if column.field is not None and types[column.field] == "VARCHAR"
    }

    def copy(spellings: dict[int, Spelling]) -> Finished | None:
        layers = Layers(reading, records, columns)
        check(layers, types, spellings)
        compute(layers)
        if layout and (finished := finish(layers, layout)):
            return finished
        _spool(layers, path)
        return None

    if not records.suggests_decimal_comma:
        try:
            return copy(dict.fromkeys(texts, given_spelling(reading.load.options))), []
        except duckdb.InvalidInputException as error:
            if UNSETTLED not in str(error):
                raise
    spellings, notes = survey(reading, records, texts)
    return copy(spellings), notes
