"""From what was asked for to the exact keys."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from console.errors import InvalidArgument
from pipelines.spec.partitions import BadKey, Partitions
from runs.backfills.standings import MISSING, Standing

MOST_PARTITIONS = 10_000
FILTERS = ("missing", "failed")


@dataclass(frozen=True)
class Selection:
    """A range with both ends included, or keys. With `only`, a missing end is the pipeline's own."""

    first: str = ""
    last: str = ""
    keys: Sequence[str] = ()
    only: Sequence[str] = ()


def selected_keys(
    selection: Selection, partitions: Partitions, standings: Mapping[str, Standing], now: datetime
) -> list[str]:
    """In the pipeline's order, each once, and never none. Refusals name the API's fields."""
    if not set(selection.only) <= set(FILTERS):
        raise InvalidArgument.of("only", "A backfill can be limited to missing, failed or both.")
    indexes = _named(selection, partitions, now) if selection.keys else _range(selection, partitions, now)
    keys = [partitions.key(index) for index in indexes]
    if selection.only:
        keys = [key for key in keys if standings.get(key, MISSING).state in selection.only]
    if not keys:
        wanted = " or ".join(state for state in FILTERS if state in selection.only)
        raise InvalidArgument.of("only", f"None of these partitions is {wanted}, so there is nothing to run.")
    return keys


def _named(selection: Selection, partitions: Partitions, now: datetime) -> Sequence[int]:
    if selection.first or selection.last:
        raise InvalidArgument.of("partitionKeys", "Give a range or keys, not both.")
    keys = dict.fromkeys(selection.keys)
    _require_few_enough("partitionKeys", len(keys))
    return sorted(_index("partitionKeys", key, partitions, now) for key in keys)


def _range(selection: Selection, partitions: Partitions, now: datetime) -> Sequence[int]:
    if not selection.only and not (selection.first and selection.last):
        field = "to" if selection.first else "from"
        raise InvalidArgument.of(field, "Give both ends of a range, or name the keys.")
    count = partitions.count(now)
    first = _index("from", selection.first or partitions.key(0), partitions, now)
    last = _index("to", selection.last, partitions, now) if selection.last else count - 1
    if last < first:
        raise InvalidArgument.of(
            "to", f"The range is reversed: {selection.last} comes before {selection.first}. Swap its ends."
        )
    _require_few_enough("to", last - first + 1)
    return range(first, last + 1)


def _index(field: str, key: str, partitions: Partitions, now: datetime) -> int:
    try:
        return partitions.runnable_index(key, now)
    except BadKey as error:
        raise InvalidArgument.of(field, str(error)) from None


def _require_few_enough(field: str, count: int) -> None:
    if count > MOST_PARTITIONS:
        raise InvalidArgument.of(
            field,
            f"That is {count:,} partitions, and a backfill takes at most {MOST_PARTITIONS:,}. Split it.",
        )
