"""A file's accepted records straight into files that its table can take, so that they are written once.

One statement has one output, which leaves no place for a rejected record. The first of those ends this try.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import duckdb

from pipelines.plane.engines.contract import aliased
from pipelines.plane.engines.duckdb.spelling import type_name
from pipelines.plane.engines.duckdb.staging import FileWriter
from pipelines.plane.formats.contract import Layout, StagedFile
from pipelines.plane.records.layers import Layers
from pipelines.plane.records.rejections import BLANK, FILTERED, LOADED, UNPARSED, VERDICT, own
from pipelines.plane.storage.folder import LOCAL
from pipelines.spec.column_types import parse_type

_NEEDS_A_SPOOL = "headrace:needs_a_spool"
_COUNTERS = {FILTERED: "filtered_records", BLANK: "blank_records"}


@dataclass(frozen=True)
class Finished:
    files: tuple[StagedFile, ...]  # in `LOCAL`
    tally: Mapping[int, int]  # of the records, by verdict


def finish(layers: Layers, layout: Layout) -> Finished | None:
    """None if a record is rejected, or a value is not yet as the table stores it."""
    connection, columns = layers.reading.connection, aliased(layout.plan.columns)
    judged = layers.select()
    if _ends_badly(layers, judged):
        return None
    types = connection.sql(judged).types
    values, is_accepted = [], [f"{VERDICT} = {LOADED}"]
    for position, (alias, column) in enumerate(columns.items()):
        if str(types[position]) != type_name(parse_type(column.type)):
            return None
        value = own("value", position)
        # A script's collation would make two partitions into one.
        values.append(f"{value}{' COLLATE C' if column.type == 'string' else ''} AS {alias}")
        if column.required:
            is_accepted.append(f"{value} IS NOT NULL")
    cases = f"WHEN {' AND '.join(is_accepted)} THEN true"
    for verdict, counter in _COUNTERS.items():
        connection.execute(f"CREATE OR REPLACE TEMP SEQUENCE {counter}")
        cases += f" WHEN {VERDICT} = {verdict} THEN nextval('{counter}') < 0"
    rows = f"SELECT {', '.join(values)} FROM ({judged}) WHERE CASE {cases} ELSE error('{_NEEDS_A_SPOOL}') END"
    nearby = replace(layout, data_url=f"file://{layers.reading.new_path()}")
    try:
        files = FileWriter(lambda sql: connection.execute(sql).fetchall(), LOCAL, nearby).write(rows)
    except duckdb.InvalidInputException as error:
        if _NEEDS_A_SPOOL not in str(error):
            raise
        return None
    tally = {LOADED: sum(file.rows for file in files)}
    for verdict, counter in _COUNTERS.items():
        [(tally[verdict],)] = connection.execute(f"SELECT nextval('{counter}') - 1").fetchall()
    return Finished(files, tally)


def _ends_badly(layers: Layers, judged: str) -> bool:
    """As with a line of totals, the commonest record to reject and the dearest to come upon."""
    records = layers.records
    if not records.shortcut or not records.shortcut.last_line:
        return False
    last = judged.replace(records.source, records.shortcut.last_line())
    try:
        verdicts = layers.reading.connection.execute(f"SELECT {VERDICT} FROM ({last})").fetchall()
    except (duckdb.Error, UnicodeError):
        layers.reading.stop.check()
        return False  # it may be the end of a longer record
    return any(verdict >= UNPARSED for (verdict,) in verdicts)
