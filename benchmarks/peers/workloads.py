"""What every tool is asked to do, and the proof that it did.

The peers' programs import a copy of this file, so it needs only the standard library.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

ROWS = 1000
# The time travels down with the rows, so a table that was skipped, or built before its parent, is old.
SOURCE_SQL = f"SELECT range AS id, md5(range::TEXT) AS label, epoch_ms(now()) AS made_at FROM range({ROWS})"


class Failed(Exception):
    """A tool did not do its work, and so has no figures."""


@dataclass(frozen=True)
class Workload:
    name: str
    parents: Mapping[str, str | None]  # the table that each one copies; parents come first

    def sql(self, table: str, reference: str = "{}") -> str:
        """`reference` is how the tool spells a table, with {} for its name."""
        parent = self.parents[table]
        return f"SELECT * FROM {reference.replace('{}', parent)}" if parent else SOURCE_SQL

    def check(self, summaries: Iterable[Sequence[Any]], since: float) -> None:
        """`summaries` are the rows of `summary_sql`."""
        found = {table: (rows, ids, made_at) for table, rows, ids, made_at in summaries}
        for table in self.parents:
            rows, ids, made_at = found.get(table, (0, 0, 0))
            if (rows, ids) != (ROWS, ROWS):
                raise Failed(f"{table} has {rows} rows with {ids} ids, and not {ROWS}.")
            if made_at < int(since * 1000):
                raise Failed(f"{table} holds the rows of an earlier run.")


def summary_sql(tables: Iterable[str], reference: str) -> str:
    return " UNION ALL ".join(
        f"SELECT '{table}' AS name, count(*) AS n, count(DISTINCT id) AS ids, min(made_at) AS made_at "
        f"FROM {reference.replace('{}', table)}"
        for table in tables
    )


def chain(name: str, tables: int) -> Workload:
    return Workload(name, {f"{name}_{n}": f"{name}_{n - 1}" if n else None for n in range(tables)})


def fan(name: str, tables: int) -> Workload:
    return Workload(name, {f"{name}_{n}": f"{name}_0" if n else None for n in range(tables)})


SINGLE, CHAIN, WIDE = chain("single", 1), chain("chain50", 50), fan("wide100", 101)
WORKLOADS = (SINGLE, CHAIN, WIDE)
