"""What an engine reports about itself."""

import json
from dataclasses import asdict, dataclass, field, fields
from datetime import datetime
from pathlib import Path
from typing import Any, Self

_TIMES = ("reported_at", "watermark", "last_commit_at")


@dataclass(frozen=True)
class Progress:
    """Counts are since the stream was created, as of its last checkpoint."""

    reported_at: datetime | None = None
    rows_in: int = 0  # messages read, the late and the malformed included
    rows_out: int = 0
    late_rows: int = 0
    malformed_rows: int = 0
    rows_per_second: float = 0.0
    lag: int | None = None  # messages not yet read; None when the source does not say
    watermark: datetime | None = None
    held_by: int | None = None  # the partition that is furthest behind in event time, if there are several
    absent_fields: list[str] = field(default_factory=list)  # in the SQL, but so far in no message
    last_commit_id: str = ""  # to the lake
    last_commit_at: datetime | None = None
    warning: str = ""  # what it is waiting for, such as a broker that does not answer
    error: str = ""  # what ended the engine
    has_ended: bool = False  # the engine had its last word, which a killed one has not

    def to_json(self) -> dict[str, Any]:
        stored = asdict(self)
        return stored | {name: stored[name].isoformat() for name in _TIMES if stored[name]}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        known = {each.name: stored[each.name] for each in fields(cls) if each.name in stored}
        known.update({name: datetime.fromisoformat(known[name]) for name in _TIMES if known.get(name)})
        return cls(**known)

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls.from_json(json.loads(path.read_bytes()))
        except (FileNotFoundError, ValueError):  # it is not flushed, so a power cut may empty it
            return cls()

    def write(self, path: Path) -> None:
        partial = path.with_suffix(".partial")
        partial.write_text(json.dumps(self.to_json()))
        partial.replace(path)
