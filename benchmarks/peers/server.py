"""A tool with a console: its runs are asked for over HTTP, and its restart and idle memory are measured."""

import json
import subprocess
import time
from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from http.client import HTTPException
from pathlib import Path
from typing import Any, TypeVar
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import psutil

from benchmarks.peers.tool import PATIENCE_SECONDS, Figures, Tool, median_of
from benchmarks.peers.workloads import Failed, Workload
from tests.servers import Background
from tests.services import free_ports

HOST = "127.0.0.1"
IDLE_SECONDS = 10
# A run ends at the time that its tool records, so asking seldom adds nothing, and asking often would slow it.
POLL_SECONDS = 0.5

Answer = TypeVar("Answer")


def timestamp(text: str) -> float:
    return datetime.fromisoformat(text).timestamp()


class Server(Tool):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        (self.port,) = free_ports(1)
        self.address = f"http://{HOST}:{self.port}"
        self.headers = {"Content-Type": "application/json"}
        self._opener = build_opener(ProxyHandler({}))
        self._parts: list[Background] = []

    @abstractmethod
    def launch(self) -> None:
        """Spawn what serves the console."""

    @abstractmethod
    def wait_until_ready(self) -> None:
        """From a console that answers to one that can start the workloads."""

    @abstractmethod
    def request(self, workload: Workload) -> str:
        """Start a run, and give what `ended_at` needs to find it."""

    @abstractmethod
    def ended_at(self, run: str) -> float | None:
        """None while it is going. Raises Failed unless it succeeded."""

    def measure(self, repeats: int) -> Figures:
        self.prepare()
        with self.serving():  # the first start also creates its database
            self.wait_until_ready()
        restart = median_of(repeats, self._time_restart)
        with self.serving():
            self.wait_until_ready()
            time.sleep(IDLE_SECONDS)
            return {"restart": restart, "memory": self._megabytes(), **self.time_workloads(repeats)}

    def run(self, workload: Workload) -> float:
        began = time.time()
        run = self.request(workload)
        return self.poll(lambda: self.ended_at(run)) - began

    @contextmanager
    def serving(self) -> Iterator[float]:
        """Gives the seconds from the launch to the console's first page."""
        try:
            began = time.perf_counter()
            self.launch()
            self.poll(lambda: self._fetch("/"), every=0.05)
            yield time.perf_counter() - began
        finally:
            self._stop()

    def spawn(self, *command: object) -> None:
        output = self.folder / f"output-{len(self._parts)}.txt"
        options = {"cwd": self.folder, "env": self.environment, "stdin": subprocess.DEVNULL}
        self._parts.append(Background([str(word) for word in command], output, **options))

    def ask(self, path: str, body: object = None) -> Any:
        return json.loads(self._fetch(path, None if body is None else json.dumps(body).encode()))

    def poll(self, question: Callable[[], Answer | None], every: float = POLL_SECONDS) -> Answer:
        deadline, said = time.monotonic() + PATIENCE_SECONDS, "not yet"
        while time.monotonic() < deadline:
            time.sleep(every)
            for part in self._parts:
                if part.process.poll() is not None:
                    raise Failed(f"{part.process.args} ended:\n{part.output[-2000:]}")
            try:
                if answer := question():
                    return answer
            except (OSError, HTTPException) as error:  # it is starting, or its database is busy
                if isinstance(error, HTTPError) and error.code < 500:
                    raise
                said = str(error)
        raise Failed(f"After {PATIENCE_SECONDS} s its answer was still: {said}")

    def _fetch(self, path: str, body: bytes | None = None) -> bytes:
        with self._opener.open(Request(self.address + path, body, self.headers), timeout=60) as response:
            return response.read()

    def _time_restart(self) -> float:
        with self.serving() as seconds:
            return seconds

    def _processes(self) -> list[psutil.Process]:
        processes = []
        for part in self._parts:
            if part.process.poll() is None:
                parent = psutil.Process(part.process.pid)
                processes += [parent, *parent.children(recursive=True)]
        return processes

    def _megabytes(self) -> float:
        """PSS divides a page among the processes that share it, where RSS would count it in each."""
        total = 0
        for process in self._processes():
            with suppress(psutil.NoSuchProcess):
                total += process.memory_full_info().pss
                for each in process.net_connections():
                    if each.status == psutil.CONN_LISTEN and each.laddr.ip != HOST:
                        raise Failed(f"It listens on {each.laddr.ip}, where it needs no password.")
        return total / 1e6

    def _stop(self) -> None:
        # Twice over, since one that is still starting may fork while the others end.
        alive: list[psutil.Process] = []
        for end in (psutil.Process.terminate, psutil.Process.kill):
            alive = list({*alive, *self._processes()})
            for process in alive:
                with suppress(psutil.NoSuchProcess):
                    end(process)
            _, alive = psutil.wait_procs(alive, timeout=3)
        self._parts.clear()
