import json
from contextlib import nullcontext
from datetime import UTC, datetime

import pytest
from django.core.management import call_command
from django.utils import timezone

from console.errors import Refusal
from runs.management.chains import chain_to
from runs.management.executing import ChainExecution
from runs.models import Run
from runs.triggers.automation import start_eager_runs
from tests.projects import FAILING_SQL, SLOW_SQL, asset

NOW = datetime(2026, 3, 10, 12, tzinfo=UTC)
EAGER = {"condition": "eager", "debounce": "0s"}
SIZE = {"name": "size", "type": "integer"}


def timed(granularity, start="2026-01-01", **more):
    return {"kind": "time", "granularity": granularity, "start": start, "column": "day", **more}


def step(name, *reads):
    return asset(
        f"s.{name}", f"SELECT 1 AS n FROM {', '.join(f's.{each}' for each in reads) or 'range(1)'}", "append"
    )


def chain(shop, name, parameters=None, assets=(), key=""):
    return chain_to(shop.get(name), parameters=parameters or {}, assets=assets, partition_key=key, now=NOW)


def test_a_chain_is_ordered_and_given_its_values_or_refused_whole(shop):
    shop.pipeline("raw", step("raw"), parameters=[SIZE | {"required": True}])
    shop.pipeline("left", step("left", "raw")).pipeline("right", step("right", "raw")).pipeline(
        "aside", step("aside")
    )
    shop.pipeline("top", step("one", "left"), step("two", "one"), step("three", "right"), parameters=[SIZE])
    shop.pipeline("hen", step("hen", "egg")).pipeline("egg", step("egg", "hen")).pipeline(
        "cook", step("cook", "egg")
    )
    shop.apply()

    links = chain(shop, "top", {"top.size": "2", "size": "1"}).links
    assert [(str(link), link.parameters) for link in links] == [
        ("raw", {"size": "1"}),
        ("left", {}),
        ("right", {}),
        ("top", {"size": "2"}),
    ]
    links = chain(shop, "top", {"size": "1"}, ["s.two"]).links
    assert [(str(link), link.assets) for link in links] == [("raw", ()), ("left", ()), ("top", ["s.two"])]
    for arguments, message in [
        (("top",), "raw cannot start, so nothing was run. Parameter size"),
        (("top", {"size": "1", "top.size": "secret"}), "top cannot start"),
        (("top", {"sise": "1"}), "has a parameter 'sise'. Did you mean"),
        (("top", {"size": "1", "left.size": "1"}), "has a parameter 'left.size'"),
        (("top", {"size": "1"}, ["s.raw"]), "no asset 's.raw'"),
        (("top", {"size": "1"}, (), "2026-03-01"), "top has no partitions"),
        (("cook",), "reads s.hen, which hen writes"),
    ]:
        with pytest.raises(Refusal, match=message) as refusal:
            chain(shop, *arguments)
        assert "secret" not in refusal.value.message
    assert not Run.objects.exists()


def test_upstream_partitions_are_those_that_overlap_the_readers(shop):
    shop.pipeline("days", step("days"), partitions=timed("daily")).pipeline("plain", step("plain", "days"))
    shop.pipeline("weeks", step("weeks", "plain"), partitions=timed("weekly", "2026-01-05"))
    shop.pipeline("hours", step("hours"), partitions=timed("hourly"))
    shop.pipeline("months", step("months", "hours"), partitions=timed("monthly"))
    shop.pipeline("lands", step("lands"), partitions={"kind": "static", "values": ["no", "se"]})
    shop.pipeline("shops", step("shops", "lands"), partitions={"kind": "static", "values": ["no", "se"]})
    shop.pipeline("report", step("report", "months", "lands"), partitions=timed("daily"))
    shop.pipeline("ledger", step("ledger"), partitions=timed("daily", dependsOnPast=True))
    shop.pipeline("audit", step("audit", "ledger"), partitions=timed("daily")).apply()

    def runs(name, key=""):
        return [str(link) for link in chain(shop, name, key=key).links]

    assert runs("weeks") == [
        *(f"days (2026-03-0{day})" for day in range(2, 9)),
        "plain",
        "weeks (2026-03-02)",
    ]
    assert runs("plain") == ["days (2026-03-09)", "plain"]
    assert runs("shops", "se") == ["lands (se)", "shops (se)"]
    assert runs("report") == ["lands (no)", "lands (se)", "report (2026-03-09)"]
    assert "months has no complete partition" in chain(shop, "report").remarks[0]
    assert runs("audit", "2026-01-01") == ["ledger (2026-01-01)", "audit (2026-01-01)"]
    with pytest.raises(Refusal, match="672 partitions of hours"):
        runs("months")
    with pytest.raises(Refusal, match="would wait for partition 2026-03-08"):
        runs("audit")


@pytest.fixture
def run_beside_up(shop, monkeypatch, capsys):
    """The test is the worker, and a scheduler that always gets in ahead of the command."""

    def work(execution, run):
        shop.work()
        start_eager_runs(timezone.now())

    def run(*arguments, fails=False):
        with pytest.raises(SystemExit, match="1") if fails else nullcontext():
            call_command("run", *arguments, "--recursive", "--json", "--project", "shop")
        printed = capsys.readouterr()
        return json.loads(printed.out), printed.err

    monkeypatch.setattr(ChainExecution, "see_to", work)
    monkeypatch.setattr("runs.management.commands.run.interrupt_on_signals", lambda: None)
    monkeypatch.setattr("console.home.prepare", lambda: None)
    return run


def test_work_that_automation_has_started_is_followed_or_else_reported(shop, run_beside_up):
    shop.pipeline("raw", asset("s.raw")).pipeline(
        "log", step("log", "raw"), automation=EAGER, parameters=[SIZE]
    )
    runs, said = run_beside_up("log")
    assert [run["id"] for run in runs] == [str(run.pk) for run in Run.objects.order_by("created_at")]
    assert "Automation has started log #1" in said
    assert "also" not in said
    assert shop.rows("SELECT count(*) FROM s.log") == [(1,)]

    runs, said = run_beside_up("log", "-p", "size=1")
    assert (
        "Automation also started log #2 (succeeded), with its default values. Each run appends to s.log."
        in said
    )
    assert Run.objects.get(pk=runs[1]["id"]).number == 3


def test_a_failure_stops_the_chain_and_says_what_automation_will_still_do(shop, run_beside_up):
    shop.pipeline("raw", asset("s.raw"), asset("s.bad", FAILING_SQL))
    shop.pipeline("log", step("log", "raw"), automation={"condition": "eager"})
    runs, said = run_beside_up("log", fails=True)
    assert (len(runs), Run.objects.get().status) == (1, "failed")
    assert "Not started: log." in said
    assert "Automation will start log" in said


@pytest.mark.slow
def test_without_up_one_process_runs_the_chain_and_ctrl_c_cancels_it(installation, folder):
    folder.pipeline("first", asset("s.first")).pipeline("second", step("second", "first"), automation=EAGER)
    folder.pipeline("slow", asset("s.slow", f"{SLOW_SQL}, s.second")).pipeline("last", step("last", "slow"))
    command = installation.start("run", "last", "--recursive", cwd=folder.path)
    command.wait_for_output("Started slow #1")
    assert command.stop() == 1
    assert "Not started: last." in command.output
    statuses = installation.records("SELECT status FROM runs_run ORDER BY created_at")
    assert statuses == [("succeeded",), ("succeeded",), ("cancelled",)]
    assert installation.records("SELECT * FROM triggers_pendingwrite") == []
