"""Joining a table's small files, a little after each write, so that no one need schedule it."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from itertools import accumulate
from typing import Any

from pipelines.plane.engines.contract import FILE_BYTES, Query, Request, aliased
from pipelines.plane.formats.contract import Catalog, Conflict, StagedFile

MOST_SMALL_FILES = 16  # in one partition
_FEWEST_JOINED = 4
_SMALL_BYTES = FILE_BYTES // 4


def compact(
    catalog: Catalog, name: str, open_query: Callable[[Request], AbstractContextManager[Query]]
) -> int:
    """Says how many files were joined. It gives way to any other commit, and the next write tries again."""
    table = catalog.load(name)
    chosen = choose_files(table.files()) if table.layout else []
    if not chosen:
        return 0
    urls = frozenset(file.url for file in chosen)
    scan = table.scan().only(urls)
    with open_query(Request("SELECT 1", tables={}, existing=scan)) as query:
        files = query.write(query.stored(scan, aliased(scan.layout.plan.columns)), scan.layout)
    if sum(file.rows for file in files) != sum(file.rows for file in chosen):
        raise LookupError("The small files do not hold the rows that the table records for them")
    catalog.storage.make_durable(file.url for file in files)
    try:
        table.compact(urls, files)
    except Conflict:
        catalog.storage.delete(file.url for file in files)
        return 0
    return len(urls)


def choose_files(files: Sequence[StagedFile]) -> list[StagedFile]:
    """One full file's worth at most, which bounds what a task pays."""
    small: dict[tuple[Any, ...], list[StagedFile]] = defaultdict(list)
    for file in files:
        if file.size_bytes < _SMALL_BYTES:
            small[file.partition].append(file)
    chosen: list[StagedFile] = []
    for group in small.values():
        if len(group) >= MOST_SMALL_FILES:
            chosen += _of_like_size(group, FILE_BYTES - sum(file.size_bytes for file in chosen))
    return chosen


def _of_like_size(group: list[StagedFile], room: int) -> list[StagedFile]:
    """A file is joined only to as much again, so that a row is rewritten a few times, not at every turn."""
    group = sorted(group, key=lambda file: file.size_bytes)
    totals = accumulate(file.size_bytes for file in group)
    counts = [
        count
        for count, (file, total) in enumerate(zip(group, totals, strict=True), start=1)
        if count >= _FEWEST_JOINED and 2 * file.size_bytes <= total <= room
    ]
    return group[: max(counts, default=0)]
