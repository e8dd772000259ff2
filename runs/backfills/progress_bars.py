from typing import NamedTuple

from runs.backfills.queries import Counts


class Segment(NamedTuple):
    status: str
    start: int  # in partitions
    length: int


def bar_of(counts: Counts) -> list[Segment]:
    """What is pending is the bar's empty remainder."""
    segments, start = [], 0
    for status in ("succeeded", "failed", "running", "cancelled"):
        if counts[status]:
            segments.append(Segment(status, start, counts[status]))
            start += counts[status]
    return segments
