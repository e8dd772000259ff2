"""Python steps, from the project's folder to the table, on a real runner."""

import os
import signal
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path
from textwrap import dedent, indent

import pytest

from pipelines.plane import lakehouse
from pipelines.plane.orders import Lease
from pipelines.plane.runner import Runner
from pipelines.plane.steps import logs
from pipelines.plane.steps.process import INHERITED
from runs.models import Attempt, LogLine
from runs.supervision import order_for
from tests.projects import asset
from tests.servers import wait_for

SECRET = "p@ss/w'ord"


def step(shop, name, body, *, checks=(), **code):
    """The body starts on line 3."""
    source = "import os, subprocess, sys\ndef run(ctx):\n" + indent(dedent(body).strip("\n"), "    ")
    shop.write(f"pipelines/p/python/{name}.py", source)
    fields = {"pythonFile": f"python/{name}.py", "materialization": "append", "checks": list(checks)}
    return {"name": f"gold.{name}", **fields, "code": code}


def attempt_at(name):
    return Attempt.objects.filter(task__name=f"gold.{name}").latest("pk")


def log_of(name):
    return list(LogLine.objects.filter(attempt=attempt_at(name)).order_by("pk").values_list("level", "text"))


def execute(runner, order, *, confirm_lease=lambda markers: Lease(held=True), on_line=lambda text: False):
    """Stops the attempt once `on_line` says so. Returns the outcome and the log."""
    lines, stops = [], []

    def log(level, text):
        lines.append(text)
        stops.append(on_line(text))

    return runner.execute(order, confirm_lease=confirm_lease, log=log, should_stop=lambda: any(stops)), lines


def test_a_step_has_what_it_declares_as_it_was_planned_and_its_log_shows_no_value(shop, monkeypatch):
    monkeypatch.setenv("HEADRACE_SECRET_SHOP_DB", SECRET)
    monkeypatch.setenv("HEADRACE_SECRET_OTHER", "not for this step")
    connection = {"type": "postgres", "url": "postgresql://etl@${HOST}/shop", "secretRef": "shop-db"}
    shop.declare("connections/shop.yaml", "Connection", "shop", connection)
    shop.declare("connections/other.yaml", "Connection", "other", connection | {"secretRef": "other"})
    shop.declare("environments/dev.yaml", "Environment", "dev", {"variables": {"HOST": "db"}})
    shop.declare("volumes/gold/pos/in.yaml", "Volume", "in", {"path": "data"}).write("data/x/a.txt", "text")
    body = """
        connection, volume, values = ctx.connection("shop"), ctx.volume("gold.pos.in"), ctx.parameters
        print(values["who"], {name: values[name] for name in ("day", "price", "unset")}, connection)
        ctx.log.warning("%s or %r", connection.dsn, connection.secret)
        print("to stderr", file=sys.stderr, end="")
        assert sum(batch.num_rows for batch in ctx.batches("gold.source", ["n"])) == 100_000
        for ask, name in (ctx.table, "gold.sourc"), (ctx.volume, "a.b.c"), (ctx.connection, "other"), \\
                (volume.read_text, "../connections/shop.yaml"), (values.__getitem__, "whom"):
            try:
                ask(name)
            except Exception as error:
                ctx.log(error)
        return {
            **{name: values[name] for name in ("day", "price", "at", "flag", "rl_partition_start")},
            "total": sum(ctx.table("gold.source")["n"].to_pylist()),
            "files": [volume.read_text(path) for path in volume.glob()],
            "dsn": connection.dsn,
        }
    """
    reads = {"tables": ["gold.source"], "volumes": ["gold.pos.in"]}
    kinds = {"who": "string", "day": "date", "price": "decimal", "at": "timestamp", "flag": "boolean"}
    shop.pipeline(
        "p",
        step(shop, "out", body, reads=reads, connections=["shop"]),
        asset("gold.source", "SELECT range AS n FROM range(100000)", "append"),
        parameters=[{"name": name, "type": kind} for name, kind in (kinds | {"unset": "integer"}).items()],
        partitions={"kind": "time", "granularity": "daily", "start": "2026-01-01", "column": "day"},
    )
    values = {"who": "Annabel", "day": "2026-03-08", "price": "12.75", "at": "2026-03-08T05:00:00+01:00"}
    run = shop.apply().start("p", parameters=values | {"flag": "false"}, partition_key="2026-02-01")
    shop.write("pipelines/p/python/out.py", "def run(ctx): raise ValueError('a later commit')")
    shop.declare("environments/dev.yaml", "Environment", "dev", {"variables": {"HOST": "later"}}).apply()

    shop.work(run)

    assert run.status == "succeeded", attempt_at("out").message
    assert shop.rows("FROM gold.out") == [
        (
            *(date(2026, 3, 8), Decimal("12.75"), datetime(2026, 3, 8, 4, tzinfo=UTC), False),
            *(date(2026, 2, 1), 4999950000, ["text"], "postgresql://etl:p%40ss%2Fw%27ord@db/shop"),
        )
    ]
    log = log_of("out")
    described = "Connection(name='shop', type='postgres', url='postgresql://etl@db/shop')"
    assert log[:2] == [
        ("info", f"… {{'day': …, 'price': …, 'unset': None}} {described}"),
        ("warning", 'postgresql://etl:…@db/shop or "…"'),
    ]
    assert ("warning", "to stderr") in log
    remedies = ["code.reads.tables", "code.reads.volumes", "code.connections", "no '..'", "mean who?"]
    assert all(remedy in text for remedy, (_, text) in zip(remedies, log[2:], strict=False))
    order = order_for(attempt_at("out"))
    assert order.secrets == {"shop-db": SECRET}
    assert "p@ss" not in repr(order) + run.version.plan_json


def test_a_step_that_fails_says_why_and_where_and_writes_nothing(shop):
    connection = {"type": "http", "url": "https://example.com", "secretRef": "fx-key"}
    shop.declare("connections/fx.yaml", "Connection", "fx", connection)
    row = "yield {'n': 1}\n"
    raises = row + "def parse():\n    return int(f\"x {ctx.parameters['n']}\")\nparse()"
    cases = {
        "raises": (raises, "python_error", 5, "invalid literal for int() with base 10: 'x …'"),
        "exits": (row + "sys.exit(0)", "python_error", 4, "sys.exit(0)"),
        "vanishes": (row + "os._exit(0)", "python_crashed", None, "exited with status 0"),
        "killed": (row + "os.kill(os.getpid(), 9)", "python_crashed", None, "was killed"),
        "misfits": (row + "yield {'n': 1.5}", "bad_value", None, "Convert the value in the script"),
    }
    steps = [step(shop, name, body) for name, (body, *_) in cases.items()]
    steps.append(step(shop, "keyless", "print('started')", connections=["fx"]))
    cases["keyless"] = ("", "secret_missing", None, "Set HEADRACE_SECRET_FX_KEY")
    for name in cases:
        shop.table(f"gold.{name}", n="integer")

    shop.pipeline("p", *steps, parameters=[{"name": "n", "type": "integer"}]).apply().run(
        "p", parameters={"n": "5"}
    )

    for name, (_, error_class, line, words) in cases.items():
        attempt = attempt_at(name)
        assert (attempt.status, attempt.error_class, attempt.sql_line) == ("failed", error_class, line)
        assert words in attempt.message
        assert shop.rows(f"FROM gold.{name}") == []
    assert log_of("raises")[0][1].splitlines()[:3] == [
        "Traceback (most recent call last):",
        '  File "python/raises.py", line 6, in run',
        '  File "python/raises.py", line 5, in parse',
    ]
    assert ("info", "started") not in log_of("keyless")


def test_nothing_appends_nothing_and_rows_meet_the_same_checks_as_sql(shop):
    shop.pipeline("p", step(shop, "t", "pass")).apply()
    assert shop.run("p").status == "succeeded"
    assert lakehouse.list_tables(order_for(attempt_at("t")).lake) == []

    checks = [{"type": "range", "column": "n", "min": 0}]
    rows = "return [{'n': '1', 'tags': {'a': 1}, 'day': None}, {'n': '-1'}]"
    shop.table("gold.t", n="integer", tags="map<string,double>", day="date").table("gold.none", n="integer")
    steps = step(shop, "t", rows, checks=checks), step(shop, "none", "return []")
    run = shop.pipeline("p", *steps, onQualityFailure="publish_passing_quarantine_failing").apply().run("p")

    assert run.status == "succeeded"
    assert shop.rows("SELECT n, tags['a'], day FROM gold.t") == [(1, 1.0, None)]
    assert shop.rows("SELECT n FROM gold._quarantine_t") == [(-1,)]
    assert attempt_at("none").rows == 0


def test_the_script_runs_once_though_its_table_changes_and_its_order_comes_twice(shop):
    shop.table("gold.t", n="integer").pipeline("p", step(shop, "t", "print('ran')\nreturn {'n': 1}")).apply()
    shop.start("p")
    order = order_for(shop.claim())

    def change_the_table(markers):
        if len(lakehouse.describe(order.lake, "gold.t").columns) == 1:
            shop.table("gold.t", n="integer", note="string").apply()
        return Lease(held=True)

    first, log = execute(shop.runner, order, confirm_lease=change_the_table)
    second, later_log = execute(shop.runner, order)

    assert any("changed meanwhile" in line for line in log)
    assert (log + later_log).count("ran") == 1
    assert first.receipt.commit_id == second.receipt.commit_id
    assert shop.rows("FROM gold.t") == [(1, None)]


def test_a_long_output_and_a_long_log_stay_bounded_and_the_cpu_is_counted(shop):
    body = """
        import resource, time, pyarrow
        child = "import time\\nwhile time.process_time() < 0.3: pass"
        subprocess.run([sys.executable, "-c", child])
        print("x" * 200_000)
        for number in range(6000):
            print(number)
        for number in range(400):
            yield {"text": str(number % 10) * 1_000_000}
        print(time.process_time() + 0.3, pyarrow.default_memory_pool().max_memory())
    """
    shop.table("gold.t", other="integer").pipeline("p", step(shop, "t", body)).apply().run("p")

    *log, _ = (text for _, text in log_of("t"))
    cpu_seconds, peak_bytes = map(float, log[-1].split())
    assert attempt_at("t").error_class == "unknown_column"  # which spares writing it all again
    assert attempt_at("t").cpu_core_seconds >= cpu_seconds
    assert peak_bytes < 100_000_000
    assert log[0] == "x" * logs.LONGEST_LINE + " (cut)"
    assert len(log) == logs.MAX_LINES + 2 + logs.LAST_LINES
    assert (log[-logs.LAST_LINES - 1], log[-2]) == ("Lines left out: 952.", "5999")


def is_alive(process):
    try:
        return Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


@pytest.mark.skipif(not Path("/proc/self/stat").exists(), reason="needs Linux's /proc")
def test_a_step_has_a_bare_environment_and_ends_with_its_children_on_a_stop_or_the_runners_death(
    shop, monkeypatch
):
    for name in ("AWS_SECRET_ACCESS_KEY", "HEADRACE_DATABASE_URL", "PGPASSWORD"):
        monkeypatch.setenv(name, "not for steps")
    body = """
        import re, signal
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        yield {"n": 1}
        print(*os.environ)
        print("pids", os.getpid(), subprocess.Popen(["sleep", "600"], start_new_session=True).pid)
        re.match("(a+)+$", "a" * 99 + "b")  # keeps the interpreter's lock
    """
    shop.pipeline("p", step(shop, "t", body)).apply().start("p")
    order, runner = order_for(shop.claim()), Runner()

    def kill_the_runner(text):
        if text.startswith("pids"):
            os.kill(runner.pid, signal.SIGKILL)

    try:
        stopped, log = execute(runner, order, on_line=lambda text: text.startswith("pids"))
        assert stopped.status == "stopped"
        assert set(log[0].split()) <= {*INHERITED, "HOME", "TMPDIR", "TZ", "PYTHONUTF8", "PYTHONUSERBASE"}
        wait_for(lambda: not any(map(is_alive, log[1].split()[1:])))

        lost, log = execute(runner, order, on_line=kill_the_runner)
        assert lost.error_class == "runner_lost"
        wait_for(lambda: not any(map(is_alive, log[1].split()[1:])))
    finally:
        runner.close()
    assert lakehouse.list_tables(order.lake) == []
