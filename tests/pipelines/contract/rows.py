"""Python rows as SQL."""

from datetime import UTC, date, datetime

TYPES = {"integer": "BIGINT", "string": "VARCHAR", "timestamptz": "TIMESTAMPTZ"}


def at(hour):
    return datetime(2026, 3, 8, hour, tzinfo=UTC)


def select(columns, rows):
    """`columns` maps names to types, as a table declares them."""

    def spelled(value):
        if isinstance(value, str | date):
            return "'" + str(value).replace("'", "''") + "'"
        return "NULL" if value is None else str(value)

    kinds = [TYPES.get(kind.rstrip("!"), kind.rstrip("!")) for kind in columns.values()]
    values = ", ".join(
        f"({', '.join(f'CAST({spelled(value)} AS {kind})' for value, kind in zip(row, kinds, strict=True))})"
        for row in rows or [[None] * len(columns)]
    )
    return f"SELECT * FROM (VALUES {values}) AS given({', '.join(columns)}){'' if rows else ' WHERE false'}"
