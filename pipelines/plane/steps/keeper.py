"""A step's first process. It forks the script, and sees that nothing which that starts outlives the step.

It runs none of the user's code, so it still acts when the script is stuck inside a library. Its lifeline to
the runner closes on a stop, and also however the runner dies.
"""

import ctypes
import json
import os
import resource
import signal
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

_PR_SET_CHILD_SUBREAPER = 36
_SWEEP_SECONDS = 0.5


def main(lifeline: int, channel: int) -> None:
    if sys.platform == "linux":
        # Orphans become our children, even those that have left the process group.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    if script := os.fork():
        try:
            os.close(channel)
            _keep(script, lifeline)
        finally:
            os.killpg(0, signal.SIGKILL)
    os.close(lifeline)
    os.set_inheritable(channel, False)
    # The runner ignores these, which is inherited.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    from pipelines.plane.steps.script import execute

    execute(channel)


def _keep(script: int, lifeline: int) -> None:
    def kill_when_cut() -> None:
        with suppress(OSError):
            os.read(lifeline, 1)
        _kill(script)

    threading.Thread(target=kill_when_cut, daemon=True).start()
    while (ended := os.wait())[0] != script:
        pass
    deadline = time.monotonic() + _SWEEP_SECONDS
    with suppress(ChildProcessError):
        while time.monotonic() < deadline:
            if os.waitpid(-1, os.WNOHANG)[0] == 0:
                for child in _children():
                    _kill(child)
                time.sleep(0.005)
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    report = [os.waitstatus_to_exitcode(ended[1]), used.ru_utime + used.ru_stime + time.process_time()]
    os.write(lifeline, json.dumps(report).encode())


def _children() -> list[int]:
    children = []
    for status in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, IndexError):
            if int((status / "stat").read_bytes().rpartition(b")")[2].split()[1]) == os.getpid():
                children.append(int(status.name))
    return children


def _kill(process: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.kill(process, signal.SIGKILL)


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]))
