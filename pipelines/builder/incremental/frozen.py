"""A copy of a table's rows, in which those with given keys are found without reading the others.

DuckDB cannot do that quickly: it scans, and its own indexes take several times longer to build and to search.
"""

import mmap
import re
import tempfile
from collections.abc import Collection, Sequence
from typing import Any

import numpy
import pyarrow as pa
from duckdb.sqltypes import DuckDBPyType
from numpy.typing import NDArray

from pipelines.builder.session import Hashes, Session

Positions = NDArray[numpy.int64]

_ROWS_IN_A_PIECE = 10**6  # which DuckDB gives as one batch
_PLAIN_TYPES = re.compile(
    r"\w*int(eger)?|float|double|decimal|boolean|varchar|blob|uuid|date|time|timestamp.*"
)


def survives_arrow(kind: DuckDBPyType, *, is_nested: bool = False) -> bool:
    """A long INTERVAL overflows, a UNION's NULL member is lost, and a list of ENUM can crash DuckDB."""
    if kind.id in ("list", "struct", "map"):
        parts: Any = kind.children
        return all(survives_arrow(part, is_nested=True) for _, part in parts)
    return bool(_PLAIN_TYPES.fullmatch(kind.id)) or (kind.id == "enum" and not is_nested)


class Index:
    """Sorted entries, each a hash whose last bits have given way to its row's position."""

    def __init__(self, hashes: Hashes) -> None:
        bits = len(hashes).bit_length()
        self._position_bits = numpy.uint64(2**bits - 1)
        self._entries = hashes & ~self._position_bits | numpy.arange(len(hashes), dtype=numpy.uint64)
        self._entries.sort()
        # A hash's first bits name a bucket of a few entries. A binary search waits on memory at each step.
        bucket_bits = max(bits - 3, 1)
        self._shift = numpy.uint64(64 - bucket_bits)
        lowest = numpy.arange(2**bucket_bits, dtype=numpy.uint64) << self._shift
        self._starts = numpy.append(self._entries.searchsorted(lowest), len(hashes))

    def count_at_most(self, hashes: Hashes) -> int:
        buckets = numpy.unique(hashes >> self._shift)
        return int((self._starts[buckets + 1] - self._starts[buckets]).sum())

    def find(self, hashes: Hashes) -> Positions:
        """In order: of each row with one of these hashes, and of a rare other."""
        wanted = numpy.unique(hashes & ~self._position_bits)
        firsts = self._starts[wanted >> self._shift]
        counts = self._starts[(wanted >> self._shift) + 1] - firsts
        places = numpy.repeat(firsts - (counts.cumsum() - counts), counts) + numpy.arange(counts.sum())
        entries = self._entries[places]
        matching = entries[entries & ~self._position_bits == numpy.repeat(wanted, counts)]
        return numpy.sort(matching & self._position_bits).astype(numpy.int64)


class FrozenRows:
    """A row's position is its `rowid`, so the table must be committed and never have lost a row."""

    def __init__(self, session: Session, table: str, columns: str, keys: Collection[str]) -> None:
        """Each key is SQL for a hash of a row."""
        self.indexes = {key: Index(session.hashes(f"SELECT {key} FROM {table}")) for key in keys}
        [(self.count,)] = session.run(f"SELECT count(*) FROM {table}")
        self.is_gone = numpy.zeros(self.count, bool)
        # In a file, the rows take no memory that the system cannot have back.
        with tempfile.TemporaryFile(dir=session.scratch) as file:
            rows = f"SELECT {columns} FROM {table}"
            with pa.ipc.new_stream(file, session.exact_rows(f"{rows} LIMIT 0").schema) as writer:
                for first in range(0, self.count, _ROWS_IN_A_PIECE):
                    piece = f"{rows} WHERE rowid >= {first} AND rowid < {first + _ROWS_IN_A_PIECE}"
                    writer.write_table(session.exact_rows(piece))
            file.flush()
            mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        self._batches = list(pa.ipc.open_stream(pa.py_buffer(mapped)))
        self._starts = numpy.cumsum([0, *(batch.num_rows for batch in self._batches)])

    def find(self, key: str, hashes: Hashes) -> Positions:
        positions = self.indexes[key].find(hashes)
        return positions[~self.is_gone[positions]]

    def take(self, positions: Positions, columns: Sequence[str]) -> pa.Table:
        """They are in order. Taking from a whole table would first join its batches."""
        shares = numpy.split(positions, positions.searchsorted(self._starts[1:-1]))
        taken = [
            batch.select(columns).take(share - start)
            for batch, share, start in zip(self._batches, shares, self._starts, strict=False)
        ]
        return pa.Table.from_batches(taken).combine_chunks()
