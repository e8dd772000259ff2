"""How old the newest row is."""

from datetime import UTC, datetime, timedelta

from pipelines.plane.engines.contract import Query
from pipelines.plane.failures import TaskFailed
from pipelines.plane.fitting import Target
from pipelines.plane.formats.contract import Scan
from pipelines.plane.orders import CheckResult
from pipelines.spec.column_types import family_of
from pipelines.spec.durations import spell_duration
from pipelines.spec.plans import CheckPlan


def newest(query: Query, target: Target, check: CheckPlan, as_of: datetime, where: str = "true") -> str:
    """An aggregate: the newest time as text in UTC, held within the years that Python can read."""
    alias = target.alias(check.columns[0])
    column = target.columns[alias]
    if family_of(column.type) != "time":
        message = f"The check {check.name} needs a date or a timestamp, and {column.name} is {column.type}."
        raise TaskFailed("bad_value", f"{message} Cast it in the SQL.")
    kind = query.type_name("timestamp")
    moment, first, last = (
        f"CAST({each} AS {kind})" for each in (alias, "'1000-01-01'", f"'{_in_utc(as_of)}'")
    )
    held = f"CASE WHEN {moment} > {last} THEN {last} WHEN {moment} < {first} THEN {first} ELSE {moment} END"
    return f"CAST(max(CASE WHEN {where} THEN {held} END) AS STRING)"


def judge(
    query: Query, target: Target, check: CheckPlan, found: str | None, existing: Scan | None, as_of: datetime
) -> CheckResult:
    assert check.max_age
    whose = "The newest row"
    if found is None and existing and not existing.is_empty and target.asset.materialization != "snapshot":
        # An incremental write that brings nothing new is stale only if its table is.
        alias = target.alias(check.columns[0])
        stored = query.stored(existing, {alias: target.columns[alias]})
        [(found,)] = query.fetch(f"SELECT {newest(query, target, check, as_of)} FROM ({stored}) AS existing")
        whose = "The result has no time, and the table's newest row"
    if found is None:
        return CheckResult.of(check, False, None, f"No row has a value in {check.columns[0]}.")
    age = _in_utc(as_of) - datetime.fromisoformat(found)
    spelled = spell_duration(timedelta(seconds=age // timedelta(seconds=1)))
    summary = f"{whose} is {spelled} old, and {spell_duration(check.max_age)} is allowed."
    return CheckResult.of(check, age <= check.max_age, age.total_seconds(), summary)


def _in_utc(moment: datetime) -> datetime:
    return moment.astimezone(UTC).replace(tzinfo=None)
