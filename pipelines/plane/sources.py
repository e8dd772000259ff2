"""What a statement may read: the guard's verdict, checked against the tables that exist."""

from collections.abc import Mapping

from pipelines.plane.failures import TaskFailed
from pipelines.plane.formats.contract import Catalog, Scan, TableVersion
from pipelines.spec.guard import Statement, StatementRefused, inspect_statement
from pipelines.spec.suggestions import did_you_mean


def guard(sql: str) -> Statement:
    try:
        return inspect_statement(sql)
    except StatementRefused as refusal:
        raise TaskFailed("sql_refused", str(refusal), refusal.line) from None


def scan_tables(
    catalog: Catalog, statement: Statement, loaded: Mapping[str, TableVersion]
) -> dict[str, Scan]:
    """The current rows of each table that the statement names, or those of its version in `loaded`."""
    scans = {}
    for reference in statement.tables:
        table = loaded.get(reference.name) or catalog.load(reference.name)
        if table.layout is None:
            suggestion = did_you_mean(reference.name, catalog.names())
            message = f"There is no table {reference.name}. {suggestion}".strip()
            raise TaskFailed("unknown_table", message, reference.line)
        scans[reference.name] = table.scan()
    return scans
