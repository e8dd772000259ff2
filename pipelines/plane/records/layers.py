"""A SELECT of one file's records, to which each stage adds a layer.

Every record stays in it, with a verdict. The first check that fails gives the verdict, and the later
stages leave that record alone.
"""

from collections.abc import Mapping, Sequence

from duckdb.sqltypes import DuckDBPyType

from pipelines.plane.engines.duckdb.spelling import identifier
from pipelines.plane.failures import TaskFailed
from pipelines.plane.records.matching import Wanted
from pipelines.plane.records.natives import converted
from pipelines.plane.records.readers.contract import Reading, Records
from pipelines.plane.records.rejections import LOADED, UNPARSED, VERDICT, Rejections, own
from pipelines.plane.records.values import NATIVE, Spelling


class Layers:
    def __init__(self, reading: Reading, records: Records, columns: Sequence[Wanted]) -> None:
        self.reading, self.records, self.columns = reading, records, columns
        self.rejections = Rejections(reading.load, records, columns)
        parts = {
            own("line"): f"({records.line})::BIGINT",
            own("problem"): f"({records.problem})::VARCHAR",
            own("text"): f"({records.text})::VARCHAR",
        }
        for number, field in enumerate(records.fields):
            parts |= {own("field", number): field.value, own("is_native", number): field.is_native}
        self._sql = f"SELECT {_aliased(parts)} FROM {records.source}"
        self.add({VERDICT: f"if({own('problem')} IS NULL, {LOADED}, {UNPARSED})"})

    def add(self, columns: Mapping[str, str]) -> None:
        if columns:
            self._sql = f"SELECT *, {_aliased(columns)} FROM ({self._sql})"

    def replace(self, columns: Mapping[str, str]) -> None:
        if columns:
            self._sql = f"SELECT * REPLACE ({_aliased(columns)}) FROM ({self._sql})"

    def judge(self, checks: Mapping[str, int]) -> None:
        """Each check is a condition, with the verdict for a record that meets it."""
        cases = "".join(f"WHEN {test} THEN {verdict} " for test, verdict in checks.items())
        self.replace({VERDICT: f"CASE WHEN {VERDICT} <> {LOADED} THEN {VERDICT} {cases}ELSE {LOADED} END"})

    def type_of(self, value: str) -> DuckDBPyType:
        return self.reading.connection.sql(f"SELECT {value} FROM ({self._sql})").types[0]

    def fitted(self, value: str, source: DuckDBPyType, column: Wanted, spelling: Spelling = NATIVE) -> str:
        try:
            return converted(value, source, column.kind, spelling)
        except TaskFailed:
            raise self.reading.refusal(
                f"The column {column.name} is {column.kind}, and its values are {source}. "
                "Declare each of their fields."
            ) from None

    def select(self) -> str:
        """The columns as `own("value", position)`, and those of `Rejections.columns`."""
        values = (
            f"{identifier(column.name)} AS {own('value', position)}"
            for position, column in enumerate(self.columns)
        )
        return f"SELECT {', '.join((*values, *self.rejections.columns()))} FROM ({self._sql})"


def _aliased(columns: Mapping[str, str]) -> str:
    return ", ".join(f"{value} AS {name}" for name, value in columns.items())
