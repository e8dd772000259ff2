"""The reader's side of the pipe: a job in, its answer out. It ends when its input does."""

import os
import pickle
import shutil
import signal
import sys
import threading
from collections.abc import Callable
from dataclasses import replace
from multiprocessing.connection import Connection
from typing import Any

LARGEST_ANSWER_MB = 64


def serve(connection: Connection, scratch: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_leave_with_parent, args=[scratch], daemon=True).start()

    from pipelines.plane import profiling, reading
    from pipelines.plane.exposure import Reader
    from pipelines.plane.formats.iceberg import table  # noqa: F401  # slow, and no part of a job's time

    jobs: dict[str, Callable[..., Any]] = {
        "query": reading.query_as,
        "preview": reading.preview_as,
        "profile": profiling.profile,
    }
    os.nice(5)  # pages and runs come first
    connection.send(None)
    while True:
        job, reader, arguments, longest_cell = connection.recv()
        try:
            found = jobs[job](Reader(*reader), **arguments)
            answer = pickle.dumps((_as_text(found, longest_cell) if longest_cell else found, "", None))
            if len(answer) > LARGEST_ANSWER_MB * 2**20:
                raise reading.QueryFailed(
                    f"The result is larger than the {LARGEST_ANSWER_MB} MB that the console allows. "
                    "Select less, or use `headrace query`."
                )
        except reading.QueryFailed as failure:
            answer = pickle.dumps((None, failure.message, failure.line))
        connection.send_bytes(answer)
        found, answer = None, b""  # an idle process keeps no rows


def _as_text(result: Any, longest: int) -> Any:
    from pipelines.plane.cells import cell_text

    return replace(result, rows=[tuple(cell_text(value, longest) for value in row) for row in result.rows])


def _leave_with_parent(scratch: str) -> None:
    """At once, even from the middle of a query."""
    os.read(0, 1)
    shutil.rmtree(scratch, ignore_errors=True)
    os._exit(0)


if __name__ == "__main__":
    try:
        serve(Connection(int(sys.argv[1])), sys.argv[2])
    except (EOFError, ConnectionError):
        _leave_with_parent(sys.argv[2])
