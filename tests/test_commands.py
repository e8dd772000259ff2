"""The commands, as a person types them."""

import json
import signal
import socket
import sys
import urllib.request

import pytest
from django.core.management import call_command, get_commands

from console.cli import COMMANDS
from tests.projects import FAILING_SQL, SLOW_SQL, asset
from tests.repositories import Repository
from tests.servers import wait_for

slow = pytest.mark.slow


def test_help_lists_every_command():
    ours = {
        name
        for name, app in get_commands().items()
        if app.split(".")[0] in ("console", "pipelines", "runs", "holds")
    }
    assert set(COMMANDS) == ours


def test_the_migrations_match_the_models(db):
    call_command("makemigrations", "--check", "--dry-run", verbosity=0)


@pytest.mark.first_start
def test_validate_prints_each_finding_and_needs_no_home(installation, folder):
    folder.pipeline("broken", asset("gold.a", "SELECT getvariable('nope')"), asset("gold.b", "SELEC"))
    lines = installation.command("validate", folder.path, expect=1).stdout.splitlines()
    findings = json.loads(installation.command("validate", "--json", cwd=folder.path, expect=1).stdout)
    assert len(lines) == len(findings) == 2
    for line, finding in zip(lines, findings, strict=True):
        assert line.startswith(f"pipelines/broken/pipeline.yaml:{finding['line']}: {finding['rule']}: ")
    assert not installation.home.exists()


@pytest.mark.first_start
def test_init_writes_a_valid_project_and_never_over_another(installation):
    installation.command("init", "new project")
    assert "No errors in 4 pipelines" in installation.command("validate", "new project").stdout
    assert "already exists" in installation.command("init", "new project", expect=1).stderr


@slow
def test_a_missing_folder_or_a_port_in_use_gets_one_line(installation):
    (line,) = installation.command("up", "absent", expect=1).stderr.splitlines()
    assert "no folder" in line
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        (line,) = installation.command("up", "--port", port, expect=1).stderr.splitlines()
    assert f"Port {port} is in use" in line


@slow
@pytest.mark.first_start
def test_up_serves_the_sample_with_its_first_runs_and_stops_cleanly(installation):
    server = installation.up()
    installation.wait_for_the_samples_runs()
    with urllib.request.urlopen(server.address) as page:
        assert b"password" in page.read()
    assert server.address in installation.command("up", "--port", "0", expect=1).stderr
    assert server.stop() == 0
    assert "Traceback" not in server.output


@slow
def test_run_works_without_up_and_exits_zero_only_on_success(installation, folder):
    sql = "SELECT getvariable('price') AS price"
    folder.pipeline(
        "prices", asset("gold.prices", sql), parameters=[{"name": "price", "type": "decimal", "scale": 2}]
    )
    folder.pipeline("broken", asset("gold.broken", FAILING_SQL))
    inside = folder.path / "pipelines/prices"
    assert "1 row" in installation.command("run", "prices", "-p", "price=0.10", cwd=inside).stdout
    assert installation.query("SELECT price::DECIMAL(4,2) AS price FROM gold.prices", inside) == [
        {"price": "0.10"}
    ]
    installation.environment["PYTHONIOENCODING"] = "ascii"
    assert "é" in installation.command("query", "SELECT chr(233)", cwd=inside).stdout
    assert "out of chain oil" in installation.command("run", "broken", cwd=inside, expect=1).stdout
    assert "price" in installation.command("run", "prices", "-p", "price=cheap", cwd=inside, expect=1).stderr
    folder.pipeline("broken", asset("gold.broken", "SELEC"))
    assert (
        "pipelines/broken/pipeline.yaml:"
        in installation.command("run", "prices", cwd=inside, expect=1).stderr
    )
    assert len(installation.records("SELECT * FROM runs_run")) == 2


@slow
def test_up_applies_each_save_and_executes_a_run_started_elsewhere(installation, folder):
    server = installation.up(folder.pipeline("first", asset("gold.first")).path)
    folder.pipeline("second", asset("gold.second"))
    wait_for(lambda: len(installation.records("SELECT * FROM pipelines_pipeline")) == 2, seconds=25)
    installation.command("run", "second", cwd=folder.path)
    ((worker,),) = installation.records("SELECT worker FROM runs_attempt")
    assert worker.endswith(f":{server.process.pid}")


@slow
def test_independent_tasks_run_side_by_side_and_ctrl_c_cancels_them(installation, folder):
    folder.pipeline("slow", asset("gold.a", SLOW_SQL), asset("gold.b", SLOW_SQL))
    command = installation.start("run", "slow", cwd=folder.path)
    command.wait_for_output("Started")
    wait_for(lambda: installation.records("SELECT status FROM runs_attempt") == [("running",)] * 2)
    assert command.stop() == 1
    assert installation.records("SELECT status, cancel_class FROM runs_run") == [("cancelled", "user")]


@slow
def test_the_console_serves_while_a_lone_run_executes_and_takes_over_afterwards(installation, folder):
    folder.pipeline("slow", asset("gold.slow", SLOW_SQL)).pipeline("quick", asset("gold.quick"))
    lone = installation.start("run", "slow", cwd=folder.path)
    lone.wait_for_output("Started")
    wait_for(lambda: installation.records("SELECT status FROM runs_attempt") == [("running",)])
    server = installation.up(folder.path)
    with urllib.request.urlopen(server.address) as page:
        assert b"password" in page.read()
    lone.stop()
    wait_for(
        lambda: any(
            name.endswith(f":{server.process.pid}")
            for (name,) in installation.records("SELECT name FROM runs_process")
        )
    )
    installation.command("run", "quick", cwd=folder.path)


@slow
def test_a_held_run_with_nobody_to_resume_it_prints_the_hold_and_fails(installation, folder):
    place = (
        "from datetime import timedelta; from django.utils.timezone import now; "
        "from console.accounts.actors import CLI; from holds.actions import place_hold; "
        "place_hold(None, reason='audit under way', duration=timedelta(hours=1), actor=CLI, now=now())"
    )
    installation.command("project", "list")
    installation.command("shell", "--no-imports", "-c", place)
    done = installation.command("run", "p", cwd=folder.pipeline("p", asset("gold.p")).path, expect=1)
    assert "audit under way" in done.stdout
    assert installation.records("SELECT status FROM runs_run") == [("held",)]


@slow
def test_a_git_project_is_added_synced_and_run_by_name(installation, tmp_path):
    repository = Repository(tmp_path / "warehouse")
    repository.pipeline("numbers", asset("gold.numbers")).commit()
    installation.command("project", "add", repository.path, "--slug", "wh", "--environment", "live")
    repository.pipeline("numbers", asset("gold.numbers", "SELECT 2 AS n")).commit()
    installation.command("sync")
    repository.pipeline("numbers", asset("gold.numbers", "SELEC 3")).commit()
    assert "stays in use" in installation.command("sync", "--project", "wh", expect=1).stderr
    installation.command("run", "numbers", "--project", "wh", "--environment", "live")
    rows = installation.command("query", "FROM gold.numbers", "--project", "wh", "--format", "csv").stdout
    assert rows.split() == ["n", "2"]


@slow
@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_stopping_up_mid_run_and_starting_it_again_writes_each_row_once(installation, folder, how):
    count = 30
    chain = [
        asset(f"gold.t{n}", "FROM range(100)", "append", dependsOn=[f"gold.t{n - 1}"] if n else [])
        for n in range(count)
    ]
    server = installation.up(folder.pipeline("chain", *chain).path)
    command = installation.start("run", "chain", cwd=folder.path)
    command.wait_for_output("Started")
    command.stop(signal.SIGKILL)

    def succeeded():
        return len(installation.records("SELECT * FROM runs_task WHERE status = 'succeeded'"))

    for progress in (3, 12):
        wait_for(lambda progress=progress: succeeded() >= progress)
        server.stop(how)
        assert succeeded() < count
        server = installation.up(folder.path)
    wait_for(lambda: installation.records("SELECT status FROM runs_run") == [("succeeded",)])
    counts = " UNION ALL ".join(f"SELECT count(*) AS n FROM gold.t{n}" for n in range(count))
    assert installation.query(counts, folder.path) == [{"n": 100}] * count


@slow
def test_pyiceberg_alone_reads_what_a_run_wrote(installation, folder):
    folder.table("gold.finance.sales", n="integer").pipeline(
        "sales", asset("gold.finance.sales", "SELECT 7 AS n")
    )
    installation.command("run", "sales", cwd=folder.path)
    script = (
        "import sys; from pyiceberg.catalog.sql import SqlCatalog; "
        f"uri = 'sqlite:///{installation.home}/lake/shop/dev/catalog.sqlite3'; "
        "table = SqlCatalog('shop.dev', uri=uri).load_table('gold.finance.sales'); "
        "print(table.scan().to_arrow().to_pylist(), 'pipelines' in sys.modules)"
    )
    installation.program = sys.executable
    assert installation.command("-c", script).stdout == "[{'n': 7}] False\n"
