"""A pipeline's partitions: their keys, their order and their bounds."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from pipelines.spec.plans import PartitionsPlan
from pipelines.spec.suggestions import did_you_mean

_EPOCH = datetime.fromisoformat("2001-01-01")  # a Monday; like every time here, on the partition's own clock
_LENGTHS = {"hourly": timedelta(hours=1), "daily": timedelta(days=1), "weekly": timedelta(weeks=1)}
_KEY_LENGTHS = {"hourly": 13, "daily": 10, "weekly": 10, "monthly": 7}
_EXAMPLES = {
    "hourly": "an hour in UTC, such as 2026-03-08T05",
    "daily": "a date, such as 2026-03-08",
    "weekly": "a Monday's date, such as 2026-03-09",
    "monthly": "a month, such as 2026-03",
}


class BadKey(ValueError):
    """The message says what a key of this pipeline looks like."""


@dataclass(frozen=True)
class Bounds:
    """Half-open, in the partition's zone."""

    start: datetime
    end: datetime


class Partitions(ABC):
    """Partitions are numbered from 0, in order."""

    @abstractmethod
    def count(self, now: datetime) -> int:
        """How many are complete, and so may be run."""

    @abstractmethod
    def key(self, index: int) -> str: ...

    @abstractmethod
    def index(self, key: str) -> int:
        """Raises BadKey."""

    def bounds(self, key: str) -> Bounds | None:
        return None

    def runnable_index(self, key: str, now: datetime) -> int:
        """Raises BadKey, also for a partition that has not ended."""
        return self.index(key)

    def default_key(self, moment: datetime) -> str:
        """The partition that a start with no key takes. Raises BadKey if there is none."""
        raise BadKey(f"Name the partition to run, such as {self.key(0)}.")

    def previous(self, key: str) -> str | None:
        index = self.index(key)
        return self.key(index - 1) if index else None


class StaticPartitions(Partitions):
    def __init__(self, plan: PartitionsPlan) -> None:
        self._keys = plan.values
        self._indexes = {key: index for index, key in enumerate(plan.values)}

    def count(self, now: datetime) -> int:
        return len(self._keys)

    def key(self, index: int) -> str:
        return self._keys[index]

    def index(self, key: str) -> int:
        if key not in self._indexes:
            hint = did_you_mean(key, self._keys) or f"It has {', '.join(self._keys[:10])}."
            raise BadKey(f"The pipeline has no partition {key[:80]!r}. {hint}".rstrip())
        return self._indexes[key]


class TimePartitions(Partitions):
    """The first is the one that holds the declared `start`."""

    def __init__(self, plan: PartitionsPlan) -> None:
        assert plan.start
        self._granularity = plan.granularity
        self._zone = ZoneInfo(plan.timezone)
        self._first = self._period_of(datetime.fromisoformat(plan.start.isoformat()))

    def count(self, now: datetime) -> int:
        period = self._period_of(now.astimezone(self._zone).replace(tzinfo=None))
        # Clocks that go back across midnight show yesterday again, after it has ended.
        if self._beginning(period + 1).replace(tzinfo=self._zone).astimezone(UTC) <= now:
            period += 1
        return max(period - self._first, 0)

    def key(self, index: int) -> str:
        return self._beginning(self._first + index).isoformat()[: _KEY_LENGTHS[self._granularity]]

    def index(self, key: str) -> int:
        try:
            moment = datetime.fromisoformat(f"{key}-01" if self._granularity == "monthly" else key)
            index = self._period_of(moment.replace(tzinfo=None)) - self._first
            # Python reads more spellings than one, and each partition must have a single key.
            is_canonical = self.key(index) == key and self.key(index + 1)
        except (ValueError, OverflowError):
            is_canonical = False
        if not is_canonical:
            raise BadKey(f"{key[:80]!r} is not a partition's key. Write {_EXAMPLES[self._granularity]}.")
        if index < 0:
            raise BadKey(f"{key} is before the pipeline's start. Its first partition is {self.key(0)}.")
        return index

    def bounds(self, key: str) -> Bounds:
        period = self._first + self.index(key)
        return Bounds(*(self._beginning(each).replace(tzinfo=self._zone) for each in (period, period + 1)))

    def runnable_index(self, key: str, now: datetime) -> int:
        index, count = self.index(key), self.count(now)
        if index >= count:
            latest = f"The last complete one is {self.key(count - 1)}." if count else "Wait until it has."
            raise BadKey(f"Partition {key} has not ended yet. {latest}")
        return index

    def default_key(self, moment: datetime) -> str:
        if count := self.count(moment):
            return self.key(count - 1)
        raise BadKey(f"No partition is complete yet. The first is {self.key(0)}.")

    def _period_of(self, clock: datetime) -> int:
        if self._granularity == "monthly":
            return clock.year * 12 + clock.month - 1
        return (clock - _EPOCH) // _LENGTHS[self._granularity]

    def _beginning(self, period: int) -> datetime:
        if self._granularity == "monthly":
            return _EPOCH.replace(year=period // 12, month=period % 12 + 1)
        return _EPOCH + period * _LENGTHS[self._granularity]


def partitions_of(plan: PartitionsPlan) -> Partitions:
    return TimePartitions(plan) if plan.kind == "time" else StaticPartitions(plan)
