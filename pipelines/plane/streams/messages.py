"""What a source gives, and what is asked of it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Protocol

from pipelines.spec.streams.refusals import StreamError

MOST_BATCH_BYTES = 32 << 20


class Unavailable(StreamError):
    """Something does not answer. A running stream waits for it; a start or a replay fails."""


@dataclass
class Messages:
    """In the order of each partition."""

    partitions: list[int] = field(default_factory=list)
    offsets: list[int] = field(default_factory=list)
    values: list[bytes | None] = field(default_factory=list)
    keys: list[bytes | None] = field(default_factory=list)  # of a changelog only
    problems: dict[int, str] = field(default_factory=dict)  # by place in the lists: why it cannot be read
    # Where partitions were found to end. That is past the last message if a transaction's marker follows.
    ends: dict[int, int] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.offsets)


class Source(Protocol):
    identity: str  # tells it from an earlier topic or file of the same name
    starts: dict[int, int]  # each partition, with the offset at which this process began to read it

    def open(self, identity: str, positions: Mapping[int, int]) -> None:
        """Resume at `positions`, or with none begin at the oldest message. Refuses to skip anything."""

    def poll(self, rows: int, seconds: float, is_stopping: Callable[[], bool]) -> Messages: ...

    def verify(self) -> None:
        """Raise unless it is still the same source. It may find new partitions."""

    def is_caught_up(self) -> bool:
        """Whether all that it held when it was opened has been read."""

    def lag(self) -> int | None: ...

    def close(self) -> None: ...
