"""Running one statement in two places, and saying how the results differ."""

import math
from decimal import Decimal
from pathlib import Path

import duckdb

from pipelines.spec.plans import Column

CASES = Path(__file__).parent / "pipelines" / "spark" / "dialect_cases"
OVER_ROWS = "SELECT {} FROM gold.rows ORDER BY id"
OVER_GROUPS = "SELECT {} FROM gold.rows GROUP BY kind ORDER BY kind DESC"
VARIABLES = {"rate": "decimal(38,9)", "since": "date"}
_TYPES = {"BIGINT": "integer", "VARCHAR": "string", "TIMESTAMP WITH TIME ZONE": "timestamptz"}


def cases(name):
    """Those of a file: a statement on each line, or several expressions with semicolons between."""
    return [case for line in (CASES / f"{name}.txt").read_text().splitlines() for case in line.split("; ")]


def sample():
    """A DuckDB connection that has the table gold.rows, and that table's columns."""
    connection = duckdb.connect(config={"threads": 1})
    connection.execute("SET TimeZone = 'UTC'; SET Calendar = 'gregorian'; CREATE SCHEMA gold")
    connection.execute(f"CREATE TABLE gold.rows AS {(CASES / 'rows.sql').read_text()}")
    return connection, {"gold.rows": columns_of(connection.sql("FROM gold.rows"))}


def columns_of(relation):
    return [
        Column(name=name, type=_TYPES.get(str(kind), str(kind)))
        for name, kind in zip(relation.columns, relation.types, strict=True)
    ]


def rows_of(table):
    return list(zip(*(column.to_pylist() for column in table.columns), strict=True))


def is_same(one, other):
    """Doubles agree within rounding. All else agrees in kind too, and a decimal in its places."""
    if isinstance(one, dict) and isinstance(other, dict):
        one, other = list(one.items()), list(other.items())
    if isinstance(one, list | tuple) and isinstance(other, list | tuple):
        return len(one) == len(other) and all(map(is_same, one, other))
    if isinstance(one, float) and isinstance(other, float):
        return math.isclose(one, other, rel_tol=1e-11) or (math.isnan(one) and math.isnan(other))
    # DuckDB's 128-bit integers arrive as decimals.
    if {type(one), type(other)} <= {int, Decimal}:
        return str(one) == str(other)
    return type(one) is type(other) and one == other


def in_order(rows):
    return sorted(
        rows, key=lambda row: [f"{each:.6g}" if isinstance(each, float) else str(each) for each in row]
    )
