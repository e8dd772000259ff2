"""A copy of a table's rows, in which those with given keys are found without reading the others.

DuckDB cannot do that quickly: it scans, and its own indexes take several times longer to build and to search.
"""

import mmap
import tempfile
from collections.abc import Collection, Iterator

import numpy
import pyarrow as pa
from numpy.typing import NDArray

from pipelines.builder.session import Session

Hashes = NDArray[numpy.uint64]
Positions = NDArray[numpy.int64]

_ROWS_IN_A_PIECE = 2**19


class FrozenRows:
    """A row's position is its `rowid`, so the table must be committed and never have lost a row."""

    def __init__(self, session: Session, table: str, keys: Collection[str]) -> None:
        """Each key is SQL for a hash of a row."""
        [(self.count,)] = session.run(f"SELECT count(*) FROM {table}")
        self.keys = frozenset(keys)
        self.is_gone = numpy.zeros(self.count, bool)
        # No position has all of these set.
        self._position_bits = numpy.uint64(2 ** self.count.bit_length() - 1)
        # An entry is a hash whose last bits have given way to its row's position.
        self._indexes = {key: numpy.empty(self.count, numpy.uint64) for key in keys}
        # In a file, the rows take no memory that the system cannot have back.
        with tempfile.TemporaryFile(dir=session.scratch) as file:
            self._schema = session.exact_rows(f"FROM {table} LIMIT 0").schema
            with pa.ipc.new_stream(file, self._schema) as writer:
                for piece in self._read(session, table):
                    writer.write_table(piece)
            file.flush()
            mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        self._batches = list(pa.ipc.open_stream(pa.py_buffer(mapped)))
        self._starts = numpy.cumsum([0, *(batch.num_rows for batch in self._batches)])
        for index in self._indexes.values():
            index.sort()

    def find(self, key: str, hashes: Hashes, at_most: int | None = None) -> Positions | None:
        """Of each row with one of these hashes, and of a rare other. None if they are too many."""
        index, lowest = self._indexes[key], numpy.unique(hashes & ~self._position_bits)
        firsts, ends = index.searchsorted(numpy.column_stack([lowest, lowest | self._position_bits])).T
        counts = ends - firsts
        if at_most is not None and counts.sum() > at_most:
            return None
        places = numpy.repeat(firsts - (counts.cumsum() - counts), counts) + numpy.arange(counts.sum())
        positions = numpy.sort(index[places] & self._position_bits).astype(numpy.int64)
        return positions[~self.is_gone[positions]]

    def take(self, positions: Positions) -> pa.Table:
        """They are in order. Taking from a whole table would first join its batches."""
        shares = numpy.split(positions, positions.searchsorted(self._starts[1:-1]))
        taken = (
            batch.take(share - start)
            for batch, share, start in zip(self._batches, shares, self._starts, strict=False)
        )
        return pa.Table.from_batches(taken, self._schema)

    def _read(self, session: Session, table: str) -> Iterator[pa.Table]:
        """Fills the indexes as it goes."""
        for first in range(0, self.count, _ROWS_IN_A_PIECE):
            end = min(first + _ROWS_IN_A_PIECE, self.count)
            piece = session.exact_rows(
                f"SELECT {', '.join(self._indexes)}, * FROM {table} WHERE rowid >= {first} AND rowid < {end}"
            )
            positions = numpy.arange(first, end, dtype=numpy.uint64)
            for index, hashes in zip(self._indexes.values(), piece.columns, strict=False):
                index[first:end] = hashes.to_numpy() & ~self._position_bits | positions
            yield pa.Table.from_arrays(piece.columns[len(self._indexes) :], schema=self._schema)
