"""Whether a file's numbers have a decimal comma and its dates the day first, judged by all of its values.

A column goes by its own values, and by the other columns' if its own could be read either way.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from pipelines.plane.engines.duckdb.spelling import literal
from pipelines.plane.records.contract import FileRefused
from pipelines.plane.records.readers.contract import Reading, Records
from pipelines.plane.records.values import NUMERIC_DATE, Spelling, number_pattern, tidy_number, trimmed
from pipelines.spec.column_types import ColumnType, Primitive, family_of
from pipelines.spec.load_plans import LoadOptionsPlan

_OVERWHELMING = 10  # to one: the others are then mistakes, and are rejected


@dataclass(frozen=True)
class _Question:
    answers: tuple[str, str]
    prepared: str  # SQL for the value that the tests read
    tests: tuple[str, str, str, str]  # it needs the first answer, the second, an answer, or suits either


def given_spelling(options: LoadOptionsPlan) -> Spelling:
    first = None
    if written := (options.date_format or "").replace("%-", "%"):
        first = {"%d": "day", "%m": "month"}.get(written[:2], "")
    return Spelling(options.decimal_separator, first, options.date_format)


def survey(
    reading: Reading, records: Records, kinds: Mapping[int, ColumnType]
) -> tuple[dict[int, Spelling], list[str]]:
    """The spelling of each of these text fields, by its place, and notes. Refuses an ambiguous file."""
    given = given_spelling(reading.load.options)
    settled = replace(
        given, decimal_separator=given.decimal_separator or ".", first_in_date=given.first_in_date or ""
    )
    spellings, notes = dict.fromkeys(kinds, settled), dict[str, list[str]]()
    questions = {
        number: question
        for number, kind in kinds.items()
        if (question := _question(records, number, kind, given))
    }
    if not questions:
        return spellings, []
    rows, counts = _count(reading, records, questions)
    for number, question in questions.items():
        first, second, doubtful, either = counts[number]
        if not first + second:
            alike = [counts[other] for other in questions if questions[other].answers == question.answers]
            first, second = (sum(each[side] for each in alike) for side in (0, 1))
        is_clear = max(first, second) > 0 and max(first, second) >= _OVERWHELMING * min(first, second)
        if not is_clear and (either if first + second else doubtful):
            raise _ambiguous(reading, records, number, question, rows, is_mixed=bool(first + second))
        answer = question.answers[second > first]
        if answer in (".", ","):
            spellings[number] = replace(settled, decimal_separator=answer)
        else:
            spellings[number] = replace(settled, first_in_date=answer)
        if answer != "." and any(counts[number]):
            how = "a decimal comma" if answer == "," else f"the {answer} first"
            notes.setdefault(how, []).append(records.fields[number].name)
    return spellings, [f"Read {', '.join(names)} with {how}." for how, names in notes.items()]


def _question(records: Records, number: int, kind: ColumnType, given: Spelling) -> _Question | None:
    field, value = records.fields[number], f"value_{number}"
    text = f"CASE WHEN NOT {field.is_native} THEN {field.value} END"
    if family_of(str(kind)) == "number" and given.decimal_separator is None:
        point, comma = (f"regexp_full_match({value}, {literal(number_pattern(each))})" for each in ".,")
        doubt = r",\d{3}"
        if records.suggests_decimal_comma:
            doubt = r"[.,]\d{3}"
        elif kind == Primitive("integer"):
            doubt = r"(,\d{3}|\.000)"
        doubtful, either = (
            rf"regexp_full_match({value}, '[+-]?[1-9]\d{{0,2}}{end}')" for end in (doubt, r"[.,]\d{3}")
        )
        has_mark = f"contains({field.value}, '.') OR contains({field.value}, ',')"
        tests = (f"{point} AND NOT {either}", f"{comma} AND NOT {either}", doubtful, either)
        return _Question((".", ","), f"CASE WHEN {has_mark} THEN {tidy_number(text)} END", tests)
    if family_of(str(kind)) == "time" and given.first_in_date is None:
        first, second = (
            f"TRY_CAST(regexp_extract({value}, '{NUMERIC_DATE}', {part}) AS INTEGER)" for part in (1, 2)
        )
        either = f"{first} BETWEEN 1 AND 12 AND {second} BETWEEN 1 AND 12 AND {first} <> {second}"
        day, month = (
            f"{large} BETWEEN 13 AND 31 AND {small} BETWEEN 1 AND 12"
            for large, small in ((first, second), (second, first))
        )
        prepared = f"CASE WHEN {field.value} NOT LIKE '____-__-__%' THEN {trimmed(text)} END"
        return _Question(("day", "month"), prepared, (day, month, either, either))
    return None


def _count(
    reading: Reading, records: Records, questions: Mapping[int, _Question]
) -> tuple[int, dict[int, list[int]]]:
    values = ", ".join(f"{each.prepared} AS value_{number}" for number, each in questions.items())
    tallies = ", ".join(
        f"[{', '.join(f'count(CASE WHEN {test} THEN 1 END)' for test in each.tests)}]"
        for each in questions.values()
    )
    [(rows, *counts)] = reading.connection.execute(
        f"SELECT count(*), {tallies} FROM (SELECT {values} FROM {records.source})"
    ).fetchall()
    return rows, dict(zip(questions, counts, strict=True))


def _ambiguous(
    reading: Reading, records: Records, number: int, question: _Question, rows: int, *, is_mixed: bool
) -> FileRefused:
    line = records.line
    if shortcut := records.shortcut:
        if first_line := shortcut.first_line(rows):
            line = f"row_number() OVER () + {first_line - 1}"
        else:
            records = shortcut.reread()
            line = records.line
    [(line, value)] = reading.connection.execute(
        f"FROM (SELECT {line}, {question.prepared} AS value_{number} FROM {records.source}) "
        f"WHERE {question.tests[3 if is_mixed else 2]} LIMIT 1"
    ).fetchall()
    shown = "the value" if reading.load.has_private_columns else repr(value[:40])
    start = f"Line {line}: {shown} in {records.fields[number].name}"
    others = "other values are written both ways" if is_mixed else "no other value settles it"
    if "day" in question.answers:
        return reading.refusal(
            f"{start} can be read with the day or the month first, and {others}. "
            "Set options.dateFormat, such as '%d/%m/%Y' or '%m/%d/%Y'."
        )
    return reading.refusal(
        f"{start} can be read with a decimal or a thousands separator, and {others}. "
        "Set options.decimalSeparator to '.' or ','."
    )
