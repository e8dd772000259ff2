"""The population stability index of a column in the result, against the same column in the table."""

import math
from collections.abc import Sequence

from pipelines.plane.engines.contract import Query
from pipelines.plane.fitting import Target, is_inside
from pipelines.plane.formats.contract import Scan
from pipelines.plane.orders import CheckResult
from pipelines.spec.column_types import family_of
from pipelines.spec.plans import CheckPlan

_RANGES = 10
_COMMON_VALUES = 20
_LEAST_SHARE = 0.0001  # stands in for an empty bin, whose logarithm would be infinite
_NO_BASELINE = "The table has no such values to compare with yet."


def judge(query: Query, target: Target, check: CheckPlan, rows: str, existing: Scan | None) -> CheckResult:
    assert check.max_shift is not None
    before = existing.layout.plan.column(check.columns[0]) if existing else None
    if existing is None or existing.is_empty or before is None:
        return CheckResult.of(check, True, None, _NO_BASELINE)
    alias = target.alias(check.columns[0])
    column, stored = target.columns[alias], query.stored(existing, {"value": before})
    if family_of(before.type) != family_of(column.type):
        [(had_values,)] = query.fetch(f"SELECT count(value) > 0 FROM ({stored}) AS existing")
        changed = f"The table's values are {before.type}, and the result's are {column.type}."
        return CheckResult.of(check, not had_values, None, changed if had_values else _NO_BASELINE)
    both = (
        f"SELECT value, 1 AS was, 0 AS comes FROM ({stored}) AS existing "
        f"UNION ALL SELECT {alias}, 0, 1 FROM ({rows}) AS incoming"
    )
    counts = f"SELECT value, sum(was) AS was, sum(comes) AS comes FROM ({both}) AS both_sides GROUP BY value"
    binned = f"SELECT was, comes, {_bin(column.type)} AS bin FROM ({counts}) AS counts"
    bins = query.fetch(f"SELECT sum(was), sum(comes) FROM ({binned}) AS binned GROUP BY bin ORDER BY bin")
    if not any(was for was, _ in bins):
        return CheckResult.of(check, True, None, _NO_BASELINE)
    if not any(comes for _, comes in bins):
        return CheckResult.of(check, not _empties(query, target, existing), None, "The result has no rows.")
    index = stability_index(bins)
    summary = f"The stability index is {index:.3f}, and {check.max_shift:g} is allowed."
    return CheckResult.of(check, index <= check.max_shift, index, summary)


def _empties(query: Query, target: Target, existing: Scan) -> bool:
    """Whether a result with no rows would take any away."""
    if not target.partition:
        return target.replaces_all
    stored = query.stored(existing, {target.alias(target.partition.column.name): target.partition.column})
    return bool(query.fetch(f"SELECT 1 FROM ({stored}) AS existing WHERE {is_inside(query, target)} LIMIT 1"))


def stability_index(bins: Sequence[Sequence[int]]) -> float:
    totals = [sum(side) for side in zip(*bins, strict=True)]
    shares = (
        [max(count / total, _LEAST_SHARE) for count, total in zip(counts, totals, strict=True)]
        for counts in bins
    )
    return sum((now - before) * math.log(now / before) for before, now in shares)


def _bin(column_type: str) -> str:
    """NULL has a bin of its own. The others come from the table alone, and exactly, on any engine."""
    if family_of(column_type) in ("number", "time"):
        # By the middle of a value's rank, so that a common value is apart from those just below it.
        among = "PARTITION BY value IS NULL"
        rank = f"(2 * sum(was) OVER ({among} ORDER BY value) - was)"
        tenth = f"floor({_RANGES} * {rank} / greatest(2 * sum(was) OVER ({among}), 1))"
        return f"CASE WHEN value IS NULL THEN -1 ELSE least({tenth}, {_RANGES - 1}) END"
    place = "row_number() OVER (ORDER BY was DESC, value NULLS LAST)"
    is_common = f"was > 0 AND {place} <= {_COMMON_VALUES}"
    return f"CASE WHEN value IS NULL THEN -1 WHEN {is_common} THEN {place} ELSE 0 END"
