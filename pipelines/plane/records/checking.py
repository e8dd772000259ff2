"""The stages that make typed columns of a record's fields: trim, default, type, pattern and required."""

from collections.abc import Mapping, Sequence

from duckdb.sqltypes import DuckDBPyType

from pipelines.plane.engines.duckdb.spelling import identifier, literal, type_name
from pipelines.plane.records.layers import Layers
from pipelines.plane.records.matching import Wanted, other_fields_read
from pipelines.plane.records.rejections import BLANK, describe_misfit, own
from pipelines.plane.records.values import NATIVE, Spelling, is_blank, trimmed

_TEXT = DuckDBPyType("VARCHAR")


def check(layers: Layers, types: Sequence[DuckDBPyType], spellings: Mapping[int, Spelling]) -> None:
    """`types` are those of the fields, and `spellings` those of the fields that are text."""
    others = other_fields_read(layers.reading.load, layers.records, layers.columns)
    cells = [_Cell(layers, column, types) for column in (*layers.columns, *others)]
    layers.add({cell.given: cell.tidied() for cell in cells})
    layers.add({cell.name: cell.typed(spellings) for cell in cells})
    checks = {}
    if layers.records.is_positional:
        checks[" AND ".join(f"{own('field', number)} IS NULL" for number in range(len(types)))] = BLANK
    for cell in cells:
        checks |= cell.checks()
    for column in layers.columns:
        if column.is_required and not column.plan.script:
            reason = "The column is required, and the record has no value for it."
            checks[f"{identifier(column.name)} IS NULL"] = layers.rejections.add(column, reason)
    layers.judge(checks)


class _Cell:
    """The SQL for one column of a record."""

    def __init__(self, layers: Layers, column: Wanted, types: Sequence[DuckDBPyType]) -> None:
        self._layers, self._column = layers, column
        self._source = _TEXT if column.field is None else types[column.field]
        self.name, self.given = identifier(column.name), own("given", column.name)
        self._is_absent = f"{self.given} IS NULL"
        # Empty text is a value only where text is.
        if self._source == _TEXT and str(column.kind) not in ("string", "binary"):
            self._is_absent = f"({self._is_absent} OR {is_blank(self.given)})"

    def tidied(self) -> str:
        if self._column.field is None:
            return "NULL::VARCHAR"
        text = own("field", self._column.field)
        if self._source != _TEXT:
            return text
        if self._column.plan.trim:
            is_tight = f"{text} >= '!' AND {text} < '~' AND unicode({text}[-1]) BETWEEN 33 AND 126"
            text = f"if({is_tight} OR {text} = '', {text}, nullif({trimmed(text)}, ''))"
        if nulls := self._layers.reading.load.options.null_values:
            text = f"CASE WHEN {text} NOT IN ({', '.join(map(literal, nulls))}) THEN {text} END"
        return text

    def typed(self, spellings: Mapping[int, Spelling]) -> str:
        layers, column = self._layers, self._column
        value = f"NULL::{type_name(column.kind)}"
        if (number := column.field) is not None:
            native = layers.fitted(self.given, self._source, column)
            value = layers.fitted(self.given, self._source, column, spellings.get(number, NATIVE))
            is_native = layers.records.fields[number].is_native
            if is_native == "true":
                value = native
            elif is_native != "false" and native != value:
                value = f"if({own('is_native', number)}, {native}, {value})"
        if column.plan.default is not None:
            default = layers.fitted(literal(column.plan.default), _TEXT, column)
            value = f"if({self._is_absent}, {default}, {value})"
        return value

    def checks(self) -> dict[str, int]:
        column, rejections = self._column, self._layers.rejections
        checks: dict[str, int] = {}
        if column.field is None:
            return checks
        if str(self._source) != type_name(column.kind):
            verdict = rejections.add(column, describe_misfit(column.kind), self.given)
            checks[f"CASE WHEN {self.name} IS NULL THEN NOT {self._is_absent} END"] = verdict
        if (pattern := column.plan.pattern) is not None:
            verdict = rejections.add(column, f"does not match the pattern {pattern}", self.given)
            matches = f"regexp_full_match({self.given}::VARCHAR, {literal(pattern)})"
            checks[f"CASE WHEN NOT {matches} THEN NOT {self._is_absent} END"] = verdict
        return checks
