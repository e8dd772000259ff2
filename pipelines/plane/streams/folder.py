"""The files of one stream."""

import json
import uuid
from dataclasses import dataclass
from pathlib import Path

from pipelines.plane.streams.journal import Journal
from pipelines.spec.streams.definition import Definition
from pipelines.spec.streams.refusals import StreamError


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.definition = path / "pipeline.json"
        self.checkpoint = path / "checkpoint"
        self.engine_lock = path / "checkpoint.lock"
        self.supervisor_lock = path / "supervisor.lock"
        self.pid = path / "engine.pid"
        self.progress = path / "progress.json"
        self.stop_request = path / "stop"
        self.verdict = path / "verdict"
        self.scratch = path / "scratch"
        self.log = Journal(path / "engine.log")
        self.set_aside = Journal(path / "malformed.log")

    def save(self, definition: Definition) -> None:
        partial = self.definition.with_suffix(".partial")
        partial.write_text(json.dumps({"id": uuid.uuid4().hex, **definition.to_json()}, indent=2) + "\n")
        put_in_place(partial, self.definition)

    def load(self) -> "Stored":
        try:
            stored = json.loads(self.definition.read_bytes())
            return Stored(stored["id"], Definition.from_json(stored))
        except FileNotFoundError:
            raise self.absent() from None
        except (ValueError, KeyError, TypeError, AttributeError):
            raise StreamError(f"{self.definition} is damaged. Restore it, or delete the stream.") from None

    def absent(self) -> StreamError:
        return StreamError(
            f"There is no stream {self.path.name}. `headrace stream list` names them.", "not_found"
        )


@dataclass(frozen=True)
class Stored:
    id: str  # by which sinks tell this stream from an earlier one of the same name
    definition: Definition


def put_in_place(partial: Path, path: Path) -> None:
    """After a power cut `path` is whole, or absent."""
    from pipelines.plane.storage.folder import flush  # slow to import, and `list` has no use for it

    flush(partial)
    partial.replace(path)
    flush(path.parent)
