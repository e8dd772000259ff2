"""Where the columns of a fixed-width sample are."""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate, islice, pairwise

from pipelines.plane.records.readers.contract import Reading
from pipelines.plane.records.readers.fixed import filled_lines, is_underline


def infer_layout(reading: Reading, widths: Sequence[int]) -> tuple[list[tuple[str, int]], bool]:
    """Each column's name in the header, if any, and its width. And whether there is a header."""
    first = list(islice(_lines(reading), 2))
    has_header = reading.load.options.header
    if has_header is None:
        has_header = [bool(re.search(r"\d", line)) for line in first] == [False, True]
    edges = list(accumulate(widths, initial=0)) if widths else _edges(reading, has_header)
    header = first[0] if has_header and first else ""
    return [(header[start:end].strip(), end - start) for start, end in pairwise(edges)], has_header


def _lines(reading: Reading) -> Iterator[str]:
    return (line.rstrip() for _, line in filled_lines(reading) if not is_underline(line))


def _edges(reading: Reading, has_header: bool) -> list[int]:
    """Columns are parted by a space on every line. The gap goes to the one that would grow into it."""
    shapes = (re.sub(r"\s", "0", re.sub(r"\S", "1", line)) for line in _lines(reading))
    masks = (int(shape[::-1], 2) for shape in shapes)  # a bit for each character that is not a space
    heading = next(masks, 0) if has_header else 0
    ever, always = 0, -1
    for mask in masks:
        ever, always = ever | mask, always & mask
    runs = [run.span() for run in re.finditer("1+", f"{ever | heading:b}"[::-1])]
    edges = [0]
    for (_, previous_end), (start, end) in pairwise(runs):
        run = (1 << end) - (1 << start)
        if ever and has_header and not (run & ever and run & heading) and start == previous_end + 1:
            continue  # the second word of a name, or of a value
        is_right_aligned = always >> (end - 1) & 1 and not always >> start & 1
        edges.append(previous_end if is_right_aligned else start)
    return [*edges, runs[-1][1]] if runs else []
