"""One file's records on their way to rows, as one SELECT with a layer for each stage.

Every record stays in it, with a verdict. The first check that fails gives the verdict, and the later
stages leave that record alone.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import duckdb
from duckdb.sqltypes import DuckDBPyType

from pipelines.plane.engines.duckdb.casts import natural_type
from pipelines.plane.engines.duckdb.spelling import identifier, literal, type_name
from pipelines.plane.failures import TaskFailed
from pipelines.plane.records import privacy, values
from pipelines.plane.records.matching import Wanted, names_of
from pipelines.plane.records.natives import converted
from pipelines.plane.records.readers.contract import Reading, Records
from pipelines.plane.records.readers.headers import key_of
from pipelines.plane.records.rejections import (
    BLANK,
    FILTERED,
    LOADED,
    UNPARSED,
    VERDICT,
    Rejections,
    describe_misfit,
    own,
)
from pipelines.spec.column_types import ColumnType, Primitive, parse_type
from pipelines.spec.load_expressions import columns_read_by
from pipelines.spec.load_plans import PRIVACY_WORDS, LoadColumnPlan

_TEXT = DuckDBPyType("VARCHAR")
_STRING = Primitive("string")


class Stages:
    def __init__(
        self,
        reading: Reading,
        records: Records,
        columns: Sequence[Wanted],
        types: Sequence[DuckDBPyType],
        spellings: Mapping[int, values.Spelling],
    ) -> None:
        """`types` are those of the fields, and `spellings` those of the fields that are text."""
        self._reading, self._load, self._records = reading, reading.load, records
        self._columns, self._types, self._spellings = columns, types, spellings
        self._rejections = Rejections(reading.load, records, columns)
        self._sql = ""

    def select(self) -> str:
        """The columns under their names, and those of `Rejections.columns`."""
        self._parse()
        self._check()
        self._mask()
        plans = {plan.name.lower(): position for position, plan in enumerate(self._load.columns)}
        for column in sorted(self._columns, key=lambda column: plans.get(column.name.lower(), 0)):
            if column.plan.script:
                self._compute({column: column.plan.script}, "script")
        if self._load.filter:
            self._filter()
        names = (identifier(column.name) for column in self._columns)
        return f"SELECT {', '.join((*names, *self._rejections.columns()))} FROM ({self._sql})"

    def _parse(self) -> None:
        records = self._records
        parts = {own("line"): f"({records.line})::BIGINT", own("problem"): f"({records.problem})::VARCHAR"}
        parts[own("text")] = f"({records.text})::VARCHAR"
        for number, field in enumerate(records.fields):
            parts |= {own("field", number): field.value, own("is_native", number): field.is_native}
        self._sql = f"SELECT {_aliased(parts)} FROM {records.source}"

    def _check(self) -> None:
        columns = [*self._columns, *self._other_fields_read()]
        self._add({own("given", position): self._given(column) for position, column in enumerate(columns)})
        self._add(
            {
                identifier(column.name): self._typed(own("given", position), column)
                for position, column in enumerate(columns)
            }
        )
        checks = {f"{own('problem')} IS NOT NULL": UNPARSED}
        if self._records.is_positional:
            checks[" AND ".join(f"{own('field', number)} IS NULL" for number in range(len(self._types)))] = (
                BLANK
            )
        for position, column in enumerate(self._columns):
            checks |= self._value_checks(own("given", position), column)
        for column in self._columns:
            if column.is_required and not column.plan.script:
                reason = "The column is required, and the record has no value for it."
                checks[f"{identifier(column.name)} IS NULL"] = self._rejections.add(column, reason)
        self._add({VERDICT: _first_of(checks, str(LOADED))})

    def _given(self, column: Wanted) -> str:
        if column.field is None:
            return "NULL::VARCHAR"
        text = own("field", column.field)
        if self._types[column.field] != _TEXT:
            return text
        if column.plan.trim:
            is_tight = f"unicode({text}) BETWEEN 33 AND 126 AND unicode({text}[-1]) BETWEEN 33 AND 126"
            text = (
                f"CASE WHEN {is_tight} OR {text} = '' THEN {text} ELSE nullif({values.trimmed(text)}, '') END"
            )
        if nulls := self._load.options.null_values:
            text = f"CASE WHEN {text} NOT IN ({', '.join(map(literal, nulls))}) THEN {text} END"
        return text

    def _typed(self, given: str, column: Wanted) -> str:
        value = f"NULL::{type_name(column.kind)}"
        if (number := column.field) is not None:
            source, spelling = self._types[number], self._spellings.get(number, values.NATIVE)
            is_native = self._records.fields[number].is_native
            value = self._converted(given, source, column, values.NATIVE if is_native == "true" else spelling)
            if is_native not in ("true", "false") and column.kind != _STRING:
                value = f"if({own('is_native', number)}, {self._converted(given, source, column)}, {value})"
        if column.plan.default is not None:
            default = converted(literal(column.plan.default), _TEXT, column.kind)
            value = f"if({self._is_absent(given, column)}, {default}, {value})"
        return value

    def _is_absent(self, given: str, column: Wanted) -> str:
        """Empty text is a value only where text is."""
        if (
            column.field is None
            or self._types[column.field] != _TEXT
            or str(column.kind) in ("string", "binary")
        ):
            return f"{given} IS NULL"
        return f"({given} IS NULL OR {values.is_blank(given)})"

    def _value_checks(self, given: str, column: Wanted) -> dict[str, int]:
        checks: dict[str, int] = {}
        if column.field is None:
            return checks
        is_given = f"NOT {self._is_absent(given, column)}"
        if str(self._types[column.field]) != type_name(column.kind):
            verdict = self._rejections.add(column, describe_misfit(column.kind), given)
            checks[f"CASE WHEN {identifier(column.name)} IS NULL THEN {is_given} END"] = verdict
        if (pattern := column.plan.pattern) is not None:
            verdict = self._rejections.add(column, f"does not match the pattern {pattern}", given)
            checks[f"NOT regexp_full_match({given}::VARCHAR, {literal(pattern)}) AND {is_given}"] = verdict
        return checks

    def _other_fields_read(self) -> list[Wanted]:
        """A field that fills a column goes by that column's name alone, so that its privacy holds."""
        taken = {column.field for column in self._columns}
        free = {
            key_of(name): number for number, name in enumerate(names_of(self._records)) if number not in taken
        }
        read = {name.lower() for expression in self._load.expressions for name in columns_read_by(expression)}
        others = []
        for name in sorted(read - {column.name.lower() for column in self._columns}):
            if (number := free.get(key_of(name))) is not None:
                kind = parse_type(self._records.fields[number].natural_type or "string")
                others.append(Wanted(LoadColumnPlan(name=name), kind, field=number))
        return others

    def _mask(self) -> None:
        private = [column for column in self._columns if column.plan.privacy]
        expressions = {
            column: column.plan.privacy for column in private if column.plan.privacy not in PRIVACY_WORDS
        }
        if expressions:
            self._compute(expressions, "privacy")
        names = {identifier(column.name): column.plan for column in private if column not in expressions}
        self._replace({name: privacy.masked(name, plan) for name, plan in names.items()})

    def _compute(self, expressions: Mapping[Wanted, str], what: str) -> None:
        """All of them read the record as it was before any."""
        results, replaced, checks = {}, {}, {}
        for column, expression in expressions.items():
            result, name = own(what, column.name), identifier(column.name)
            results[result], source = self._attempted(expression, f"The {what} of {column.name}")
            if not column.is_declared:
                column = replace(column, kind=_natural(source))
            replaced[name] = self._converted(f"{result}.value", source, column)
            checks[f"{result} IS NULL"] = self._rejections.add(column, f"The {what} failed on this record.")
            reason = f"The {what} gave a value that {describe_misfit(column.kind)}."
            checks[f"{name} IS NULL AND {result}.value IS NOT NULL"] = self._rejections.add(column, reason)
            if column.is_required:
                reason = f"The column is required, and the {what} gave NULL."
                checks[f"{name} IS NULL"] = self._rejections.add(column, reason)
        self._add(results)
        self._replace(replaced)
        self._judge(checks)

    def _filter(self) -> None:
        result = own("filter")
        attempt, kind = self._attempted(self._load.filter, "The filter")
        if kind.id != "boolean":
            raise TaskFailed(
                "sql_error", f"The filter gives {kind}. Write a condition, which is true or false."
            )
        self._add({result: attempt})
        failed = self._rejections.add(None, "The filter failed on this record.")
        self._judge({f"{result} IS NULL": failed, f"{result}.value IS NOT TRUE": FILTERED})

    def _attempted(self, expression: str, subject: str) -> tuple[str, DuckDBPyType]:
        """A struct that holds the expression's value, and is NULL where that fails. And the value's type."""
        try:
            kind = self._type_of(f"({expression}\n)")
        except (duckdb.BinderException, duckdb.CatalogException) as error:
            cause = str(error).partition("\n")[0].partition(": ")[2].rstrip(".!")
            raise self._reading.refusal(
                f"{subject} cannot be computed: {cause}. Correct the SQL. "
                "A column that only the file has may need a cast, as in quantity::INTEGER."
            ) from None
        attempt = f"{{value: ({expression}\n)}}"
        # TRY takes no subquery, and no function such as uuid() or error().
        with suppress(duckdb.BinderException):
            self._type_of(f"TRY({attempt})")
            attempt = f"TRY({attempt})"
        return f"CASE WHEN {VERDICT} = {LOADED} THEN {attempt} END", kind

    def _type_of(self, value: str) -> DuckDBPyType:
        return self._reading.connection.sql(f"SELECT {value} FROM ({self._sql})").types[0]

    def _converted(
        self, value: str, source: DuckDBPyType, column: Wanted, spelling: values.Spelling = values.NATIVE
    ) -> str:
        try:
            return converted(value, source, column.kind, spelling)
        except TaskFailed as failure:
            raise self._reading.refusal(
                f"The column {column.name} is {column.kind}, and its values are {source}. Declare each of their fields."
            ) from failure

    def _judge(self, checks: Mapping[str, int]) -> None:
        self._replace({VERDICT: f"if({VERDICT} = {LOADED}, {_first_of(checks, VERDICT)}, {VERDICT})"})

    def _add(self, columns: Mapping[str, str]) -> None:
        self._sql = f"SELECT *, {_aliased(columns)} FROM ({self._sql})"

    def _replace(self, columns: Mapping[str, str]) -> None:
        if columns:
            self._sql = f"SELECT * REPLACE ({_aliased(columns)}) FROM ({self._sql})"


def _aliased(columns: Mapping[str, str]) -> str:
    return ", ".join(f"{value} AS {name}" for name, value in columns.items())


def _first_of(checks: Mapping[str, int], otherwise: str) -> str:
    return f"CASE {' '.join(f'WHEN {test} THEN {verdict}' for test, verdict in checks.items())} ELSE {otherwise} END"


def _natural(source: DuckDBPyType) -> ColumnType:
    try:
        return natural_type(source)
    except ValueError:
        return _STRING
