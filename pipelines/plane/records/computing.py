"""The stages that run the load's own SQL: privacy, scripts and the filter."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

import duckdb
from duckdb.sqltypes import DuckDBPyType

from pipelines.plane.engines.duckdb.casts import natural_type
from pipelines.plane.engines.duckdb.spelling import identifier
from pipelines.plane.failures import TaskFailed
from pipelines.plane.records import privacy
from pipelines.plane.records.layers import Layers
from pipelines.plane.records.matching import Wanted
from pipelines.plane.records.rejections import FILTERED, LOADED, VERDICT, describe_misfit, own
from pipelines.spec.column_types import ColumnType, Primitive
from pipelines.spec.load_plans import PRIVACY_WORDS


def compute(layers: Layers) -> None:
    load = layers.reading.load
    _mask(layers)
    columns = {column.name.lower(): column for column in layers.columns}
    for plan in load.columns:
        if plan.script and (column := columns.get(plan.name.lower())):
            _assign(layers, {column: plan.script}, "script")
    if load.filter:
        _filter(layers, load.filter)


def _mask(layers: Layers) -> None:
    private = {column: column.plan.privacy for column in layers.columns if column.plan.privacy}
    if expressions := {column: how for column, how in private.items() if how not in PRIVACY_WORDS}:
        _assign(layers, expressions, "privacy")
    plans = {identifier(column.name): column.plan for column in private if column not in expressions}
    layers.replace({name: privacy.masked(name, plan) for name, plan in plans.items()})


def _assign(layers: Layers, expressions: Mapping[Wanted, str], what: str) -> None:
    """All of them read the record as it was before any."""
    results, values = {}, {}
    checks: dict[str, int] = {}
    for column, expression in expressions.items():
        result, name = own(what, column.name), identifier(column.name)
        results[result], source = _attempted(layers, expression, f"The {what} of {column.name}")
        target = column if column.is_declared else replace(column, kind=_natural(source))
        values[name] = layers.fitted(f"{result}.value", source, target)
        reasons = {
            f"{result} IS NULL": f"The {what} failed on this record.",
            f"{name} IS NULL AND {result}.value IS NOT NULL": (
                f"The {what} gave a value that {describe_misfit(target.kind)}."
            ),
        }
        if column.is_required:
            reasons[f"{name} IS NULL"] = f"The column is required, and the {what} gave NULL."
        checks |= {test: layers.rejections.add(column, reason) for test, reason in reasons.items()}
    layers.add(results)
    layers.replace(values)
    layers.judge(checks)


def _filter(layers: Layers, condition: str) -> None:
    result = own("filter")
    attempt, kind = _attempted(layers, condition, "The filter")
    if kind.id != "boolean":
        raise TaskFailed("sql_error", f"The filter gives {kind}. Write a condition, which is true or false.")
    layers.add({result: attempt})
    failed = layers.rejections.add(None, "The filter failed on this record.")
    layers.judge({f"{result} IS NULL": failed, f"{result}.value IS NOT TRUE": FILTERED})


def _attempted(layers: Layers, expression: str, subject: str) -> tuple[str, DuckDBPyType]:
    """A struct that holds the expression's value, and is NULL where that fails. And the value's type."""
    attempt = f"{{value: ({expression}\n)}}"
    try:
        kind = layers.type_of(f"({expression}\n)")
        # Beside a record's own column, an aggregate does not bind.
        layers.type_of(f"CASE WHEN {VERDICT} = {LOADED} THEN {attempt} END")
    except (duckdb.BinderException, duckdb.CatalogException) as error:
        cause = str(error).partition("\n")[0].partition(": ")[2].rstrip(".!")
        if "GROUP BY" in cause:
            cause = "it sees one record, and has an aggregate"
        raise layers.reading.refusal(
            f"{subject} cannot be computed: {cause}. Correct the SQL. "
            "A column that only the file has may need a cast, as in quantity::INTEGER."
        ) from None
    # TRY takes no subquery, and no function such as uuid() or error().
    with suppress(duckdb.BinderException):
        layers.type_of(f"TRY({attempt})")
        attempt = f"TRY({attempt})"
    return f"CASE WHEN {VERDICT} = {LOADED} THEN {attempt} END", kind


def _natural(source: DuckDBPyType) -> ColumnType:
    try:
        return natural_type(source)
    except ValueError:
        return Primitive("string")
