"""The statement guard: one SELECT, over named tables, volumes and the pipeline's own files.

It judges DuckDB's own parse, so the guard and the engine cannot read a statement differently. It says what a
statement names; the caller must still check those tables against the ones that exist, because DuckDB tries
an unknown name such as `orders.csv` as a file.
"""

import json
import string
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import duckdb

from pipelines.spec.names import RESERVED_LAYERS, is_table_name, volume_of

GENERATORS = frozenset({"range", "generate_series", "unnest", "repeat", "json_each", "json_tree"})
FILE_READERS = frozenset({"read_csv", "read_csv_auto", "read_json", "read_json_auto", "read_parquet"})

# Scalar functions and macros that reach the host, the catalog or the session rather than their arguments.
_REFUSED_FUNCTIONS = frozenset(
    {
        "current_database",
        "current_query",
        "current_schema",
        "current_schemas",
        "current_setting",
        "currval",
        "format_type",
        "get_block_size",
        "getenv",
        "in_search_path",
        "json_serialize_plan",
        "nextval",
        "pg_get_constraintdef",
        "pg_get_viewdef",
        "write_log",
    }
)
_CATALOG_VIEW_PREFIXES = ("duckdb_", "pg_", "pragma_", "sqlite_")
# DuckDB folds ASCII only. `str.lower` would also turn the Kelvin sign into k, and so confuse two names.
_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_PARSER_LOCK = threading.Lock()

Node = dict[str, Any]


@dataclass(frozen=True)
class Reference:
    name: str
    line: int
    position: int = field(default=0, compare=False)  # in characters, from the statement's start


@dataclass(frozen=True)
class Statement:
    """What a statement names: each once, at its first mention, in the order written."""

    tables: tuple[Reference, ...]
    variables: tuple[Reference, ...]
    files: tuple[Reference, ...]


class StatementRefused(Exception):
    def __init__(self, rule: str, message: str, remedy: str, line: int = 1, position: int = 0) -> None:
        super().__init__(rule, message, remedy, line, position)
        self.rule = rule
        self.message = message
        self.remedy = remedy
        self.line = line
        self.position = position

    def __str__(self) -> str:
        return f"{self.message} {self.remedy}"


def inspect_statement(sql: str) -> Statement:
    """Say what `sql` reads, or raise StatementRefused. Safe to call from any thread."""
    inspection = _Inspection(sql)
    for node, common_tables in _walk(parse(sql)):
        inspection.visit(node, common_tables)
    return inspection.result()


@cache
def _parser() -> duckdb.DuckDBPyConnection:
    return duckdb.connect(
        config={"threads": 1, "enable_external_access": False, "autoload_known_extensions": False}
    )


def parse(sql: str) -> Node:
    _refuse_unless_text(sql)
    # Not bound: that makes DuckDB import pandas wherever it is installed, which takes half a second.
    text = f"decode(from_hex('{sql.encode().hex()}'))"
    with _PARSER_LOCK:
        [(serialized,)] = _parser().execute(f"SELECT json_serialize_sql({text})").fetchall()
    try:
        parsed = json.loads(serialized)
    except RecursionError:
        raise StatementRefused(
            "sql-syntax", "The statement is nested too deeply.", "Split it into several assets."
        ) from None
    if parsed["error"] and parsed["error_type"] == "not implemented" and "Only SELECT" in serialized:
        remedy = "Write one SELECT: Headrace does the writing."
        if "pivot" in sql.lower():
            remedy += " A PIVOT must list its values, as in ON region IN ('EU', 'US')."
        raise StatementRefused("sql-not-select", "The statement is not a plain SELECT.", remedy)
    if parsed["error"]:
        # This position counts characters, whereas a node's location counts bytes.
        position = min(int(parsed.get("position", 0)), len(sql.rstrip()))
        reason = parsed["error_message"].partition("\n")[0][:200].rstrip(".")
        raise StatementRefused(
            "sql-syntax",
            f"The SQL does not parse: {reason}.",
            "Correct the statement; it is read as DuckDB SQL.",
            sql.count("\n", 0, position) + 1,
            position,
        )
    statements = parsed["statements"]
    if not statements:
        raise StatementRefused("sql-empty", "There is no statement.", "Write one SELECT.")
    if len(statements) > 1:
        raise StatementRefused(
            "sql-multiple-statements",
            f"There are {len(statements)} statements.",
            "Keep one SELECT; use WITH for intermediate steps.",
            *_locate(sql.encode(), _offset(statements[1], sql.encode())),
        )
    return statements[0]


def _refuse_unless_text(sql: str) -> None:
    # The parser would stop at a NUL, and so judge less than was written.
    position = sql.find("\0")
    try:
        sql.encode()
    except UnicodeEncodeError as error:
        position = error.start
    if position >= 0:
        raise StatementRefused(
            "sql-syntax",
            "The statement holds a character that is not text.",
            "Remove it, and save the statement as UTF-8.",
            sql.count("\n", 0, position) + 1,
            position,
        )


def _walk(root: Node) -> Iterator[tuple[Node, frozenset[tuple[str, ...]]]]:
    """Every node of a parse, with the names that mean a common table expression at that node."""
    pending: list[tuple[Any, frozenset[tuple[str, ...]]]] = [(root, frozenset())]
    while pending:
        node, visible = pending.pop()
        if isinstance(node, list):
            pending.extend((child, visible) for child in node)
        elif isinstance(node, dict):
            yield node, visible
            # An expression sees those before it: neither itself nor later ones.
            for entry in node.get("cte_map", {}).get("map", ()):
                pending.append((entry["value"], visible))
                visible |= {(_fold(entry["key"]),)}
            for key, child in node.items():
                if key == "right" and node.get("type") == "RECURSIVE_CTE_NODE":
                    name = _fold(node["cte_name"])
                    pending.append((child, visible | {(name,), ("recurring", name)}))
                elif key != "cte_map" and child and isinstance(child, dict | list):
                    pending.append((child, visible))


class _Inspection:
    def __init__(self, sql: str) -> None:
        self.encoded = sql.encode(errors="replace")
        # Each name, with the byte offset of its first mention.
        self.tables: dict[str, int] = {}
        self.variables: dict[str, int] = {}
        self.files: dict[str, int] = {}

    def result(self) -> Statement:
        return Statement(*(self._references(found) for found in (self.tables, self.variables, self.files)))

    def visit(self, node: Node, common_tables: frozenset[tuple[str, ...]]) -> None:
        match node.get("type"):
            case "BASE_TABLE":
                self._table(node, common_tables)
            case "TABLE_FUNCTION":
                self._table_function(node["function"])
            case "FUNCTION":
                self._function(node)
            case "SHOW_REF":
                raise self._refusal(
                    node,
                    "sql-not-select",
                    "DESCRIBE, SHOW and SUMMARIZE are not allowed.",
                    "Write a SELECT over your tables; `headrace table list` names them.",
                )
            case "VALUE_PARAMETER":
                raise self._refusal(
                    node,
                    "sql-placeholder",
                    "Nothing would fill a placeholder such as ? or $name.",
                    "Declare a parameter and read it with getvariable('name').",
                )

    def _table(self, node: Node, common_tables: frozenset[tuple[str, ...]]) -> None:
        written = (node["catalog_name"], node["schema_name"], node["table_name"])
        levels = tuple(_fold(level) for level in written if level)
        if levels in common_tables:
            return
        name = ".".join(levels)
        if not levels or any(character in level for level in levels for character in "./\\:*"):
            raise self._refusal(
                node,
                "sql-file-as-table",
                f"'{name}' would be read as a file, not as a table.",
                "Read a file with read_csv('files/…'), or quote each level of a table's name by itself.",
            )
        is_catalog_view = len(levels) == 1 and name.startswith(_CATALOG_VIEW_PREFIXES)
        if is_catalog_view or (len(levels) > 1 and levels[0] in RESERVED_LAYERS):
            raise self._refusal(
                node,
                "sql-catalog-access",
                f"{name} belongs to the engine's own catalog.",
                "Name a table as it is declared, such as gold.finance.daily_revenue.",
            )
        self._note(self.tables, name, node)

    def _table_function(self, call: Node) -> None:
        name = _fold(call.get("function_name", ""))
        if name in FILE_READERS:
            self._file_reader(name, call)
        elif name not in GENERATORS:
            raise self._refusal(
                call,
                "sql-function-refused",
                f"The table function {name} is not allowed.",
                f"Use a table, or one of {', '.join(sorted(GENERATORS | FILE_READERS))}.",
            )

    def _file_reader(self, name: str, call: Node) -> None:
        paths = call["children"][:1]
        if paths and _is_list(paths[0]):
            paths = paths[0]["children"]
        for argument in paths or [call]:
            path = _literal(argument)
            if path is None:
                raise self._refusal(
                    call,
                    "sql-file-path",
                    f"{name} needs a literal path, or a list of them, as its first argument.",
                    f"Write {name}('files/…').",
                )
            if path.startswith("volume:") and not _is_inside_volume(path):
                raise self._refusal(
                    argument,
                    "sql-file-path",
                    f"'{path}' is not a plain path inside a volume.",
                    "Write 'volume://<layer>.<schema>.<volume>/<name>', with single forward slashes after "
                    "the volume and no '..'.",
                )
            if not path.startswith("volume:") and not _is_inside_files(path):
                raise self._refusal(
                    argument,
                    "sql-file-path",
                    f"'{path}' is not a plain path inside the pipeline's files/ folder.",
                    "Put the file there and write 'files/<name>', with single forward slashes and no '..'. "
                    "Files from elsewhere are read through a Volume.",
                )
            self._note(self.files, path, argument)

    def _function(self, call: Node) -> None:
        name = _fold(call["function_name"])
        if name in _REFUSED_FUNCTIONS:
            raise self._refusal(
                call,
                "sql-function-refused",
                f"The function {name} is not allowed: it reaches outside your tables.",
                "Remove it. To pass a value in, declare a parameter.",
            )
        if name == "getvariable":
            variable = _literal(call["children"][0]) if len(call["children"]) == 1 else None
            if variable is None:
                raise self._refusal(
                    call,
                    "sql-variable-not-literal",
                    "getvariable needs a parameter's name as a literal string.",
                    "Write getvariable('name'), with single quotes.",
                )
            self._note(self.variables, _fold(variable), call)

    def _note(self, found: dict[str, int], name: str, node: Node) -> None:
        offset = _offset(node, self.encoded)
        found[name] = min(offset, found.get(name, offset))

    def _references(self, found: dict[str, int]) -> tuple[Reference, ...]:
        in_order = sorted(found, key=found.__getitem__)
        return tuple(Reference(name, *_locate(self.encoded, found[name])) for name in in_order)

    def _refusal(self, node: Node, rule: str, message: str, remedy: str) -> StatementRefused:
        return StatementRefused(rule, message, remedy, *_locate(self.encoded, _offset(node, self.encoded)))


def _literal(node: Node) -> str | None:
    """The text of an unnamed string literal."""
    if node.get("class") != "CONSTANT" or node["alias"] or node["value"]["type"]["id"] != "VARCHAR":
        return None
    return node["value"].get("value")


def _is_list(node: Node) -> bool:
    is_list = node.get("function_name") == "list_value" or node["type"] == "ARRAY_CONSTRUCTOR"
    return is_list and not node["alias"]


def _is_inside_files(path: str) -> bool:
    folder, _, rest = path.partition("/")
    return folder == "files" and _is_plain(rest)


def _is_inside_volume(path: str) -> bool:
    volume = volume_of(path)
    return is_table_name(volume) and _is_plain(path.partition(f"//{volume}/")[2])


def _is_plain(path: str) -> bool:
    # Any leading dot is refused, since a glob such as `.*` could match `..`.
    return all(segment and not segment.startswith(".") for segment in path.split("/")) and "\\" not in path


def _offset(node: Node, encoded: bytes) -> int:
    """Where a node starts. One that the parser gave no location starts where its first part does."""
    unknown = len(encoded)
    if node.get("query_location", unknown) < unknown:
        return node["query_location"]
    offsets = (part.get("query_location", unknown) for part, _ in _walk(node))
    return min((offset for offset in offsets if offset < unknown), default=0)


def _locate(encoded: bytes, offset: int) -> tuple[int, int]:
    """The line and the character position of a byte offset."""
    before = encoded[:offset].decode(errors="replace")
    return before.count("\n") + 1, len(before)


def _fold(name: str) -> str:
    return name.translate(_ASCII_LOWER)
