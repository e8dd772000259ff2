"""A file's content, whether it is gzipped or not."""

import gzip
import io
import zlib
from dataclasses import replace

from pipelines.plane.records.contract import FileRefused, LocalFile
from pipelines.plane.records.readers.contract import Reading

MAX_UNPACKED_BYTES = 100 * 10**9
# Past this size, a file that grows by more than this factor holds little but repetition.
ALWAYS_UNPACKED_BYTES = 10**9
MAX_GROWTH = 200
_GZIP = b"\x1f\x8b"


class _Unpacking(gzip.GzipFile):
    def __init__(self, file: LocalFile) -> None:
        super().__init__(file.path)
        self._file = file
        grown = file.path.stat().st_size * MAX_GROWTH
        self._limit = min(max(grown, ALWAYS_UNPACKED_BYTES), MAX_UNPACKED_BYTES)

    def read(self, size: int | None = -1) -> bytes:
        try:
            block = super().read(self._limit + 1 if size is None or size < 0 else size)
        except (gzip.BadGzipFile, EOFError, zlib.error):
            raise FileRefused(
                self._file, "Its gzip data is damaged or cut short. Deliver it again."
            ) from None
        if self.tell() > self._limit:
            message = (
                f"It unpacks to more than {self._limit / 10**9:,.1f} GB. Split it, or deliver it unpacked."
            )
            raise FileRefused(self._file, message)
        return block


def open_unpacked(file: LocalFile) -> io.BufferedIOBase:
    """Its `read` and `readinto` raise FileRefused for data that is damaged or past the limit."""
    return _Unpacking(file) if _is_packed(file) else file.path.open("rb")


def unpacked(reading: Reading) -> Reading:
    if not _is_packed(reading.file):
        return reading
    path = reading.new_path()
    with open_unpacked(reading.file) as stream, path.open("wb") as output:
        while block := stream.read(2**22):
            reading.stop.check()
            output.write(block)
    return replace(reading, file=replace(reading.file, path=path))


def _is_packed(file: LocalFile) -> bool:
    with file.path.open("rb") as stream:
        return stream.read(len(_GZIP)) == _GZIP
