"""What a run did."""

from collections import Counter
from dataclasses import dataclass, field


@dataclass
class ViewReport:
    incremental_ticks: int = 0
    whole_ticks: int = 0
    reasons: list[str] = field(default_factory=list)  # why it was computed whole, each once

    def count_whole(self, reason: str) -> None:
        self.whole_ticks += 1
        if reason not in self.reasons:
            self.reasons.append(reason)

    def __str__(self) -> str:
        ways = (
            [f"incremental in {_counted(self.incremental_ticks, 'tick')}"] if self.incremental_ticks else []
        )
        if self.whole_ticks:
            ways.append(f"whole in {_counted(self.whole_ticks, 'tick')} ({'; '.join(self.reasons)})")
        return ", ".join(ways) or "untouched"


@dataclass
class Counters:
    """Rows that broke an expectation, by its view and its name."""

    dropped: Counter[tuple[str, str]] = field(default_factory=Counter)
    failed: Counter[tuple[str, str]] = field(default_factory=Counter)

    @property
    def dropped_total(self) -> int:
        return self.dropped.total()

    @property
    def failed_total(self) -> int:
        return self.failed.total()


@dataclass(kw_only=True)
class RunReport(Counters):
    pipeline: str
    mode: str
    views: dict[str, ViewReport]
    ticks: int = 0
    updates: int = 0

    def __str__(self) -> str:
        done = f"{_counted(self.updates, 'update')} in {_counted(self.ticks, 'tick')}"
        lines = [f"{self.pipeline} ({self.mode}): {done}"]
        lines += [f"  {name}: {view}" for name, view in self.views.items()]
        for outcome, counts in (("dropped", self.dropped), ("failed on", self.failed)):
            lines += [
                f"  {view}, expectation {name}: {outcome} {_counted(rows, 'row')}"
                for (view, name), rows in counts.items()
            ]
        return "\n".join(lines)


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
