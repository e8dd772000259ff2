"""`run --json`, `runs` and `hold`."""

import json
import subprocess
import sys

import pytest
from django.core.management import call_command

from console.commands import HeadraceCommand
from holds.models import Hold
from tests.projects import FAILING_SQL, asset


@pytest.fixture
def headrace(orders, capsys, monkeypatch):
    """Runs a command in this process, in the shop's folder. Returns its output, or its complaint."""
    monkeypatch.setattr(HeadraceCommand, "needs_home", False)
    monkeypatch.chdir(orders.path)

    def command(*arguments, refused=False):
        if refused:
            with pytest.raises(SystemExit, match="1"):
                call_command(*arguments)
            return capsys.readouterr().err
        call_command(*arguments)
        printed = capsys.readouterr().out
        return json.loads(printed) if "--json" in arguments else printed

    return command


def test_runs_are_listed_newest_first_and_filtered(headrace, orders, api):
    orders.run("orders")
    orders.pipeline("stock", asset("gold.stock")).apply().start("stock")
    rows = [line.split()[:3] for line in headrace("runs", "list").splitlines()[2:-1]]
    assert rows == [["stock", "#1", "admitted"], ["orders", "#1", "succeeded"]]
    newest, oldest = api.call("ListRuns")["runs"]
    assert headrace("runs", "list", "--limit", "1", "--json") == [newest]
    assert headrace("runs", "list", "orders", "--json") == [oldest]
    assert headrace("runs", "list", "--status", "succeeded", "--project", "shop", "--json") == [oldest]
    assert "from 1 to" in headrace("runs", "list", "--limit", "-1", refused=True)


def test_a_run_is_named_by_its_id_its_number_or_its_pipeline(headrace, orders, api):
    first, second = (api.call("GetRun", runId=str(orders.run("orders").pk))["run"] for _ in range(2))
    for name, run in ((first["id"], first), ("orders#1", first), ("orders #1", first), ("orders", second)):
        assert headrace("runs", "show", name, "--json") == run
    for name in ("orders#3", "orders#x", "orders#" + "9" * 30):
        assert "There is no run" in headrace("runs", "show", name, refused=True)


def test_a_run_is_shown_with_every_task_and_its_log_is_safe_to_print(headrace, orders):
    sql = "SELECT error('out of ' || chr(27) || 'oil') AS n"
    orders.pipeline("doomed", asset("gold.a", sql), asset("gold.b", "SELECT * FROM gold.a")).apply().run(
        "doomed"
    )
    shown, log = headrace("runs", "show", "doomed"), headrace("runs", "logs", "doomed")
    assert "upstream failed  gold.b" in shown
    assert "[gold.a, attempt 1]" in log
    assert all("out of \\x1boil" in printed for printed in (shown, log))
    assert headrace("runs", "logs", "doomed", "--task", "gold.b") == ""
    assert "no task" in headrace("runs", "logs", "doomed", "--task", "gold.c", refused=True)


def test_a_waiting_run_is_shown_with_its_reason_and_can_be_cancelled(headrace, orders):
    orders.start("orders")
    orders.start("orders", parameters={"size": "7"})
    shown = headrace("runs", "show", "orders")
    assert all(text in shown for text in ("size = 7", "region = NULL", "Waiting for run #1", "pending"))
    assert headrace("runs", "cancel", "orders") == "orders #2 is cancelled.\n"
    assert "left as it is" in headrace("runs", "cancel", "orders")


@pytest.mark.parametrize(
    ("options", "scope"),
    [
        ([], "environment"),
        (["--pipeline", "orders"], "pipeline"),
        (["--project", "shop"], "project"),
        (["--project", "shop", "--environment", "dev"], "environment"),
        (["--organisation"], "org"),
    ],
)
def test_a_hold_covers_what_the_options_name(headrace, orders, options, scope):
    hold = headrace("hold", "place", "--reason", "bad feed", *options, "--json")["hold"]
    assert (hold["scope"], hold["placedBy"]) == (scope, "system:cli")
    assert orders.start("orders").status == "held"
    assert headrace("hold", "list", "--environment", "dev", "--json") == [hold]


def test_a_hold_can_cancel_runs_and_is_listed_until_it_ends(headrace, orders):
    orders.start("orders")
    said = headrace("hold", "place", "--reason", "bad feed", "--for", "90m", "--cancel-active")
    assert said.startswith("Holding shop/dev until")
    assert "Runs cancelled: 1." in said
    hold = Hold.objects.get()
    assert (hold.expires_at - hold.placed_at).total_seconds() == 5400
    assert "bad feed" in headrace("hold", "list")
    Hold.objects.update(expires_at=hold.placed_at)
    assert "bad feed" not in headrace("hold", "list")
    assert "expired" in headrace("hold", "list", "--all")


@pytest.mark.parametrize(
    "options",
    [["--for", "soon"], ["--for", "73h"], ["--pipeline", ""], ["--organisation", "--project", "shop"]],
)
def test_a_hold_that_makes_no_sense_is_refused(headrace, options):
    assert headrace("hold", "place", "--reason", "bad feed", *options, refused=True).startswith("headrace: ")
    assert not Hold.objects.exists()


@pytest.mark.slow
def test_run_json_prints_the_run_alone_however_it_went(installation, folder):
    folder.pipeline("good", asset("gold.a")).pipeline("bad", asset("gold.b", FAILING_SQL))

    def run(pipeline, expect):
        done = installation.command("run", pipeline, "--json", cwd=folder.path, expect=expect)
        assert f"Started {pipeline} #" in done.stderr
        return json.loads(done.stdout)

    assert run("good", 0)["tasks"][0]["attempts"][0]["rowsOut"] == "1"
    assert run("bad", 1)["status"] == "RUN_STATUS_FAILED"
    installation.command("hold", "place", "--reason", "bad feed", cwd=folder.path)
    assert run("good", 1)["hold"]["reason"] == "bad feed"


@pytest.mark.slow
def test_run_without_json_loads_no_protobuf(installation, folder):
    folder.pipeline("good", asset("gold.a"))
    script = "import sys, console.cli; console.cli.main(); print('protobuf' in sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", script, "run", "good"],
        cwd=folder.path,
        env=installation.environment,
        capture_output=True,
        text=True,
        check=True,
    )
    assert done.stdout.splitlines()[-1] == "False"
