"""A load's maxRejected."""

from collections.abc import Sequence
from fractions import Fraction

import duckdb

from pipelines.plane.failures import TaskFailed
from pipelines.plane.records.contract import Converted, Counts, LocalFile

_EXAMPLES = 3


class TooManyRejected(TaskFailed):
    def __init__(self, message: str, files: Sequence[LocalFile]) -> None:
        super().__init__("too_many_rejected", message)
        self.files = files  # those to blame


def refuse_past_limit(limit: str, files: Sequence[LocalFile], converted: Converted) -> None:
    counts = converted.counts
    rejected, read = sum(each.rejected for each in counts), sum(each.read for each in counts)
    if not _is_past(limit, Counts(read - rejected, 0, rejected)):
        return
    counted = list(zip(files, counts, strict=True))
    blamed = [file for file, own in counted if _is_past(limit, own)]
    # Nothing is recorded of a load that fails, so this is all that its owner has to go on.
    examples = "".join(
        f"\n{files[number].name}, line {line}{f', {column}' if column else ''}: {reason}"
        + (f" ({count - 1:,} more in that column)" if count > 1 and column else "")
        for number, line, column, reason, count in _commonest(converted)
    )
    raise TooManyRejected(
        f"{rejected:,} of {read:,} records were rejected, and maxRejected is {limit}, so nothing was loaded. "
        f"Correct the file or the load, or raise maxRejected.{examples}",
        blamed or [file for file, own in counted if own.rejected],
    )


def _is_past(limit: str, counts: Counts) -> bool:
    allowed = Fraction(limit[:-1]) * counts.read / 100 if limit.endswith("%") else int(limit)
    return counts.rejected > allowed


def _commonest(converted: Converted) -> list[tuple[int, int, str | None, str, int]]:
    with duckdb.connect() as connection:
        rejects = connection.read_parquet(str(converted.rejects))
        groups = rejects.aggregate(
            "min((file_number, line, column_name, reason)) AS first, count(*) AS records", "column_name"
        )
        return [(*first, count) for first, count in groups.order("records DESC, first").fetchmany(_EXAMPLES)]
