"""Real engines, following files."""

import json
import os
import signal
from datetime import timedelta
from io import StringIO

import pytest
from django.core.management import call_command
from django.utils import timezone

from console.accounts.actors import CLI
from console.errors import FailedPrecondition
from holds.actions import expire_holds, place_hold
from pipelines import actions as sources
from pipelines.plane.streams.journal import entry
from pipelines.spec.streams.definition import Definition
from runs.freshness import stale_tables
from runs.streams import actions, hosting, queries, tending
from runs.streams.models import Stream
from runs.triggers.models import PendingWrite
from tests.api.callers import Caller
from tests.projects import asset
from tests.runs.triggers.watchers import look
from tests.servers import wait_for

pytestmark = pytest.mark.slow

PER_MINUTE = "SELECT shop, count(*) AS n FROM orders GROUP BY shop, TUMBLE(ts, INTERVAL 1 MINUTE)"


class Orders:
    def __init__(self, shop, path):
        self.shop, self.path = shop, path
        path.touch()

    def arrive(self, *minutes, shop="north"):
        with self.path.open("a") as file:
            file.writelines(
                json.dumps({"shop": shop, "ts": f"2026-03-08T00:{each:02}:00Z"}) + "\n" for each in minutes
            )

    def create(self, sink=""):
        definition = Definition("orders", PER_MINUTE, f"file://{self.path}", sink)
        return actions.create_stream(self.shop.environment, definition, actor=CLI, now=timezone.now())

    def start(self, sink=""):
        actions.start_stream(self.create(sink), actor=CLI, now=timezone.now())
        return self.tended()

    def tended(self):
        tending.tend("orders")
        return Stream.objects.get()


@pytest.fixture
def orders(shop, tmp_path):
    yield Orders(shop, tmp_path / "orders.ndjson")
    if (process := hosting.process_of("orders")).exists():
        process.stop()


def hold(scope, **options):
    place_hold(
        scope, reason="Bad data", duration=timedelta(hours=1), actor=CLI, now=timezone.now(), **options
    )


def command(*arguments):
    call_command("stream", *arguments, stdout=(said := StringIO()), stderr=StringIO())
    return said.getvalue()


def test_a_hold_keeps_a_stream_from_starting_and_one_that_cancels_stops_it_until_it_ends(
    shop, orders, outsider
):
    shop.pipeline("other", asset("gold.other")).apply()
    hold(shop.get("other"), cancel_active=True)
    hold(outsider.user.grants.get().project, cancel_active=True)
    first = orders.start()
    hold(shop.project)
    assert (first.status, orders.tended().pid) == ("running", first.pid)

    hold(shop.environment, cancel_active=True)
    held = orders.tended()
    assert (held.status, held.error, held.progress.has_ended) == ("held", "", True)
    assert "Bad data" in held.wait["reason"]
    assert orders.tended().status == "held"

    expire_holds(timezone.now() + timedelta(hours=2))
    assert orders.tended().status == "running"


def test_the_console_only_asks_and_the_host_starts_restarts_and_stops(client, orders, engineer, viewer):
    address = orders.create().get_absolute_url()
    orders.arrive(0, 1, shop="<b>north</b>")
    client.force_login(engineer.user)
    assert "Starting" in client.post(f"{address}start/", follow=True).text
    assert not hosting.process_of("orders").is_running()

    wait_for(lambda: orders.tended().progress.rows_out == 1)
    assert "&lt;b&gt;north" in client.get(address).text
    client.force_login(viewer.user)
    assert "north" not in client.get(address).text

    os.kill(orders.tended().pid, signal.SIGKILL)
    wait_for(lambda: not hosting.process_of("orders").is_running())
    Stream.objects.update(retry_at=timezone.now() + timedelta(hours=1))
    assert orders.tended().status == "failed"
    Stream.objects.update(retry_at=timezone.now())
    assert orders.tended().status == "running"

    client.force_login(engineer.user)
    assert "Stopping" in client.post(f"{address}stop/", follow=True).text
    assert (orders.tended().status, tending.names_to_tend()) == ("stopped", [])


def test_what_a_stream_commits_is_fresh_and_starts_the_pipelines_that_watch_it(
    shop, orders, client, engineer
):
    consumers = {"format": "iceberg", "consumers": [{"name": "board", "freshness": "1h"}]}
    columns = [{"name": "shop", "type": "string"}, {"name": "n", "type": "int"}]
    shop.table("gold.report", n="int")
    shop.declare("tables/gold/minutes.yaml", "Table", "minutes", {"columns": columns, "routing": consumers})
    report = asset("gold.report", "SELECT sum(n) AS n FROM gold.minutes")
    shop.pipeline("report", report, automation={"condition": "eager"}).apply()
    for sink in ("table://gold.report", "table://gold.undeclared"):
        with pytest.raises(FailedPrecondition):
            orders.create(sink)

    orders.start("table://gold.minutes")
    for minute in (0, 1, 2, 3):
        orders.arrive(minute)
        wait_for(lambda minute=minute: orders.tended().progress.rows_out == minute)
    wait_for(lambda: len(shop.rows("FROM gold.minutes")) == 3)
    stream = wait_for(lambda: (found := orders.tended()).written_at and found)
    actions.stop_stream(stream, actor=CLI, now=timezone.now())
    stream = orders.tended()

    assert PendingWrite.objects.count() <= 2
    assert stale_tables(None, now=stream.written_at + timedelta(minutes=59, seconds=59.9)) == []
    assert look(minutes=4) == []
    client.force_login(engineer.user)
    for page in ("tables/gold.minutes/", "tables/gold.minutes/?tab=commits", "pipelines/report/triggers/"):
        assert client.get(f"/projects/shop/dev/{page}").status_code == 200
    [run] = look(minutes=6)
    shop.work(run)
    assert (shop.rows("FROM gold.report"), look(hours=1)) == ([(3,)], [])
    trigger = Caller.with_token(engineer).call("GetRun", runId=str(run.pk))["run"]["trigger"]
    assert trigger["upstream"] == {"stream": "orders", "asset": "gold.minutes"}


def test_the_page_shows_only_the_last_of_several_progress_lines():
    events = ("started", "progress", "progress", "row", "row", "progress")
    stream = Stream(log="\n".join(entry(event, rows_in=n) for n, event in enumerate(events)))
    shown = queries.log_of(stream)
    assert [line.event for line in shown] == ["started", "progress", "row", "row", "progress"]
    assert shown[1].text == "rows in 2"


def test_the_commands_need_no_worker(orders):
    orders.arrive(0, 0, 1)
    command("create", "orders", PER_MINUTE, "--from", f"file://{orders.path}", "--project", "shop")
    assert "is running" in command("start", "orders")
    for refused in ("start", "delete"):
        with pytest.raises(SystemExit):
            command(refused, "orders")
    wait_for(lambda: json.loads(command("list", "--json"))[0]["rows_out"] == 1)
    assert "has stopped" in command("stop", "orders")

    logged = [json.loads(line) for line in command("logs", "orders").splitlines()]
    assert [line["row"] for line in logged if "row" in line] == [{"shop": "north", "n": 2}]
    assert [json.loads(row)["n"] for row in command("replay", "orders").splitlines()] == [2, 1]
    with pytest.raises(SystemExit):
        command("replay", "orders", "--watermark-delay", "1m")
    command("delete", "orders")
    assert (list(hosting.root().iterdir()), Stream.objects.count()) == ([], 0)


def test_a_stream_may_write_a_table_from_a_folder_that_declares_nothing(orders, tmp_path, monkeypatch, capfd):
    (tmp_path / "trying").mkdir()
    monkeypatch.chdir(tmp_path / "trying")
    sources.follow_folder(tmp_path / "trying", actor=CLI)
    orders.arrive(0, 0, 1)
    command("replay", PER_MINUTE, "--from", f"file://{orders.path}", "--to", "table://gold.minutes")
    call_command("query", "SELECT sum(n) AS n FROM gold.minutes", format="csv")
    assert capfd.readouterr().out.split() == ["n", "3"]


def test_a_stream_is_started_neither_by_another_host_nor_without_its_checkpoint(orders, tmp_path):
    stream = orders.create()
    Stream.objects.update(host="elsewhere")
    assert "worker on elsewhere" in command("start", "orders")
    assert tending.names_to_tend() == []
    with pytest.raises(SystemExit):
        command("logs", "orders", "--malformed")
    assert Stream.objects.get().is_unreported(timezone.now() + timedelta(minutes=1))

    Stream.objects.update(host=stream.host)
    hosting.root().rename(tmp_path / "lost")
    assert "checkpoint" in orders.tended().error
