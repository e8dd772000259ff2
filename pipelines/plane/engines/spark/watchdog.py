"""A small process that outlives its runner, to end the session which the runner had open on a Connect server.

A server does not notice that a client has died. It would go on with the job for minutes.
"""

import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_PATIENCE_SECONDS = 60


class Watchdog:
    def __init__(self, url: str) -> None:
        self._url = url
        self._process: subprocess.Popen[bytes] | None = None

    @contextmanager
    def watching(self, session_id: str) -> Iterator[None]:
        if self._process is None or self._process.poll() is not None:
            self._process = subprocess.Popen(
                [sys.executable, "-P", __file__],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                bufsize=0,
                cwd="/",
                start_new_session=True,  # the runner's whole group is killed with it
            )
            self._tell(self._url)  # not as an argument, since it may hold a token
        self._tell(session_id)
        try:
            yield
        finally:
            self._tell("")

    def _tell(self, line: str) -> None:
        assert self._process
        assert self._process.stdin
        with suppress(BrokenPipeError):
            self._process.stdin.write(f"{line}\n".encode())


def watch() -> None:
    url, session_id = sys.stdin.readline().strip(), ""
    for line in sys.stdin:
        session_id = line.strip()
    if session_id:
        signal.alarm(_PATIENCE_SECONDS)
        from pyspark.sql.connect.client import DefaultChannelBuilder, SparkConnectClient

        channel = DefaultChannelBuilder(url)
        channel.set(channel.PARAM_SESSION_ID, session_id)
        SparkConnectClient(channel).release_session()


if __name__ == "__main__":
    watch()
