import json

import pytest
from django.core.management import call_command

from tests.projects import asset
from tests.runs.schedules.clock import declare, tick
from tests.servers import wait_for


@pytest.fixture
def command(shop, capsys, monkeypatch):
    monkeypatch.setattr("console.home.prepare", lambda: None)  # the test's database is ready

    def call(*arguments):
        call_command("schedule", *arguments, *([] if arguments[0] == "preview" else ["--project", "shop"]))
        return capsys.readouterr().out

    return call


def test_a_preview_is_in_the_zone_and_in_utc(command):
    printed = command("preview", "30 2 * * *", "--timezone", "America/Chicago", "--after", "2024-03-10")
    assert "Every day at 02:30" in printed
    assert "Sun 2024-03-10 03:00 CDT  Sun 2024-03-10 08:00 UTC" in printed


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["preview", "0 0 31 2 *"], "never fire"),
        (["preview", "@daily", "--after", "soon"], "--after"),
        (["ticks", "orders", "--limit", "0"], "--limit"),
        (["pause", "order"], "orders"),
    ],
)
def test_bad_input_is_refused_with_the_remedy(shop, command, capsys, arguments, message):
    declare(shop)
    with pytest.raises(SystemExit, match="1"):
        command(*arguments)
    assert message in capsys.readouterr().err


def test_a_schedule_is_shown_paused_and_resumed(shop, command):
    declare(shop)
    assert "Every hour" in command("show", "orders")
    assert "Paused by system:cli" in command("pause", "orders")
    assert json.loads(command("resume", "orders", "--json"))["state"] == "active"


def test_ticks_are_listed_with_their_reasons(shop, command):
    declare(shop)
    tick("01:00", "02:00")
    assert "Run #1 was still admitted" in command("ticks", "orders")
    (newest,) = json.loads(command("ticks", "orders", "--limit", "1", "--json"))
    assert newest["outcome"] == "skipped"


@pytest.mark.slow
def test_a_served_project_runs_by_itself(installation, folder):
    folder.pipeline("orders", asset("gold.orders"), schedule={"cron": "* * * * *"})
    installation.up(folder.path)
    wait_for(lambda: installation.records("SELECT 1 FROM runs_run WHERE status = 'succeeded'"), seconds=180)
    ticks = json.loads(installation.command("schedule", "ticks", "orders", "--json", cwd=folder.path).stdout)
    assert ticks[-1]["outcome"] == "started"
    assert installation.query("SELECT n FROM gold.orders", folder.path) == [{"n": 1}]
