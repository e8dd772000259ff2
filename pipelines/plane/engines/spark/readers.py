"""`read_csv`, `read_json` and `read_parquet` in a statement that runs on Spark.

Spark's readers guess differently, and its executors cannot see the worker's files. So DuckDB reads each call,
with all its safeguards, into Parquet in the lake. Only here do rows pass through the worker.
"""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import duckdb
import sqlglot
from sqlglot.errors import TokenError
from sqlglot.tokens import TokenType

from pipelines.plane import sources
from pipelines.plane.engines.contract import Request, Usage, aliased
from pipelines.plane.engines.duckdb.casts import natural_type
from pipelines.plane.engines.duckdb.engine import DuckDBEngine
from pipelines.plane.engines.duckdb.query import DuckDBQuery
from pipelines.plane.engines.spark import stand_ins
from pipelines.plane.engines.spark.scratch import Scratch
from pipelines.plane.failures import TaskFailed
from pipelines.plane.formats.contract import FieldId, Layout, Scan
from pipelines.plane.stopping import StopSignal
from pipelines.spec.column_types import ColumnType, ListType, MapType, StructType, parse_type
from pipelines.spec.guard import FILE_READERS
from pipelines.spec.plans import Column, TablePlan

_CHANGED_BY_THE_COPY = re.compile(r"\b(FLOAT|TIME|INTERVAL|JSON)\b(?! ZONE)")
_BEFORE_AN_ITEM = (TokenType.SELECT, TokenType.COMMA)
_AFTER_AN_ITEM = (TokenType.COMMA, TokenType.FROM)
_DEPTH_CHANGE = {TokenType.L_PAREN: 1, TokenType.R_PAREN: -1}


@dataclass
class Files:
    sql: str  # with a name in `scans` where each call was
    scans: dict[str, Scan] = field(default_factory=dict)
    respelled: dict[ColumnType, str] = field(default_factory=dict)  # as a Caster takes them


def read_files(
    engine: DuckDBEngine, scratch: Scratch, request: Request, stop: StopSignal, usage: Usage
) -> Files:
    files = Files(request.sql)
    for start, end in reversed(list(_calls(request.sql, request.dialect))):
        name, call = f"headrace_file_{start}", request.sql[start:end]
        # On its own line still, so that an error says where it is.
        alone = "SELECT * FROM " + "\n" * request.sql.count("\n", 0, start) + call
        sources.guard(alone, request.dialect)
        with engine.open(
            scratch.storage, replace(request, sql=alone, existing=None, tables={}), stop, usage
        ) as query:
            _refuse_computing_with_changed_types(query, request)
            files.scans[name] = _copy(query, scratch, request)
            for guess, remedy in query.respelled.items():
                files.respelled[natural_type(duckdb.sqltype(guess))] = remedy
        files.sql = files.sql[:start] + name + "\n" * call.count("\n") + " " + files.sql[end:]
    return files


def _calls(sql: str, dialect: str) -> Iterator[tuple[int, int]]:
    if "read_" not in sql.lower():
        return
    try:
        tokens = sqlglot.tokenize(sql, dialect)
    except TokenError:
        return  # the translation says why
    for index, (token, following) in enumerate(itertools.pairwise(tokens)):
        is_named = token.token_type != TokenType.STRING and token.text.lower() in FILE_READERS
        if is_named and following.token_type == TokenType.L_PAREN:
            rest = tokens[index + 1 :]
            depths = itertools.accumulate(_DEPTH_CHANGE.get(each.token_type, 0) for each in rest)
            yield (
                token.start,
                next(each.end + 1 for each, depth in zip(rest, depths, strict=True) if not depth),
            )


def _refuse_computing_with_changed_types(query: DuckDBQuery, request: Request) -> None:
    """The copy holds such a column as text or as a double, which compare and add up differently."""
    changed = {
        name.lower(): kind
        for name, kind in zip(query.names, query.types, strict=True)
        if _CHANGED_BY_THE_COPY.search(str(kind))
    }
    if not changed:
        return
    tokens = sqlglot.tokenize(request.sql, request.dialect)
    depth, in_outer_list = 0, False
    for before, token, after in zip([tokens[0], *tokens], tokens, [*tokens[1:], tokens[-1]], strict=False):
        depth += _DEPTH_CHANGE.get(token.token_type, 0)
        if not depth and token.token_type in (TokenType.SELECT, TokenType.FROM):
            in_outer_list = token.token_type == TokenType.SELECT
        is_alone = before.token_type in _BEFORE_AN_ITEM and after.token_type in _AFTER_AN_ITEM
        is_mention = token.token_type != TokenType.STRING and token.text.lower() in changed
        if is_mention and not (in_outer_list and not depth and is_alone):
            raise TaskFailed(
                "sql_refused",
                f"The file's column {token.text} is {changed[token.text.lower()]}, which on Spark can only "
                "be selected as it is. Give the reader another type for it, or pin engine: duckdb.",
                token.line,
            )


def _copy(query: DuckDBQuery, scratch: Scratch, request: Request) -> Scan:
    try:
        columns = _columns(query, request)
        rows = query.result(aliased(columns), rounds_decimals=True)
    except TaskFailed as failure:
        # On DuckDB it would matter only if the statement kept that column, and the router may go back there.
        reason = f"On Spark, every column of a file must fit a table. {failure.message}"
        raise TaskFailed("sql_refused", reason) from None
    whole = StructType(tuple((column.name, parse_type(column.type)) for column in columns))
    plan = TablePlan(name="files", columns=columns)
    layout = Layout(plan, _field_ids(whole, itertools.count(1)), scratch.new_folder(), is_declared=False)
    written = query.write(rows, layout)
    return Scan(
        layout,
        file_urls=tuple(file.url for file in written),
        rows=sum(file.rows for file in written),
        size_bytes=sum(file.size_bytes for file in written),
        version_url=stand_ins.holding(scratch, layout, written),
    )


def _columns(query: DuckDBQuery, request: Request) -> tuple[Column, ...]:
    """Spark has no type for values of mixed types. They take that of the table's column, or else are text."""
    declared = {column.name.lower(): column.type for column in request.columns}
    return tuple(
        Column(name=column.name, type=declared.get(column.name.lower(), column.type))
        if "JSON" in str(source)
        else column
        for column, source in zip(query.columns(), query.types, strict=True)
    )


def _field_ids(kind: ColumnType, numbers: Iterator[int]) -> dict[str, FieldId]:
    parts: tuple[tuple[str, ColumnType], ...] = ()
    match kind:
        case StructType(fields):
            parts = fields
        case ListType(element):
            parts = (("element", element),)
        case MapType(key, value):
            parts = (("key", key), ("value", value))
    return {name: FieldId(next(numbers), _field_ids(part, numbers)) for name, part in parts}
