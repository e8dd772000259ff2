"""Changing rows by writing again only the files that hold them."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from pipelines.plane.engines.contract import Query
from pipelines.plane.fitting import Target
from pipelines.plane.formats.contract import Scan, StagedFile


@dataclass(frozen=True)
class Change:
    rows: int  # of the result; the files also hold the rows that were carried over
    files: tuple[StagedFile, ...] = ()
    removed: Scan | None = None
    outdated_rows: int = 0  # of the result, that lost to a newer row in the table


def all_equal(values: Iterable[str]) -> str:
    """Whether the rows called `existing` and `incoming` agree. In each value, {} stands for the row."""
    pairs = (
        f"{value.replace('{}', 'existing')} IS NOT DISTINCT FROM {value.replace('{}', 'incoming')}"
        for value in values
    )
    return f"({' AND '.join(pairs) or 'true'})"


@dataclass(frozen=True)
class Rewrite:
    query: Query
    target: Target
    existing: Scan | None
    result_rows: int
    rewrites_all: bool

    @property
    def columns(self) -> str:
        return ", ".join(self.target.columns)

    @property
    def has_existing(self) -> bool:
        return self.existing is not None and not self.existing.is_empty

    @property
    def same_key(self) -> str:
        return all_equal(f"{{}}.{key}" for key in self.target.keys)

    def same_values(self, aliases: Iterable[str]) -> str:
        columns = self.target.columns
        return all_equal(self.query.comparable(f"{{}}.{alias}", columns[alias].type) for alias in aliases)

    def is_newer(self, alias: str) -> str:
        """Whether the existing row is newer than the incoming one. NULL is older than anything."""
        return f"coalesce(existing.{alias} > incoming.{alias}, existing.{alias} IS NOT NULL)"

    def located(self, aliases: Collection[str]) -> str:
        """A SELECT of these columns of the table, and `file_url`."""
        assert self.existing
        columns = {alias: column for alias, column in self.target.columns.items() if alias in aliases}
        if self.existing.is_plain:
            return self.query.stored(self.existing, columns, with_file=True)
        return f"SELECT *, '' AS file_url FROM ({self.query.stored(self.existing, columns)}) AS existing"

    def count(self, rows: str, other: str, condition: str) -> int:
        """How many incoming `rows` meet the condition with a row of `other`."""
        join = f"{rows} AS incoming SEMI JOIN {other} AS existing ON {condition}"
        return int(self.query.fetch(f"SELECT count(*) FROM {join}")[0][0])

    def add(self, added: str) -> Change:
        """For a table with no rows."""
        return Change(self.result_rows, self.query.write(added, self.target.layout))

    def replace(self, *, among: str, by: str, where: str, added: str, outdated_rows: int = 0) -> Change:
        """Take away the table's rows that meet `where` with a row of `by`, and add the SELECT `added`.

        `among` has every such row, with its `file_url` and the columns that `where` reads.
        """
        removed = self._touched(f"{among} AS existing SEMI JOIN {by} AS incoming ON {where}")
        if removed:
            stored = self.query.stored(removed, self.target.columns)
            kept = f"SELECT existing.* FROM ({stored}) AS existing ANTI JOIN {by} AS incoming ON {where}"
            added = f"{kept} UNION ALL {added}"
        return Change(self.result_rows, self.query.write(added, self.target.layout), removed, outdated_rows)

    def _touched(self, rows: str) -> Scan | None:
        assert self.existing
        if self.rewrites_all:
            return self.existing
        urls = {url for (url,) in self.query.fetch(f"SELECT DISTINCT existing.file_url FROM {rows}")}
        if not urls:
            return None
        if not self.existing.is_plain:
            # With another tool's deletes recorded beside them, no file can be rewritten alone.
            return self.existing
        # A file that the engine spelled differently would stay, and its rows would be there twice.
        if unknown := urls.difference(self.existing.file_urls):
            raise LookupError(f"The table has no file {min(unknown)}")
        return self.existing.only(urls)
