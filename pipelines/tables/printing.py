"""A query's rows as a table, as CSV or as JSON."""

import base64
import csv
import json
import math
from collections.abc import Callable, Mapping, Sequence
from datetime import date, time
from decimal import Decimal
from typing import Any, TextIO

from django.template.defaultfilters import pluralize
from rich.cells import cell_len

from console.errors import InvalidArgument
from console.terminal import printable

Rows = Sequence[Sequence[Any]]


def write_json(columns: Sequence[str], rows: Rows, stream: TextIO) -> None:
    if repeated := {name for name in columns if columns.count(name) > 1}:
        raise InvalidArgument(f"Two columns are named {min(repeated)}. Rename one with AS.")
    objects = (json.dumps(_plain(dict(zip(columns, row, strict=True))), ensure_ascii=False) for row in rows)
    stream.write("[" + ",\n ".join(objects) + "]\n")


def write_object(value: Mapping[str, Any], stream: TextIO) -> None:
    stream.write(json.dumps(_plain(value), ensure_ascii=False, indent=2) + "\n")


def write_csv(columns: Sequence[str], rows: Rows, stream: TextIO, *, text: Callable[[str], str]) -> None:
    """`text` is applied to the header and to each value that is written as text, as bytes and -inf are."""
    writer = csv.writer(stream)
    writer.writerow(map(text, columns))
    for row in rows:
        plain = map(_plain, row)
        writer.writerow(
            text(value) if isinstance(value, str) else _spelled(value, null="") for value in plain
        )


def write_table(columns: Sequence[str], rows: Rows, stream: TextIO) -> None:
    lines = [[_one_line(_spelled(value, null="NULL")) for value in row] for row in [columns, *rows]]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    numeric = [
        any(type(row[index]) in (int, float, Decimal) for row in rows) for index in range(len(columns))
    ]
    lines.insert(1, ["-" * width for width in widths])
    for line in lines:
        cells = []
        for cell, width, right in zip(line, widths, numeric, strict=True):
            padding = " " * (width - cell_len(cell))
            cells.append(padding + cell if right else cell + padding)
        stream.write("  ".join(cells).rstrip() + "\n")
    stream.write(f"({len(rows):,} row{pluralize(len(rows))})\n")


def _one_line(text: str) -> str:
    return printable(text).replace("\n", "\\n").replace("\t", "\\t")


def _spelled(value: Any, *, null: str) -> str:
    plain = _plain(value)
    if plain is None:
        return null
    return plain if isinstance(plain, str) else json.dumps(plain, ensure_ascii=False)


def _plain(value: Any) -> Any:
    """What JSON can hold. Anything that it would round or has no type for becomes a string."""
    match value:
        case None | bool() | int() | str():
            return value
        case float() if math.isfinite(value):
            return value
        case Decimal():
            return format(value, "f")
        case date() | time():
            return value.isoformat()
        case bytes():
            return base64.b64encode(value).decode()
        case list() | tuple():
            return [_plain(item) for item in value]
        case dict():
            return {_spelled(key, null="null"): _plain(item) for key, item in value.items()}
    return str(value)
