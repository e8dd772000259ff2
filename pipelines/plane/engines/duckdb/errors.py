"""DuckDB's errors, as a person should read them."""

import re

import duckdb

from pipelines.plane.engines.contract import Request
from pipelines.plane.failures import TaskFailed
from pipelines.plane.redaction import without_anything_quoted, without_values

_OURS = re.compile(
    r"headrace:(bad_value|unknown_column|duplicate_column|null_in_required_column|outside_partition):(.*)",
    re.DOTALL,
)
_EXCERPT = re.compile(r"\n+LINE (\d+): [^\n]*\n *\^\s*\Z")
_ERROR_CALL = re.compile(r"\berror\s*\(", re.IGNORECASE)
_LONGEST_MESSAGE = 2000


def raise_in_sql(error_class: str, message_sql: str) -> str:
    """An expression that fails the task with this class and message."""
    return f"error('headrace:{error_class}:' || {message_sql})"


def explain(error: duckdb.Error, request: Request, first_line: int | None) -> TaskFailed:
    """`first_line` is where the user's SQL began in the statement that failed, if it was part of it."""
    message = str(error)
    line = None
    if excerpt := _EXCERPT.search(message):
        message = message[: excerpt.start()]
        if first_line is not None and 0 <= int(excerpt[1]) - first_line <= request.sql.count("\n"):
            line = int(excerpt[1]) - first_line + 1
    if ours := _OURS.search(message):
        return TaskFailed(ours[1], ours[2])
    error_class = "sql_error"
    if isinstance(error, duckdb.OutOfMemoryException):
        error_class = "out_of_memory"
    elif isinstance(error, duckdb.IOException):
        error_class = "io_error"
    is_free_text = isinstance(error, duckdb.InvalidInputException) and bool(_ERROR_CALL.search(request.sql))
    message = without_values(message, request.secrets, is_free_text=is_free_text)
    # These speak of names and types. Any other may quote something computed from a parameter.
    is_about_names = isinstance(error, duckdb.BinderException | duckdb.CatalogException)
    if error_class == "sql_error" and not is_about_names and set(request.secrets) & set(request.variables):
        message = without_anything_quoted(message, request.secrets)
    return TaskFailed(error_class, message.strip()[:_LONGEST_MESSAGE], line)
