"""One page of a pipeline's partitions, laid out as a calendar."""

import calendar
from bisect import bisect_left, bisect_right
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, datetime
from html import escape
from typing import NamedTuple
from urllib.parse import quote

from django.utils.safestring import SafeString

from pipelines.spec.partitions import partitions_of
from pipelines.spec.plans import PartitionsPlan
from runs.backfills.standings import MISSING, Standing
from runs.models import run_url

# For each granularity: how many characters the keys of one block share, and the blocks on a page.
# A block is a day of hours, a month of days, or a year of weeks or months. No page has over 400 cells.
_LAYOUTS = {"hourly": (10, 14), "daily": (7, 12), "weekly": (4, 4), "monthly": (4, 15)}
_STATIC_ON_A_PAGE = 120


class Cell(NamedTuple):
    label: str
    key: str = ""  # empty for a place that is not a partition, or not yet one
    standing: Standing = MISSING

    def drawn(self, start_url: str) -> str:
        """A template would take most of the page's time over 400 cells."""
        label, (state, run_id) = escape(self.label), self.standing
        if not self.key:
            return f'<span aria-hidden="true">{label}</span>'
        url = run_url(run_id) if run_id else start_url and f"{start_url}?partition={quote(self.key, safe='')}"
        link, title = f' href="{escape(url)}"' if url else "", f"{escape(self.key)}: {state}"
        return f'<a class="cell is-{state}"{link} title="{title}" aria-label="{title}">{label}</a>'


@dataclass(frozen=True)
class Block:
    title: str
    cells: list[Cell]


@dataclass(frozen=True)
class Calendar:
    layout: str  # the granularity, or static
    blocks: list[Block]
    earlier: str = ""  # the `at` of the neighbouring page, if there is one
    later: str = ""

    def drawn(self, start_url: str) -> list[tuple[str, SafeString]]:
        """Each block's title and cells. With no `start_url`, a partition that has no run is not a link."""
        return [
            (block.title, SafeString("".join(cell.drawn(start_url) for cell in block.cells)))
            for block in self.blocks
        ]


def calendar_of(plan: PartitionsPlan, standings: Mapping[str, Standing], at: str, now: datetime) -> Calendar:
    """The page whose first block holds the key `at`. Time runs newest first. Raises BadKey."""
    partitions = partitions_of(plan)
    count = partitions.count(now)
    if plan.kind == "static":
        return _static_page(plan, standings, partitions.index(at) if at else 0)
    if not count:
        return Calendar(plan.granularity, [])
    shared, most_blocks = _LAYOUTS[plan.granularity]

    def block_of(index: int) -> str:
        return partitions.key(index)[:shared]

    def around(index: int) -> range:
        every, name = range(count), block_of(index)
        return range(bisect_left(every, name, key=block_of), bisect_right(every, name, key=block_of))

    spans = [around(min(partitions.index(at), count - 1) if at else count - 1)]
    while len(spans) < most_blocks and spans[-1].start:
        spans.append(around(spans[-1].start - 1))
    later = spans[0]
    for _ in range(most_blocks):
        later = around(min(later.stop, count - 1))
    return Calendar(
        plan.granularity,
        [_block(plan.granularity, [partitions.key(index) for index in span], standings) for span in spans],
        earlier=partitions.key(spans[-1].start - 1) if spans[-1].start else "",
        later=partitions.key(later[-1]) if later != spans[0] else "",
    )


def _static_page(plan: PartitionsPlan, standings: Mapping[str, Standing], index: int) -> Calendar:
    start = index - index % _STATIC_ON_A_PAGE
    end = start + _STATIC_ON_A_PAGE
    return Calendar(
        "static",
        [Block("", [Cell(key, key, standings.get(key, MISSING)) for key in plan.values[start:end]])],
        earlier=plan.values[start - 1] if start else "",
        later=plan.values[end] if end < len(plan.values) else "",
    )


def _block(granularity: str, keys: list[str], standings: Mapping[str, Standing]) -> Block:
    title, places = _places(granularity, keys)
    present = set(keys)
    cells = [
        Cell(label, key, standings.get(key, MISSING)) if key in present else Cell(label)
        for label, key in places
    ]
    return Block(title, cells)


def _places(granularity: str, keys: list[str]) -> tuple[str, list[tuple[str, str]]]:
    """A whole block's title, and the label and key of each place in it, whether or not it is in `keys`."""
    year = keys[0][:4]
    if granularity == "monthly":
        return year, [(calendar.month_abbr[month], f"{year}-{month:02}") for month in range(1, 13)]
    if granularity == "weekly":
        return year, [(_month_and_day(date.fromisoformat(key)), key) for key in keys]
    day = date.fromisoformat(keys[0][:10])
    if granularity == "hourly":
        return f"{day:%a} {_month_and_day(day)}, {year}", [
            (f"{hour:02}", f"{day}T{hour:02}") for hour in range(24)
        ]
    blanks, days = calendar.monthrange(day.year, day.month)
    numbered = [(str(number), day.replace(day=number).isoformat()) for number in range(1, days + 1)]
    return f"{day:%B} {year}", [("", "")] * blanks + numbered


def _month_and_day(day: date) -> str:
    return f"{day:%b} {day.day}"
