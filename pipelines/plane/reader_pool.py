"""Child processes that read for the console, so that a runaway query costs only itself.

Importing this loads no engine and no format.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from multiprocessing import Pipe
from pathlib import Path
from typing import Any

from pipelines.plane.orders import Lake
from pipelines.plane.restrictions import Restrictions

_START_SECONDS = 60
_POLL_SECONDS = 0.02


@dataclass(frozen=True)
class Limits:
    seconds: float = 30
    memory_mb: int = 1024  # DuckDB's, past which it spills what it can
    # DuckDB does not count all that it allocates, so the process has a limit too.
    process_memory_mb: int = 2048
    at_once: int = 3
    waiting: int = 4  # each holds one of the web server's threads
    wait_seconds: float = 10
    idle_seconds: float = 120


class ReadFailed(Exception):
    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.line = line


class ReadersBusy(Exception):
    pass


class ReaderPool:
    """Safe to use from any thread."""

    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self._admitted = threading.Semaphore(limits.at_once + limits.waiting)
        self._turns = threading.Semaphore(limits.at_once)
        self._lock = threading.Lock()
        self._idle: dict[_Child, threading.Timer] = {}

    def read(
        self, job: str, lake: Lake, restrictions: Restrictions, *, longest_cell: int = 0, **arguments: object
    ) -> Any:
        """Do one of `reader_process`'s jobs. With `longest_cell`, a result's values come as text."""
        with self._turn():
            child = self._warm_child() or _Child()
            try:
                order = (job, (lake, restrictions, self.limits.memory_mb), arguments, longest_cell)
                answer, error, line = child.ask(order, self.limits)
            except BaseException:
                child.dispose()
                raise
            self._keep_warm(child)
        if error:
            raise ReadFailed(error, line)
        return answer

    def close(self) -> None:
        for child in list(self._idle):
            self._retire(child)

    @contextmanager
    def _turn(self) -> Iterator[None]:
        with _holding(self._admitted, 0), _holding(self._turns, self.limits.wait_seconds):
            yield

    def _warm_child(self) -> "_Child | None":
        with self._lock:
            while self._idle:
                child, timer = self._idle.popitem()  # the last used, so that spare ones retire
                timer.cancel()
                if child.is_usable():
                    return child
                child.dispose()
        return None

    def _keep_warm(self, child: "_Child") -> None:
        if child.memory_mb() > self.limits.process_memory_mb / 2:
            child.dispose()  # what it has not given back would count against the next job
            return
        timer = threading.Timer(self.limits.idle_seconds, self._retire, [child])
        timer.daemon = True
        with self._lock:
            self._idle[child] = timer
            timer.start()

    def _retire(self, child: "_Child") -> None:
        with self._lock:
            timer = self._idle.pop(child, None)
        if timer:
            timer.cancel()
            child.dispose()


@contextmanager
def _holding(semaphore: threading.Semaphore, seconds: float) -> Iterator[None]:
    if not semaphore.acquire(timeout=seconds):
        raise ReadersBusy
    try:
        yield
    finally:
        semaphore.release()


class _Child:
    def __init__(self) -> None:
        self._scratch = Path(tempfile.mkdtemp(prefix="headrace-reader-"))
        self._is_ready = False
        self._connection, theirs = Pipe()
        environment = {name: value for name, value in os.environ.items() if not name.startswith("HEADRACE_")}
        # This very copy of the package, and never the `pipelines/` folder of a user's project.
        search_path = [str(Path(__file__).resolve().parents[2]), environment.get("PYTHONPATH")]
        environment |= {
            "PYTHONPATH": os.pathsep.join(filter(None, search_path)),
            "TMPDIR": str(self._scratch),
        }
        module = "pipelines.plane.reader_process"
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", module, str(theirs.fileno()), str(self._scratch)],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                cwd=self._scratch,
                env=environment,
                start_new_session=True,
            )

    def is_usable(self) -> bool:
        return self.process.poll() is None and self._scratch.is_dir()

    def ask(self, order: object, limits: Limits) -> Any:
        try:
            if not self._is_ready:
                self._receive(_START_SECONDS, limits)
                self._is_ready = True
            self._connection.send(order)
            return self._receive(limits.seconds, limits)
        except (EOFError, OSError):
            raise ReadFailed(
                "The process that was reading died, perhaps for lack of memory. Read less, or try again."
            ) from None

    def memory_mb(self) -> float:
        """0 where the system has no /proc."""
        try:
            pages = int(Path(f"/proc/{self.process.pid}/statm").read_text().split()[1])
        except OSError:
            return 0
        return pages * os.sysconf("SC_PAGE_SIZE") / 2**20

    def dispose(self) -> None:
        self.process.kill()
        self.process.communicate()
        self._connection.close()
        shutil.rmtree(self._scratch, ignore_errors=True)

    def _receive(self, seconds: float, limits: Limits) -> Any:
        deadline = time.monotonic() + seconds
        while not self._connection.poll(_POLL_SECONDS):
            if self.memory_mb() > limits.process_memory_mb:
                limit = f"{limits.process_memory_mb:,} MB of memory"
            elif time.monotonic() > deadline:
                limit = f"{seconds:g} s"
            else:
                continue
            raise ReadFailed(
                f"It was stopped at the console's limit of {limit}. Read less, or use the command line."
            )
        return self._connection.recv()
