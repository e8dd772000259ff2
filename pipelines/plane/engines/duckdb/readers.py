"""Keeping the guesses of the file readers from changing what a file says.

Left alone, `read_csv` and `read_json` guess from the first rows of the first files. A 1.5 further down then
becomes 2, a later file's column is dropped, and a CSV row with a field too many turns all the rows above it
into a preamble.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import duckdb

from pipelines.plane.engines.duckdb import pushdown
from pipelines.plane.engines.duckdb.csv_types import judge_guesses
from pipelines.plane.engines.duckdb.rewriting import Edit, ReaderCall, reader_calls
from pipelines.plane.engines.duckdb.spelling import literal
from pipelines.plane.engines.duckdb.staging import Execute
from pipelines.plane.failures import TaskFailed
from pipelines.spec.plans import Column

_JSON_OPTIONS = {"sample_size": "-1", "maximum_sample_files": "-1"}
_CSV_OPTIONS = {"sample_size": "-1", "skip": "0", "comment": "''"}
_TYPES_OPTIONS = ("types", "dtypes", "column_types")
# What read_json makes of long numbers and of strings that look like something else.
_JSON_GUESSES = re.compile(r"\b(?:DOUBLE|DATE|TIMESTAMP(?: WITH TIME ZONE)?|TIME|UUID|JSON)\b")
_DELIMITER = re.compile(r"[,;|\t]")


@dataclass
class Readers:
    edits: list[Edit] = field(default_factory=list)
    # Guessed types whose values may no longer be spelled as in the file, each with the way to get that text.
    respelled: dict[str, str] = field(default_factory=dict)
    unsafe_optimizers: set[str] = field(default_factory=set)


def prepare_readers(sql: str, columns: Sequence[Column], execute: Execute) -> Readers:
    """`columns` are those that the result must fit, if they are settled."""
    readers = Readers()
    for call in reader_calls(sql):
        if call.function == "read_parquet":
            _prepare_parquet(call, readers, execute)
        elif call.function.startswith("read_json"):
            _prepare_json(call, readers, execute)
        else:
            _prepare_csv(call, readers, columns, execute)
    return readers


def _prepare_parquet(call: ReaderCall, readers: Readers, execute: Execute) -> None:
    # The file's bounds may leave NaN out, and DuckDB would decide a comparison by them.
    readers.edits.append(call.adding({"can_have_nan": "true"}))
    with suppress(duckdb.Error):  # a damaged footer is an error of no particular class
        types = _guessed_types(call.alone({}), execute)
        readers.unsafe_optimizers |= pushdown.unsafe_for_parquet(types.values())


def _prepare_json(call: ReaderCall, readers: Readers, execute: Execute) -> None:
    readers.edits.append(call.adding(_JSON_OPTIONS))
    if not call.has("columns"):
        for name, kind in _guessed_types(call.alone(_JSON_OPTIONS), execute).items():
            for guess in _JSON_GUESSES.findall(kind):
                remedy = f"give {call.function} its columns = {{…}}, with VARCHAR for {guess} in {name}"
                readers.respelled.setdefault(guess, remedy)


def _prepare_csv(call: ReaderCall, readers: Readers, columns: Sequence[Column], execute: Execute) -> None:
    options = dict(_CSV_OPTIONS)
    sizes: dict[str, int] = dict(execute(f"SELECT filename, size FROM read_blob({call.paths.text}\n)"))
    files = [path for path, size in sizes.items() if size]
    if sizes and not files and not call.has("columns"):
        message = f"{min(sizes)} is empty. Give it a header, or give {call.function} its columns."
        raise TaskFailed("bad_file", message, call.line)
    paths = ""
    if len(files) > 1:
        options["files_to_sniff"] = "-1"
        if not call.has("columns", "names", "column_names", "store_rejects"):
            options["union_by_name"] = "true"
    if 0 < len(files) < len(sizes):
        # An empty file would add a column named column0.
        paths = f"[{', '.join(map(literal, files))}]"
        readers.edits.append(Edit(call.paths.start, call.paths.end, paths))

    guessed = _guessed_types(call.alone(options, paths=paths), execute)
    # When no delimiter fits every row, DuckDB gives up without a line, or takes each line for one value.
    if len(guessed) <= 1 or any(map(_DELIMITER.search, guessed)):
        _refuse_malformed_rows(call, files, execute)
    if guessed and not call.has("columns", "all_varchar"):
        as_text = call.alone({**options, "all_varchar": "true"}, paths=paths)
        verdict = judge_guesses(call, as_text, guessed, columns, execute)
        for name in verdict.respelled:
            remedy = f"give {call.function} types = {{{literal(name)}: 'VARCHAR'}}"
            readers.respelled.setdefault(guessed[name], remedy)
        if verdict.needs_text:
            readers.edits.append(_reading_as_text(call, verdict.needs_text))
    readers.edits.append(call.adding(options))


def _guessed_types(reader: str, execute: Execute) -> dict[str, str]:
    try:
        return {name: kind for name, kind, *_ in execute(f"DESCRIBE FROM {reader}")}
    except (duckdb.InvalidInputException, duckdb.BinderException):
        # The user's statement will fail in the same way, and then the error has its line.
        return {}


def _reading_as_text(call: ReaderCall, names: Sequence[str]) -> Edit:
    entries = ", ".join(f"{literal(name)}: 'VARCHAR'" for name in names)
    given = next((call.options[name] for name in _TYPES_OPTIONS if call.has(name)), None)
    if given is None:
        return call.adding({"types": f"{{{entries}}}"})
    if given.inside_braces is None:
        raise TaskFailed(
            "bad_value",
            f"The type that {call.function} guesses for the column {names[0]} would change its values. "
            "Add it to the reader's types as VARCHAR.",
            call.line,
        )
    return Edit(given.inside_braces, given.inside_braces, f"{entries}, ")


def _refuse_malformed_rows(call: ReaderCall, files: Sequence[str], execute: Execute) -> None:
    if call.has("ignore_errors", "store_rejects"):
        return
    options = {**_CSV_OPTIONS, "all_varchar": "true", "store_rejects": "true", "rejects_limit": "1000"}
    for path in files:
        reader = call.alone(options, paths=literal(path), without=("union_by_name", *_TYPES_OPTIONS))
        if not _guessed_types(reader, execute):
            _refuse_mixed_line_ends(call, path, execute)
            continue
        execute(f"SELECT count(COLUMNS(*)) FROM {reader}")
        for line, reason in execute("SELECT line, error_message FROM temp.reject_errors ORDER BY 1 LIMIT 1"):
            raise TaskFailed(
                "bad_file",
                f"{path}, line {line}: {reason.rstrip('.')}. Correct the file, or tell {call.function} how "
                "it is written: skip = N for lines above the header, or delim, quote, comment, encoding or "
                "null_padding.",
                call.line,
            )


def _refuse_mixed_line_ends(call: ReaderCall, path: str, execute: Execute) -> None:
    """DuckDB's own error lists a dozen possible causes, and not this one."""
    # As text, a blob spells each line end out.
    texts = f"SELECT content::VARCHAR AS text FROM read_blob({literal(path)})"
    is_mixed = r"contains(text, '\x0D\x0A') AND contains(replace(text, '\x0D\x0A', ''), '\x0A')"
    if execute(f"SELECT 1 FROM ({texts}) WHERE {is_mixed}"):
        raise TaskFailed(
            "bad_file", f"{path} mixes Windows and Unix line ends. Save it with one kind.", call.line
        )
