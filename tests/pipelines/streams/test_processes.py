import json
import os
import signal
import subprocess
import sys

import pytest

from pipelines.plane.streams.control import Stream, stream_names
from pipelines.spec.streams.refusals import StreamError
from tests.pipelines.streams.rigs import COUNTS, append, at, clock, logged_rows, replayed
from tests.servers import wait_for

pytestmark = pytest.mark.slow


def refusal(action):
    with pytest.raises(StreamError) as refused:
        action()
    return refused.value.code


def test_the_lock_says_whether_a_stream_runs_whatever_the_pid_file_does(create, orders):
    source = append(orders, [at(1), at(2)])
    stream = create(COUNTS, source, progress_interval="100ms")
    root = stream.folder.path.parent
    assert (stream_names(root), stream.status().running, stream.stop()) == ([stream.name], False, False)
    assert refusal(lambda: Stream.create(root, stream.definition())) == "exists"

    pid = stream.start()
    assert os.getsid(pid) == pid == int(stream.folder.pid.read_text())
    stream.folder.pid.unlink()
    assert (stream.status().pid, refusal(stream.start), refusal(stream.delete)) == (pid, "running", "running")
    wait_for(lambda: any(json.loads(line).get("rows_in") == 2 for line in stream.log_tail()))
    assert replayed(COUNTS, source).rows == [{"window_start": clock(0), "n": 2}]
    os.kill(pid, signal.SIGKILL)
    assert wait_for(lambda: stream.status().was_killed)

    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as stranger:
        stream.folder.pid.write_text(str(stranger.pid))
        stream.start()
        stream.folder.pid.write_text(str(stranger.pid))
        append(orders, [at(3), at(60)])
        wait_for(lambda: stream.status().progress.rows_in == 4)
        assert stream.stop()
        assert stranger.poll() is None
        stranger.kill()
    assert (stream.status().running, stream.status().error) == (False, "")
    assert logged_rows(stream) == [{"window_start": clock(0), "n": 3}]

    stream.delete()
    assert (list(root.iterdir()), refusal(stream.start), refusal(stream.status)) == (
        [],
        "not_found",
        "not_found",
    )


def test_a_frozen_engine_is_killed_and_a_failed_start_says_why(create, orders):
    stream = create(COUNTS, append(orders, []))
    os.kill(stream.start(), signal.SIGSTOP)
    assert stream.stop(seconds=0.1)
    assert stream.status().was_killed

    orders.unlink()
    with pytest.raises(StreamError, match=r"orders.ndjson cannot be read") as failure:
        stream.start()
    assert (stream.status().running, stream.status().error) == (False, failure.value.message)
    assert json.loads(stream.log_tail(1)[0])["message"] == failure.value.message
