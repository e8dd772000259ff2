"""The engine's process. `control` starts it with the lock already held, and the lake on standard input."""

import gc
import json
import os
import signal
import sys
import threading
import traceback
from contextlib import suppress
from pathlib import Path

from pipelines.plane.failures import Stopped
from pipelines.plane.streams.folder import Folder
from pipelines.plane.streams.reporting import Reporter
from pipelines.spec.streams.refusals import StreamError


def serve(folder: Folder) -> int:
    signalled = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: signalled.set())
    folder.pid.write_text(f"{os.getpid()}\n")
    folder.log.mend()
    folder.set_aside.mend()
    starter = _Starter(folder)
    reporter = Reporter(folder, lambda: signalled.is_set() or folder.stop_request.exists())
    error = ""
    try:
        with suppress(Stopped):
            _run(folder, reporter, starter)
    except StreamError as failure:
        error = failure.message
    except Exception as failure:
        reporter.note("info", "".join(traceback.format_tb(failure.__traceback__)))
        error = f"The engine failed unexpectedly. {type(failure).__name__}: {failure}"
    starter.tell(error or "The stream was stopped as it started.")
    reporter.end(error)
    folder.pid.unlink(missing_ok=True)
    return 1 if error else 0


def _run(folder: Folder, reporter: Reporter, starter: "_Starter") -> None:
    launch, stream = json.load(sys.stdin), folder.load()
    sys.meta_path.insert(0, _WithoutPandas())
    gc.disable()
    from pipelines.plane.orders import Lake
    from pipelines.plane.streams.engine import open_engine, open_sink

    lake = Lake.model_validate(launch["lake"]) if launch["lake"] else None
    sink = open_sink(stream, folder, reporter, lake, launch["format"])
    gc.freeze()
    gc.enable()
    with open_engine(stream.definition, folder, sink, reporter, follows=True) as engine:
        reporter.waits, reporter.interval = True, stream.definition.progress_interval
        reporter.note("started", f"Reading {stream.definition.source} as process {os.getpid()}.")
        starter.tell("running")
        engine.follow()


class _WithoutPandas:
    """DuckDB and Arrow import it wherever it is installed, which takes half a second of each start."""

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name=name)


class _Starter:
    """Whoever waits for the start. What a library prints goes to the log, and not to them."""

    def __init__(self, folder: Folder) -> None:
        self._pipe: int | None = os.dup(1)
        with folder.log.path.open("ab") as log:
            os.dup2(log.fileno(), 1)
            os.dup2(log.fileno(), 2)

    def tell(self, word: str) -> None:
        """Only the first word is heard."""
        if self._pipe is not None:
            with suppress(BrokenPipeError), os.fdopen(self._pipe, "w") as pipe:
                pipe.write(word)
            self._pipe = None


if __name__ == "__main__":
    os._exit(serve(Folder(Path(sys.argv[1]))))  # a Kafka client would wait for a broker that is away
