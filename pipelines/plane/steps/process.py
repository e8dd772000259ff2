"""The runner's hold on a step's process: its environment, its pipes and its end."""

import json
import os
import selectors
import signal
import site
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pipelines.plane.steps.logs import StepLog
from pipelines.plane.stopping import StopSignal

INHERITED = (
    *("PATH", "LANG", "LC_ALL", "LC_CTYPE", "PYTHONPATH", "LD_LIBRARY_PATH"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE"),
)
_EXIT_SECONDS = 5  # for threads and exit handlers, once `run` has ended

Answer = Callable[[str, list[Any]], Any]


@dataclass
class Ending:
    last_word: dict[str, Any] | None = None  # what the script said as it ended; None if it could not
    exit_code: int = -signal.SIGKILL  # negative for a signal
    cpu_seconds: float = 0


def run_process(folder: Path, answer: Answer, log: StepLog, stop: StopSignal, ending: Ending) -> None:
    """Returns once the script and all that it started are gone. Fills `ending` in, even after a stop."""
    with ExitStack() as resources:
        lifeline, their_lifeline = map(resources.enter_context, socket.socketpair())
        channel, their_channel = map(resources.enter_context, socket.socketpair())
        theirs = (their_lifeline.fileno(), their_channel.fileno())
        with their_lifeline, their_channel:
            process = subprocess.Popen(
                [sys.executable, "-P", "-u", "-m", "pipelines.plane.steps.keeper", *map(str, theirs)],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                pass_fds=theirs,
                cwd=folder,
                env=_environment(folder),
                start_new_session=True,
            )
        resources.enter_context(process)
        assert process.stdout
        assert process.stderr
        pipes = {process.stdout.fileno(): "info", process.stderr.fileno(): "warning"}
        try:
            with stop.interrupting(lambda: _cut(lifeline)):
                _converse(lifeline, channel, pipes, answer, log, ending)
        finally:
            _cut(lifeline)
            lifeline.settimeout(0.7)
            with suppress(OSError, ValueError):
                ending.exit_code, ending.cpu_seconds = json.loads(lifeline.recv(1024))
            # In case the keeper itself was killed. It has not been waited for, so the id is still its own.
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            for pipe, level in pipes.items():
                os.set_blocking(pipe, False)
                with suppress(BlockingIOError):
                    log.feed(level, os.read(pipe, 1 << 20))
            log.finish()


def _converse(
    lifeline: socket.socket,
    channel: socket.socket,
    pipes: dict[int, str],
    answer: Answer,
    log: StepLog,
    ending: Ending,
) -> None:
    unread, exit_by = b"", None
    with selectors.DefaultSelector() as selector:
        for source in (lifeline.fileno(), channel.fileno(), *pipes):
            selector.register(source, selectors.EVENT_READ)
        while exit_by is None or time.monotonic() < exit_by:
            ready = [key.fd for key, _ in selector.select(exit_by and exit_by - time.monotonic())]
            if lifeline.fileno() in ready:
                return
            for source in ready:
                received = b""
                with suppress(ConnectionError):
                    received = os.read(source, 1 << 16)
                if not received:
                    selector.unregister(source)
                elif source in pipes:
                    log.feed(pipes[source], received)
                else:
                    unread += received
            *requests, unread = unread.split(b"\n")
            for kind, *arguments in map(json.loads, requests):
                if kind == "end":
                    ending.last_word, exit_by = arguments[0], time.monotonic() + _EXIT_SECONDS
                reply = json.dumps({"value": None} if kind == "end" else answer(kind, arguments))
                with suppress(ConnectionError):
                    channel.sendall(f"{reply}\n".encode())
    log.note("warning", f"The script was still running {_EXIT_SECONDS} s after run() ended, and was killed.")


def _cut(lifeline: socket.socket) -> None:
    with suppress(OSError):
        lifeline.shutdown(socket.SHUT_WR)


def _environment(folder: Path) -> dict[str, str]:
    environment = {name: os.environ[name] for name in INHERITED if name in os.environ}
    if site.ENABLE_USER_SITE:
        environment["PYTHONUSERBASE"] = site.getuserbase()
    # With a home of its own, no library comes upon the worker's ~/.aws or ~/.pgpass.
    return environment | {"HOME": str(folder), "TMPDIR": str(folder), "TZ": "UTC", "PYTHONUTF8": "1"}
