"""One step up or down from a table or a column, as one person may see it."""

from collections.abc import Iterable, Iterator

from pipelines.spec.lineage.derivations import ANY_COLUMN, Derivation, Origin
from pipelines.tables.access import Access
from pipelines.tables.lineage.catalog import Catalog, Step, named_by
from pipelines.tables.lineage.nodes import How, Key, Link


class Sight:
    """Every key is made here, so the name of what is restricted gets no further."""

    def __init__(self, catalog: Catalog, access: Access) -> None:
        self.catalog = catalog
        self._access = access
        self._hidden: dict[str, frozenset[str] | None] = {}

    def hidden(self, table: str) -> frozenset[str] | None:
        """In lower case. None if the whole table is."""
        if table not in self._hidden:
            names = map(str.lower, self._access.hidden_columns(table))
            self._hidden[table] = frozenset(names) if self._access.may_read(table) else None
        return self._hidden[table]

    def hides(self, table: str, column: str) -> bool:
        hidden = self.hidden(table)
        return hidden is None or column in hidden

    def visible_columns(self, table: str) -> list[str] | None:
        """None if they are not known."""
        if self.hidden(table) is None:
            return []
        columns = self.catalog.columns(table)
        if columns is None:
            return None
        return [column.name for column in columns if not self.hides(table, column.name.lower())]

    def key(self, origin: Origin, pipeline: str = "") -> Key:
        if origin.kind == "table" and self.hides(origin.name, origin.column):
            return Key("restricted", origin.name)
        if origin.kind == "parameter" and origin.name.startswith("rl_"):
            return Key("variable", origin.name, "", pipeline)
        return Key(
            origin.kind, origin.name, origin.column, pipeline if origin.kind in ("file", "parameter") else ""
        )


class TableLinks:
    def __init__(self, sight: Sight) -> None:
        self.sight = sight

    def upstream(self, key: Key) -> Iterable[Link]:
        step = self.sight.catalog.writer(key.name) if key.is_table else None
        if step is None:
            return
        for table in step.asset.reads:
            yield self.sight.key(Origin("table", table)), _how_read(step, table)
        # Which tables a pipeline reads is no secret. The rest is known only from the table's SQL.
        if key.kind == "table":
            named = named_by(step.asset.sql, step.asset.dialect) if step.asset.is_sql else None
            for origin in sorted({*(named or ()), *(Origin("volume", name) for name in step.asset.volumes)}):
                if origin.kind != "table":
                    yield self.sight.key(origin, step.pipeline), "value"

    def downstream(self, key: Key) -> Iterator[Link]:
        for step in self.sight.catalog.readers(key.name):
            yield self.sight.key(Origin("table", step.asset.name)), _how_read(step, key.name)


class ColumnLinks:
    """A walk stops at what is restricted, since its other side would show how it is computed."""

    def __init__(self, sight: Sight) -> None:
        self.sight = sight

    def upstream(self, key: Key) -> Iterable[Link]:
        step = self.sight.catalog.writer(key.name) if key.is_column else None
        value = self.sight.catalog.result(step).result(key.column) if step else None
        if step and value:
            yield from ((self.sight.key(origin, step.pipeline), "value") for origin in sorted(value.origins))
            yield from ((self.sight.key(origin, step.pipeline), "maybe") for origin in sorted(value.suspects))

    def downstream(self, key: Key) -> Iterator[Link]:
        catalog, origin = self.sight.catalog, Origin("table", key.name, key.column)
        for step in catalog.readers(key.name) if key.is_column else ():
            table, result = step.asset.name, catalog.result(step)
            if not step.asset.is_sql:
                yield self.sight.key(Origin("table", table, ANY_COLUMN)), "maybe"
                continue
            names = [column.name for column in catalog.columns(table) or result.outputs]
            if catalog.columns(table) is None:
                for rest in result.rests:
                    if key.column not in rest.excluded and any(each.name == key.name for each in rest.copies):
                        names.append(key.column)
                    if _how_used(rest.value, origin):
                        yield self.sight.key(Origin("table", table, ANY_COLUMN)), "maybe"
            for name in map(str.lower, names):
                if how := _how_used(result.result(name), origin):
                    yield self.sight.key(Origin("table", table, name)), how
            # How a restricted table chooses its rows is part of its SQL.
            if how := _how_used(result.choice, origin):
                rows = self.sight.key(Origin("table", table))
                yield rows, "rows" if how == "value" and rows.kind == "table" else how


def _how_used(value: Derivation | None, origin: Origin) -> How | None:
    if value is None:
        return None
    if origin in value.origins:
        return "value"
    is_suspected = origin in value.suspects or Origin("table", origin.name, ANY_COLUMN) in value.suspects
    return "maybe" if is_suspected else None


def _how_read(step: Step, table: str) -> How:
    asset = step.asset
    named = named_by(asset.sql, asset.dialect) if asset.is_sql else None
    return "value" if named is None or Origin("table", table) in named else "check"
