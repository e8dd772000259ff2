"""Whether the types guessed for a CSV file's columns keep their values, judged by the file's own text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from pipelines.plane.engines.duckdb.rewriting import ReaderCall
from pipelines.plane.engines.duckdb.spelling import identifier, type_name
from pipelines.plane.engines.duckdb.staging import Execute
from pipelines.plane.failures import TaskFailed
from pipelines.spec.column_types import ColumnType, DecimalType, Primitive, parse_type
from pipelines.spec.plans import Column

_DAY_AND_MONTH_FIRST = r"'^\s*(\d\d?)[-/. ](\d\d?)[-/. ]\d'"


@dataclass
class Verdict:
    needs_text: list[str] = field(default_factory=list)
    respelled: list[str] = field(default_factory=list)  # the same values, but 1.10 now prints as 1.1


def judge_guesses(
    call: ReaderCall, as_text: str, guessed: Mapping[str, str], columns: Sequence[Column], execute: Execute
) -> Verdict:
    """`as_text` is the same call with guessing off, where all but the user's own types are VARCHAR."""
    unguessed = {name: kind for name, kind, *_ in execute(f"DESCRIBE FROM {as_text}")}
    names = [name for name, kind in guessed.items() if kind != unguessed.get(name, kind)]
    verdict = Verdict()
    if not names:
        return verdict
    wanted = {column.name.lower(): parse_type(column.type) for column in columns}
    tests = (_tests(identifier(name), guessed[name], wanted.get(name.lower())) for name in names)
    [answers] = execute(f"SELECT {', '.join(tests)} FROM {as_text}")
    for name, (is_respelled, is_changed, is_ambiguous) in zip(names, answers, strict=True):
        option = "dateformat" if guessed[name] == "DATE" else "timestampformat"
        if is_changed or (is_respelled and wanted.get(name.lower()) == Primitive("string")):
            verdict.needs_text.append(name)
        elif is_ambiguous and not call.has(option, option.replace("format", "_format")):
            example = "%d/%m/%Y" if guessed[name] == "DATE" else "%d/%m/%Y %H:%M:%S"
            raise TaskFailed(
                "bad_file",
                f"The dates in the column {name} can be read with the day first or with the month first. "
                f"Give {call.function} their format, as in {option} = '{example}'.",
                call.line,
            )
        elif is_respelled:
            verdict.respelled.append(name)
    return verdict


def _tests(text: str, guess: str, wanted: ColumnType | None) -> str:
    value = f"TRY_CAST({text} AS {guess})"
    is_changed = is_ambiguous = "false"
    if guess == "BOOLEAN":
        # NO is also Norway, and F a grade. As text they still fill a boolean column.
        is_changed = f"lower(trim({text})) NOT IN ('true', 'false')"
    elif guess == "DOUBLE":
        is_long_whole = rf"regexp_full_match({text}, '\s*[+-]?\d{{16,}}\s*')"
        is_changed = f"{is_long_whole} AND TRY_CAST({value} AS BIGNUM) <> TRY_CAST({text} AS BIGNUM)"
        if isinstance(wanted, DecimalType):
            exact = type_name(wanted)
            is_changed += f" OR TRY_CAST({value} AS {exact}) <> TRY_CAST({text} AS {exact})"
    elif guess.startswith(("DATE", "TIMESTAMP")):
        first, second = (
            f"TRY_CAST(regexp_extract({text}, {_DAY_AND_MONTH_FIRST}, {group}) AS INTEGER)"
            for group in (1, 2)
        )
        is_ambiguous = f"max(greatest({first}, {second})) <= 12 AND bool_or({first} <> {second})"
    return f"[bool_or({value}::VARCHAR IS DISTINCT FROM {text}), bool_or({is_changed}), {is_ambiguous}]"
