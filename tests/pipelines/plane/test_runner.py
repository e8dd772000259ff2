import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from pipelines.plane import lakehouse
from pipelines.plane.runner import Runner

ENDLESS = "SELECT max(hash(i)) % 2 AS n FROM range(1000000000000000) t(i)"
ROOT = Path(__file__).parents[3]


def is_alive(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


def test_a_stop_interrupts_a_slow_query_and_keeps_the_runner_warm(shop):
    shop.write("SELECT 7 AS n")
    pid, files = shop.runner.pid, shop.data_files()

    outcome = shop.execute(shop.order(ENDLESS, task="slow"), should_stop=lambda: True)

    assert outcome.status == "stopped"
    assert outcome.cpu_core_seconds > 0
    assert lakehouse.settle(shop.lake, "gold.t", "slow") is None
    assert (shop.rows(), shop.data_files()) == ([(7,)], files)
    shop.write("SELECT 8 AS n")
    assert shop.runner.pid == pid


def test_a_runner_that_ignores_a_stop_is_killed(shop, doomed_runner):
    pid = doomed_runner.pid
    os.kill(pid, signal.SIGSTOP)
    larger_than_a_pipe = shop.order(f"SELECT 1 AS n -- {'x' * 500_000}")
    outcome = shop.execute(larger_than_a_pipe, runner=doomed_runner, should_stop=lambda: True)
    assert outcome.status == "stopped"
    assert not is_alive(pid)
    assert is_alive(doomed_runner.pid)


def test_a_runner_that_dies_costs_one_attempt(shop, doomed_runner):
    def kill():
        os.kill(doomed_runner.pid, signal.SIGKILL)
        return False

    outcome = shop.execute(shop.order(ENDLESS), runner=doomed_runner, should_stop=kill)
    assert (outcome.status, outcome.error_class) == ("failed", "runner_lost")

    # One that dies while idle costs none.
    kill()
    os.waitid(os.P_PID, doomed_runner.pid, os.WEXITED | os.WNOWAIT)
    assert shop.execute(shop.order("SELECT 1 AS n"), runner=doomed_runner).status == "succeeded"


def test_a_callback_that_raises_leaves_no_task_running(shop, doomed_runner):
    pid = doomed_runner.pid
    with pytest.raises(ZeroDivisionError):
        shop.execute(shop.order(ENDLESS), runner=doomed_runner, should_stop=lambda: 1 / 0)
    assert not is_alive(pid)


def test_closing_from_another_thread_ends_the_attempt_and_starts_no_new_process(shop, doomed_runner):
    closer = threading.Timer(0.1, doomed_runner.close)
    closer.start()
    outcome = shop.execute(shop.order(ENDLESS), runner=doomed_runner)
    closer.join()
    assert outcome.error_class == "runner_lost"
    assert not is_alive(doomed_runner.pid)


def test_a_runner_started_in_a_project_folder_has_none_of_its_workers_settings(shop, tmp_path, monkeypatch):
    (tmp_path / "pipelines").mkdir()
    (tmp_path / "pipelines" / "__init__.py").write_text("raise SystemExit")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HEADRACE_SECRET_KEY", "hush")
    monkeypatch.setenv("TZ", "America/New_York")
    runner = Runner()
    try:
        shop.execute(shop.order("SELECT hour(TIMESTAMPTZ '2026-01-01 09:00:00Z') AS n"), runner=runner)
        assert shop.rows() == [(9,)]
        assert os.getpgid(runner.pid) == runner.pid
        if sys.platform == "linux":
            assert b"HEADRACE_" not in Path(f"/proc/{runner.pid}/environ").read_bytes()
    finally:
        runner.close()


def test_a_runner_exits_with_its_worker_which_never_loads_an_engine():
    worker = """
import os, sys
from pipelines.plane.runner import Runner
runner = Runner()
print(sorted({"duckdb", "pyiceberg", "pyarrow", "django"} & set(sys.modules)), flush=True)
os._exit(0)
"""
    # The runner shares its worker's standard error, so this returns only when both have gone.
    finished = subprocess.run([sys.executable, "-c", worker], cwd=ROOT, capture_output=True, timeout=30)
    assert (finished.stdout, finished.stderr) == (b"[]\n", b"")


def test_an_outcome_has_the_figures_of_its_own_task(shop):
    large = shop.write(
        "SELECT i, i::VARCHAR AS text FROM range(500000) t(i) ORDER BY text", name="gold.large"
    )
    small = shop.write("SELECT count(*) AS n FROM gold.large")
    assert (
        large.bytes_written == small.bytes_scanned == lakehouse.describe(shop.lake, "gold.large").size_bytes
    )
    assert 0 < small.peak_memory_bytes < large.peak_memory_bytes
    assert (small.engine, small.spill_bytes) == ("duckdb", 0)
    assert "iceberg-replace" in small.engine_reason
    assert shop.logged[-1] == f"Replaced gold.t with 1 row (commit {small.receipt.commit_id})."
