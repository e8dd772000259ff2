"""Files through `convert`, with the result read back."""

import tempfile
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any

import duckdb

from pipelines.plane.formats.contract import Layout
from pipelines.plane.formats.ducklake.layouts import _field_ids
from pipelines.plane.records.contract import Conversion, Counts, LocalFile
from pipelines.plane.records.converting import convert
from pipelines.plane.stopping import StopSignal
from pipelines.spec.column_types import parse_type
from pipelines.spec.load_plans import LoadPlan
from pipelines.spec.plans import Column, TablePlan


@dataclass
class Outcome:
    types: dict[str, str]
    rows: list[tuple[Any, ...]]
    rejects: list[tuple[Any, ...]]  # file_number, line, column_name, reason, record
    counts: tuple[Counts, ...]
    notes: tuple[str, ...]

    @property
    def values(self) -> list[Any]:
        return [row[0] for row in self.rows]

    @property
    def places(self) -> list[tuple[int, str | None]]:
        return [(line, column) for _, line, column, *_ in self.rejects]


def converted(files, table=None, *, name="a.csv", stop=None, variables=(), secrets=None, **load) -> Outcome:
    """`files` is one file's content, or several by name. In `table`, a type that ends in ! is required."""
    plan = table and TablePlan(
        name="a.b",
        columns=tuple(
            Column(name=column, type=kind.rstrip("!"), required=kind.endswith("!"))
            for column, kind in table.items()
        ),
    )
    files = files if isinstance(files, dict) else {name: files}
    conversion = Conversion(LoadPlan(volume="a.b.c", **load), plan, Path(), variables, secrets or {})
    spooled = _converted(files, conversion, stop or StopSignal())
    if plan:
        # Every case also goes the way of a large file. As text, since a NaN equals nothing.
        field_ids = _field_ids([(each.name, parse_type(each.type)) for each in plan.columns], count(1))
        layout = Layout(plan, field_ids, "", is_declared=True)
        assert repr(_converted(files, replace(conversion, layout=layout), StopSignal())) == repr(spooled)
    return spooled


def _converted(files, conversion, stop) -> Outcome:
    with tempfile.TemporaryDirectory() as folder, duckdb.connect() as connection:
        local = []
        for number, (title, content) in enumerate(files.items()):
            local.append(LocalFile(title, Path(folder, str(number))))
            local[-1].path.write_bytes(content.encode() if isinstance(content, str) else content)
        result = convert(local, replace(conversion, folder=Path(folder)), stop)
        connection.execute("SET TimeZone = 'UTC'")
        types = (
            {name: kind for name, kind, *_ in connection.sql(f"DESCRIBE {result.sql}").fetchall()}
            if result.sql
            else {}
        )
        rows = connection.sql(result.sql).fetchall() if result.sql else []
        rejects = connection.sql(f"FROM '{result.rejects}'").fetchall() if result.rejects else []
    assert len(rows) == sum(each.loaded for each in result.counts)
    assert len(rejects) == sum(each.rejected for each in result.counts)
    return Outcome(types, rows, rejects, result.counts, result.notes)
