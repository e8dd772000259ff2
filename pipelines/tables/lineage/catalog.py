"""What an environment's applied plans say of each table. A plan is loaded only once something asks for it."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import lru_cache
from uuid import UUID

from console.errors import Unavailable
from console.projects.models import Environment
from pipelines.models import PipelineVersion, SyncState, parse_plan
from pipelines.spec.dialects import inspect
from pipelines.spec.guard import StatementRefused
from pipelines.spec.lineage import trace
from pipelines.spec.lineage.derivations import (
    Derivation,
    Formula,
    Origin,
    Output,
    Relation,
    merged,
    opaque,
    origin_of_path,
    unknown_table,
)
from pipelines.spec.plans import AssetPlan, Column, TablePlan
from pipelines.tables import previews
from pipelines.tables.models import Table, TableUse

_LAKE_SECONDS = 10  # a run can change the columns of a table that nobody declared


@dataclass(frozen=True)
class Step:
    """An asset, with the pipeline that has it."""

    pipeline: str
    asset: AssetPlan


class _Revision:
    """Shared between requests, so it holds nothing that depends on who asks."""

    def __init__(self, environment_id: int) -> None:
        tables = Table.objects.filter(environment=environment_id, removed_at=None).order_by("name")
        self.plans_json: dict[str, str] = dict(tables.values_list("name", "plan_json"))
        self.writer: dict[str, UUID] = {}
        self.readers: dict[str, list[UUID]] = {}
        self.steps: dict[UUID, dict[str, Step]] = {}
        self.reading_steps: dict[str, list[Step]] = {}
        uses = TableUse.objects.filter(table__environment=environment_id).order_by("pipeline__name")
        for table, version_id, writes in uses.values_list("table__name", "pipeline__version", "writes"):
            if writes:
                self.writer[table] = version_id
            else:
                self.readers.setdefault(table, []).append(version_id)


class Catalog:
    def __init__(self, environment: Environment) -> None:
        self.environment = environment
        applied = SyncState.objects.filter(environment=environment).values_list("applied", "applied__seen_at")
        self._revision = _revision(environment.pk, applied.first())
        self._columns: dict[str, tuple[Column, ...] | None] = {}
        self._results: dict[str, Relation] = {}

    @property
    def tables(self) -> Sequence[str]:
        return list(self._revision.plans_json)

    def has(self, table: str) -> bool:
        return table in self._revision.plans_json

    def load(self, *, writers_of: Iterable[str] = (), readers_of: Iterable[str] = ()) -> None:
        """In one query, ahead of asking about each of them."""
        revision = self._revision
        wanted = {revision.writer[table] for table in writers_of if table in revision.writer}
        new = (table for table in readers_of if table not in revision.reading_steps)
        wanted.update(version for table in new for version in revision.readers.get(table, ()))
        if missing := [version for version in wanted if version not in revision.steps]:
            for version, text in PipelineVersion.objects.filter(pk__in=missing).values_list(
                "pk", "plan_json"
            ):
                plan = parse_plan(text)
                revision.steps[version] = {asset.name: Step(plan.name, asset) for asset in plan.assets}

    def writer(self, table: str) -> Step | None:
        if (version := self._revision.writer.get(table)) is None:
            return None
        if version not in self._revision.steps:
            self.load(writers_of=[table])
        return self._revision.steps[version][table]

    def readers(self, table: str) -> list[Step]:
        revision = self._revision
        if table not in revision.reading_steps:
            self.load(readers_of=[table])
            versions = revision.readers.get(table, ())
            steps = (step for version in versions for step in revision.steps[version].values())
            revision.reading_steps[table] = [step for step in steps if table in step.asset.reads]
        return revision.reading_steps[table]

    def columns(self, table: str) -> tuple[Column, ...] | None:
        """As declared, or else as its SQL names them, or else as the lake has them. None if not known."""
        # A stack of our own, as a chain of `SELECT *` can be longer than Python's.
        pending, entered = [table], set()
        while pending:
            name = pending[-1]
            if name in self._columns:
                pending.pop()
            elif plan_json := self._revision.plans_json.get(name):
                self._columns[name] = _declared(plan_json)
            elif name not in entered:
                entered.add(name)
                if named := self._selected(name):
                    self._columns[name] = named
                elif (step := self.writer(name)) and step.asset.is_sql:
                    pending += [read for read in step.asset.reads if read not in entered]
            else:
                moment = int(time.monotonic() // _LAKE_SECONDS)
                self._columns[name] = self._selected(name, self._columns) or _in_lake(
                    self.environment, self._revision, name, moment
                )
        return self._columns[table]

    def result(self, step: Step) -> Relation:
        """What the asset writes to its table."""
        asset = step.asset
        if asset.name not in self._results:
            known = {table: self.columns(table) for table in asset.reads} if asset.is_sql else {}
            self._results[asset.name] = _written(asset, known)
        return self._results[asset.name]

    def _selected(
        self, table: str, known: dict[str, tuple[Column, ...] | None] | None = None
    ) -> tuple[Column, ...] | None:
        step = self.writer(table)
        if step is None or (result := _written(step.asset, known or {})).rests:
            return None
        return _untyped(tuple(output.name for output in result.outputs))


@lru_cache(maxsize=8192)
def named_by(sql: str, dialect: str) -> frozenset[Origin] | None:
    """Every table, file, volume and parameter in a statement. None if today's guard refuses it."""
    try:
        statement = inspect(sql, dialect)
    except StatementRefused:
        return None
    return frozenset(
        [
            *(Origin("table", table.name) for table in statement.tables),
            *(origin_of_path(file.name) for file in statement.files),
            *(Origin("parameter", variable.name) for variable in statement.variables),
        ]
    )


def _written(asset: AssetPlan, known: dict[str, tuple[Column, ...] | None]) -> Relation:
    if not asset.is_sql:
        writer = "A Python step" if asset.code else "A load" if asset.load else "An extract"
        volumes = Derivation(frozenset(Origin("volume", name, "*") for name in asset.volumes))
        tables = (unknown_table(name).everything for name in asset.reads if asset.code)
        return opaque(f"{writer} writes it, and lineage reads only SQL.", volumes, *tables)
    named = named_by(asset.sql, asset.dialect)
    # The others are read only by its checks.
    reads = (name for name in asset.reads if named is None or Origin("table", name) in named)
    result = trace(asset.sql, asset.dialect, tuple((name, known.get(name)) for name in reads))
    if asset.delete_column:
        return _without_delete_column(result, asset.delete_column.lower())
    return _with_validity(result, asset.order_by) if asset.materialization == "scd2" else result


def _without_delete_column(result: Relation, name: str) -> Relation:
    kept = tuple(each for each in result.columns if not isinstance(each, Output) or each.name.lower() != name)
    return Relation(kept, merged([result.choice, result.result(name) or Derivation()]), result.bases)


def _with_validity(result: Relation, order_by: str) -> Relation:
    since = (result.result(order_by.lower()) if order_by else None) or Derivation()
    when = f"its {order_by}" if order_by else "the start of the run that saw it"
    texts = {"valid_from": f"scd2: a version begins at {when}", "valid_to": "scd2: when the next one begins"}
    added = (
        Output(name, since.through(Formula(name, f"-- {text}", 0)))
        for name, text in texts.items()
        if not result.certain(name)
    )
    return replace(result, columns=(*result.columns, *added))


@lru_cache(maxsize=16)
def _revision(environment_id: int, applied: tuple[int, datetime] | None) -> _Revision:
    return _Revision(environment_id)


@lru_cache(maxsize=8192)
def _declared(plan_json: str) -> tuple[Column, ...]:
    return TablePlan.model_validate_json(plan_json).columns


@lru_cache(maxsize=8192)
def _untyped(names: tuple[str, ...]) -> tuple[Column, ...]:
    return tuple(Column(name=name, type="") for name in names)


@lru_cache(maxsize=1024)
def _in_lake(
    environment: Environment, revision: _Revision, table: str, moment: int
) -> tuple[Column, ...] | None:
    try:
        state = previews.state_of(Table(environment=environment, name=table))
    except Unavailable:
        return None
    return tuple(state.columns) if state else None
