"""Expected rows against a table's: in any order, and each as many times as it is written."""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

RELATIVE_TOLERANCE = 1e-9  # engines add doubles in no fixed order
ABSOLUTE_TOLERANCE = 1e-12  # for what should be zero
MOST_SHOWN = 20  # rows of each sort
_MOST_CANDIDATES = 2000  # unexpected rows searched for a missing one's partner

Row = Sequence[Any]


@dataclass(frozen=True)
class WrongRow:
    sort: Literal["changed", "missing", "unexpected"]
    values: Row  # as expected; of an unexpected row, as found
    found: dict[int, Any]  # of a changed row, what the table has in each cell that differs


@dataclass(frozen=True)
class Difference:
    columns: tuple[str, ...]
    rows: tuple[WrongRow, ...]
    counts: dict[str, int]  # of each sort, and of those that are right, whether shown or not


def compare(
    columns: Sequence[str],
    expected: Sequence[Row],
    actual: Sequence[Row],
    *,
    tolerance: float | None = None,
    key: Sequence[str] = (),
) -> Difference | None:
    """None if they agree. `key` only helps to show which rows belong together."""
    margin = ABSOLUTE_TOLERANCE if tolerance is None else tolerance
    # Rows that differ only in their doubles share a group. In order, so that each takes its nearest.
    groups: defaultdict[Hashable, list[Row]] = defaultdict(list)
    for row in sorted(actual, key=_doubles):
        groups[_exact_part(row)].append(row)
    missing = []
    for row in sorted(expected, key=_doubles):
        group = groups[_exact_part(row)]
        match = next((index for index, other in enumerate(group) if _agree(row, other, margin)), None)
        if match is None:
            missing.append(row)
        else:
            del group[match]
    unexpected = sorted((row for group in groups.values() for row in group), key=repr)
    if not missing and not unexpected:
        return None
    keys = {columns.index(name) for name in key} if set(key) <= set(columns) else set()
    wrong = _paired(missing, unexpected, keys, margin)
    by_sort = {
        sort: [row for row in wrong if row.sort == sort] for sort in ("changed", "missing", "unexpected")
    }
    return Difference(
        tuple(columns),
        tuple(row for rows in by_sort.values() for row in rows[:MOST_SHOWN]),
        {sort: len(rows) for sort, rows in by_sort.items()} | {"right": len(expected) - len(missing)},
    )


def _paired(missing: list[Row], unexpected: list[Row], keys: set[int], margin: float) -> list[WrongRow]:
    """Two rows pair up if they have the same key, or with no key if at least half of their cells agree."""
    is_only_pair = len(missing) == len(unexpected) == 1
    candidates = []
    for one, row in enumerate(missing[: MOST_SHOWN * 5]):
        for other, found in enumerate(unexpected[:_MOST_CANDIDATES]):
            cells = [at for at, value in enumerate(row) if not _agree(value, found[at], margin)]
            if keys.isdisjoint(cells) if keys else is_only_pair or len(cells) * 2 <= len(row):
                candidates.append((len(cells), cells[:1] == [0], one, other, cells))
    changed: dict[int, WrongRow] = {}
    taken = set()
    for *_, one, other, cells in sorted(candidates):
        if one not in changed and other not in taken:
            changed[one] = WrongRow("changed", missing[one], {at: unexpected[other][at] for at in cells})
            taken.add(other)
    return [
        *(changed.get(one) or WrongRow("missing", row, {}) for one, row in enumerate(missing)),
        *(WrongRow("unexpected", row, {}) for other, row in enumerate(unexpected) if other not in taken),
    ]


def _agree(one: Any, other: Any, margin: float) -> bool:
    if isinstance(one, float) and isinstance(other, float):
        is_close = math.isclose(one, other, rel_tol=RELATIVE_TOLERANCE, abs_tol=margin)
        return is_close or (math.isnan(one) and math.isnan(other))
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(_agree(one[key], other[key], margin) for key in one)
    if isinstance(one, list | tuple) and isinstance(other, list | tuple):
        return len(one) == len(other) and all(_agree(*pair, margin) for pair in zip(one, other, strict=True))
    return bool(one == other)


def _exact_part(value: Any) -> Hashable:
    if isinstance(value, dict):
        return frozenset((key, _exact_part(item)) for key, item in value.items())
    if isinstance(value, list | tuple):
        return tuple(map(_exact_part, value))
    return float if isinstance(value, float) else value


def _doubles(row: Row) -> list[float]:
    return [value for value in row if isinstance(value, float) and not math.isnan(value)]
