"""A warm child process that executes tasks, so that a crash or a runaway query costs only an attempt.

Importing this loads no engine and no format.
"""

import json
import os
import selectors
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from pipelines.plane.orders import Lease, Outcome, TaskOrder

POLL_SECONDS = 0.2
KILL_AFTER_SECONDS = 1.0

ConfirmLease = Callable[[tuple[str, ...]], Lease]
Log = Callable[[str, str], None]


class Runner:
    """Executes one order at a time. `close` may be called from any thread."""

    def __init__(self) -> None:
        self._child = _Child()
        self._closed = False
        self._executing = threading.Lock()
        self._replacing = threading.Lock()

    @property
    def pid(self) -> int:
        return self._child.process.pid

    def execute(
        self, order: TaskOrder, *, confirm_lease: ConfirmLease, log: Log, should_stop: Callable[[], bool]
    ) -> Outcome:
        """Run an attempt to its end. The callbacks are called on this thread."""
        with self._executing:
            if not self._child.is_usable():
                self._replace_child()
            if self._closed:
                return _lost("The runner has been closed.")
            try:
                return self._supervise(order, confirm_lease, log, should_stop)
            except BaseException:
                # A callback raised. The child must not go on with nobody watching it.
                self._replace_child()
                raise

    def close(self) -> None:
        with self._replacing:
            self._closed = True
            self._child.kill()
        with self._executing:
            self._child.dispose()

    def _supervise(
        self, order: TaskOrder, confirm_lease: ConfirmLease, log: Log, should_stop: Callable[[], bool]
    ) -> Outcome:
        child = self._child
        child.send("order", order.model_dump(mode="json"))
        next_poll = time.monotonic() + POLL_SECONDS
        stopping = False
        while (messages := child.receive(until=next_poll)) is not None:
            for kind, body in messages:
                if kind == "outcome":
                    outcome = Outcome.model_validate(body)
                    if stopping and outcome.status == "failed":
                        return outcome.model_copy(
                            update={"status": "stopped", "error_class": "", "message": ""}
                        )
                    return outcome
                if kind == "log":
                    log(*body)
                else:
                    lease = Lease(held=False) if stopping else confirm_lease(tuple(body))
                    child.send("lease", lease.model_dump(mode="json"))
            if time.monotonic() < next_poll:
                continue
            if stopping:
                log("warning", "The engine did not stop when asked, so its process was killed.")
                break
            if stopping := should_stop():
                child.send("stop", None)
            next_poll = time.monotonic() + (KILL_AFTER_SECONDS if stopping else POLL_SECONDS)
        self._replace_child()
        return Outcome(status="stopped") if stopping else _lost(_describe_exit(child.process.returncode))

    def _replace_child(self) -> None:
        with self._replacing:
            self._child.dispose()
            if not self._closed:
                self._child = _Child()


class _Child:
    """The process and its pipes. Nothing here waits on it, for it may be frozen."""

    def __init__(self) -> None:
        self._scratch = Path(tempfile.mkdtemp(prefix="headrace-runner-"))
        environment = {name: value for name, value in os.environ.items() if not name.startswith("HEADRACE_")}
        # This very copy of the package, and never the `pipelines/` folder of a user's project.
        search_path = [str(Path(__file__).resolve().parents[2]), environment.get("PYTHONPATH")]
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, search_path))
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "pipelines.plane.runner_process", str(self._scratch)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            cwd=self._scratch,
            env=environment,
            start_new_session=True,
        )
        assert self.process.stdin
        assert self.process.stdout
        self._input, self._output = self.process.stdin, self.process.stdout
        os.set_blocking(self._input.fileno(), False)
        self._unsent = b""
        self._unread = b""

    def is_usable(self) -> bool:
        # A cleaner of temporary files may take the folder of a runner that has long been idle.
        return self.process.poll() is None and self._scratch.is_dir()

    def send(self, kind: str, body: Any) -> None:
        self._unsent += json.dumps([kind, body]).encode() + b"\n"
        self._flush()

    def receive(self, *, until: float) -> list[Any] | None:
        """The messages that have come, waiting for some no later than `until`. None if the child is gone."""
        with selectors.DefaultSelector() as selector:
            selector.register(self._output, selectors.EVENT_READ)
            if self._unsent:
                selector.register(self._input, selectors.EVENT_WRITE)
            ready = [key.fileobj for key, _ in selector.select(max(0, until - time.monotonic()))]
        if self._input in ready:
            self._flush()
        if self._output not in ready:
            return []
        received = os.read(self._output.fileno(), 1 << 16)
        if not received:
            return None
        *lines, self._unread = (self._unread + received).split(b"\n")
        return [json.loads(line) for line in lines]

    def kill(self) -> None:
        # Once the process has been waited for, its id may be another's.
        if self.process.returncode is None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, signal.SIGKILL)

    def dispose(self) -> None:
        self.kill()
        self.process.wait()
        self._input.close()
        self._output.close()
        shutil.rmtree(self._scratch, ignore_errors=True)

    def _flush(self) -> None:
        try:
            self._unsent = self._unsent[os.write(self._input.fileno(), self._unsent) :]
        except BlockingIOError:
            pass
        except BrokenPipeError:
            # `receive` will find that the child is gone.
            self._unsent = b""


def _lost(message: str) -> Outcome:
    return Outcome(status="failed", error_class="runner_lost", message=message)


def _describe_exit(code: int) -> str:
    if code == -signal.SIGKILL:
        return "The runner process was killed, perhaps because the machine ran out of memory."
    if code < 0:
        return f"The runner process crashed: {signal.strsignal(-code)}."
    return f"The runner process exited with status {code}."
