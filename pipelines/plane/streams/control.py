"""Creating, starting and stopping a stream's process. Every refusal is a StreamError.

The engine holds `checkpoint.lock` for as long as it lives, and the kernel frees it on any exit. That
alone says whether a stream runs. A stop is asked for with a file, so no process id need be trusted.
"""

import fcntl
import json
import os
import select
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TYPE_CHECKING

from pipelines.plane.streams.folder import Folder
from pipelines.plane.streams.progress import Progress
from pipelines.spec.streams.definition import Definition, check_name
from pipelines.spec.streams.refusals import StreamError

if TYPE_CHECKING:
    from pipelines.plane.orders import Lake

PATIENCE_SECONDS = 60.0
_POLL_SECONDS = 0.02
_KILLED = "The engine was killed, or the machine went down. Start it again: it resumes from its checkpoint."


@dataclass(frozen=True)
class Status:
    running: bool
    pid: int | None
    progress: Progress
    error: str  # what ended it; empty while it runs, and after a clean stop
    was_killed: bool = False  # it met no error of its own, so a start is likely to succeed


def stream_names(root: Path) -> list[str]:
    return sorted(path.parent.name for path in root.glob("*/pipeline.json"))


def check(definition: Definition) -> None:
    """Refuse what could never run. No broker is asked."""
    from pipelines.plane.streams.rehearsal import rehearse

    rehearse(definition)


class Stream:
    def __init__(self, root: Path, name: str) -> None:
        check_name(name)
        self.name = name
        self.folder = Folder(root.absolute() / name)

    @classmethod
    def create(cls, root: Path, definition: Definition) -> "Stream":
        check(definition)
        stream = cls(root, definition.name)
        stream.folder.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        with stream._supervising():
            if stream.exists():
                message = f"There is already a stream {stream.name}. Delete it, or choose another name."
                raise StreamError(message, "exists")
            stream.folder.save(definition)
        return stream

    def exists(self) -> bool:
        return self.folder.definition.exists()

    def definition(self) -> Definition:
        return self.folder.load().definition

    def is_running(self) -> bool:
        try:
            with self.folder.engine_lock.open() as lock:
                return not _try_lock(lock, fcntl.LOCK_SH)
        except FileNotFoundError:
            return False

    def status(self) -> Status:
        if not self.exists():
            raise self.folder.absent()
        running = self.is_running()
        progress = Progress.read(self.folder.progress)
        if running or self.is_running():
            return Status(True, self._pid(), progress, "")
        was_killed = bool(progress.reported_at) and not progress.has_ended
        return Status(False, None, progress, _KILLED if was_killed else progress.error, was_killed)

    def start(self, lake: "Lake | None" = None, *, format: str = "iceberg") -> int:
        """Returns the engine's process id once it is reading. `format` is for a table that it must create."""
        with self._supervising(), self.folder.engine_lock.open("a") as lock:
            if self.definition().table and lake is None:
                raise StreamError(f"{self.name} writes a table, and so needs a lake to start.", "invalid")
            if self.is_running():
                raise StreamError(f"{self.name} is already running.", "running")
            fcntl.flock(lock, fcntl.LOCK_EX)  # whoever is asking whether it runs has it for a moment
            self.folder.stop_request.unlink(missing_ok=True)
            search_path = [str(Path(__file__).resolve().parents[3]), os.environ.get("PYTHONPATH")]
            engine = subprocess.Popen(
                [sys.executable, "-P", "-m", "pipelines.plane.streams.process", str(self.folder.path)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                cwd=self.folder.path,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, search_path))},
                pass_fds=[lock.fileno()],
                start_new_session=True,
            )
            lock.truncate(0)
            print(engine.pid, file=lock, flush=True)
            _await_word(engine, json.dumps({"lake": lake.model_dump() if lake else None, "format": format}))
        threading.Thread(target=engine.wait, daemon=True).start()  # or it would stay a zombie of ours
        return engine.pid

    def stop(self, *, seconds: float = 30.0) -> bool:
        """Says whether it was running. An engine that has not checkpointed and left by then is killed."""
        with self._supervising():
            if not self.is_running():
                return False
            self.folder.stop_request.touch()
            if not _within(seconds, lambda: not self.is_running()):
                self._kill()
            self.folder.stop_request.unlink(missing_ok=True)
            self.folder.pid.unlink(missing_ok=True)
            return True

    def delete(self) -> None:
        with self._supervising():
            if self.is_running():
                raise StreamError(f"{self.name} is running. Stop it first.", "running")
            # In this order, an interrupted deletion leaves no checkpoint for a later stream to inherit.
            for path in sorted(self.folder.path.glob("checkpoint*"), reverse=True):
                path.unlink()
            shutil.rmtree(self.folder.path)

    def log_tail(self, count: int = 100) -> list[str]:
        """JSON lines, the oldest first."""
        return self.folder.log.tail(count)

    @contextmanager
    def _supervising(self) -> Iterator[None]:
        try:
            lock = self.folder.supervisor_lock.open("a")
        except FileNotFoundError:
            raise self.folder.absent() from None
        with lock:
            if not _within(PATIENCE_SECONDS, lambda: _try_lock(lock, fcntl.LOCK_EX)):
                raise StreamError(f"Another command is starting or stopping {self.name}. Try again.", "busy")
            if not os.fstat(lock.fileno()).st_nlink:
                raise self.folder.absent()
            yield

    def _pid(self) -> int | None:
        """As `start` wrote it into the lock that it handed over."""
        with suppress(OSError, ValueError):
            return int(self.folder.engine_lock.read_text())
        return None

    def _kill(self) -> None:
        # The number may be of another container's processes, and a stranger's here.
        with suppress(OSError):
            if (pid := self._pid()) and Path(f"/proc/{pid}/cwd").samefile(self.folder.path):
                os.kill(pid, signal.SIGKILL)
        if not _within(5, lambda: not self.is_running()):
            raise StreamError(
                f"{self.name} does not stop. Kill the process that holds {self.folder.engine_lock}: "
                "nothing is lost by that."
            )


def _await_word(engine: "subprocess.Popen[bytes]", launch: str) -> None:
    """The engine closes its output once it runs, having said `running`; or it says why it cannot."""
    assert engine.stdin
    assert engine.stdout
    with suppress(BrokenPipeError), engine.stdin:
        engine.stdin.write(launch.encode())
    with engine.stdout:
        if not select.select([engine.stdout], [], [], PATIENCE_SECONDS)[0]:
            engine.kill()
        word = engine.stdout.read().decode(errors="replace").strip()
    if word.rpartition("\n")[2] != "running":
        engine.wait()
        raise StreamError(word or "The engine was killed, or took too long to start. See its log.")


def _try_lock(file: IO[str], kind: int) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _within(seconds: float, is_so: Callable[[], bool]) -> bool:
    deadline = time.monotonic() + seconds
    while not (answer := is_so()) and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
    return answer
