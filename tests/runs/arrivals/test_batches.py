import os
import shutil
import sys
from datetime import timedelta

import pytest

from console.accounts.actors import CLI
from holds.actions import place_hold
from pipelines.models import Pipeline
from runs import planning, sweeps
from runs.arrivals import standings, starting, watching
from runs.arrivals.models import Batch
from runs.arrivals.queries import arrivals_of
from runs.arrivals.retention import forget_old_batches
from runs.models import Run
from runs.repairs import repair_run
from tests.projects import FAILING_SQL, asset
from tests.runs.arrivals.landing import VOLUME, declare_rule
from tests.runs.test_races import elsewhere, race  # noqa: F401

KEY = {"parameters": {"file": {"from": "/objects/0/key"}}}


def values_of(run):
    return {parameter["name"]: parameter["value"] for parameter in run.parameters}


def test_files_start_one_run_once_quiet_and_no_other_until_one_changes(landing):
    landing.drop("orders-1.csv", "notes.txt").declare(quiet="30s")  # it was there before the rule
    assert landing.batches(2, 2, 20) == []
    assert landing.drop("eu/orders-2.csv").batches(2, 2, 25) == []
    assert landing.standing == "The open batch has 2 files."
    assert landing.batches(5) == [("quiet", "orders-1.csv", "eu/orders-2.csv")]
    assert landing.batches(2, 2, 3600) == []
    assert landing.drop("orders-1.csv", content="more").batches(2, 30) == [("quiet", "orders-1.csv")]


def test_a_batch_closes_when_full_or_when_files_keep_coming(landing):
    landing.declare(quiet="30s", maxFiles=3, maxWait="40s").drop(
        "orders-1", "orders-2", "orders-3", "orders-4"
    )
    assert landing.batches() == [("full", "orders-1", "orders-2", "orders-3")]
    assert landing.drop("orders-5").batches(25, 2) == []
    assert landing.batches(12) == [("max_wait", "orders-4", "orders-5")]


def test_a_changed_rule_closes_its_batch_without_what_no_longer_matches(landing):
    assert landing.declare(quiet="5m").drop("orders.csv", "orders.txt").batches() == []
    rule_id = landing.rule.pk
    landing.shop.pipeline("other", asset("gold.other"))
    assert landing.apply().batches() == []
    landing.declare(quiet="5m", rule={"pattern": r".*\.csv"}).drop("later.csv")
    assert (landing.batches(), landing.rule.pk) == ([("rule_changed", "orders.csv")], rule_id)


def test_a_file_that_is_being_written_is_not_taken(landing):
    landing.declare().drop("orders.csv.part", ".orders.csv")
    for size in range(1, 4):
        assert landing.drop("orders.csv", content="x" * size).batches(2) == []
    if sys.platform == "linux":
        with (landing.folder / "incoming/orders.csv").open("a"):
            assert landing.batches() == []
            assert landing.standing == "1 file may still be being written."
    assert landing.batches() == [("quiet", "orders.csv")]


def test_a_name_that_is_not_text_starts_its_run(landing):
    assert landing.declare().drop(os.fsdecode(b"orders-\xe9")).batches(2, 2, 2) == [("quiet", "orders-?")]


def test_every_pointer_fills_its_parameter(landing):
    pointers = {
        "batch": ("/batch/id", "string"),
        "files": ("/batch/files", "integer"),
        "bytes": ("/batch/bytes", "integer"),
        "first": ("/batch/firstArrival", "timestamp"),
        "last": ("/batch/lastArrival", "timestamp"),
        "why": ("/batch/closeReason", "string"),
        "rule": ("/rule/name", "string"),
        "size": ("/objects/0/size", "decimal"),
        "file": ("/objects/0/key", "string"),
        "uri": ("/objects/0/uri", "string"),
    }
    declared = [{"name": name, "type": kind} for name, (_, kind) in pointers.items()]
    mapped = {name: {"from": pointer} for name, (pointer, _) in pointers.items()} | {"till": {"value": "7"}}
    landing.declare([*declared, {"name": "till", "type": "integer"}], {"parameters": mapped}, maxFiles=1)
    (run,) = landing.drop("eu/orders.csv", content="abc").look()
    values, batch = values_of(run), Batch.objects.get()
    assert values.pop("first")[:19] == values.pop("last")[:19] == batch.first_arrival.isoformat()[:19]
    assert values == {
        "batch": str(batch),
        "files": "1",
        "bytes": "3",
        "why": "full",
        "rule": "orders",
        "till": "7",
        "size": "3",
        "file": "eu/orders.csv",
        "uri": f"volume://{VOLUME}/incoming/eu/orders.csv",
    }
    assert (run.trigger_kind, run.principal) == ("storage_event", f"system:storagerule:{landing.rule.pk}")
    assert arrivals_of(run).is_exclusive


@pytest.mark.parametrize(
    ("pipeline", "rule"),
    [
        ({"parameters": [{"name": "n", "type": "integer"}]}, "pointer-invalid"),
        (
            {
                "parameters": [{"name": "n", "type": "string"}],
                "partitions": {"kind": "static", "values": ["eu"]},
            },
            "partition-key-unsupplied",
        ),
    ],
)
def test_a_rule_that_could_never_start_a_run_is_refused(landing, pipeline, rule):
    landing.shop.pipeline("orders", asset("bronze.pos.orders", materialization="append"), **pipeline)
    findings = declare_rule(landing.shop, parameters={"n": {"from": "/batch/id"}}).sync().findings
    assert [(finding.file, finding.rule) for finding in findings] == [("storagerules/orders.yaml", rule)]


def test_a_refused_value_keeps_only_its_own_batch_waiting(landing):
    narrow = [{"name": "file", "type": "string", "pattern": "orders-[0-9]"}]
    landing.declare(narrow, KEY, maxFiles=1).drop("orders-secret", "orders-gone", "orders-1")
    assert landing.batches() == [("full", "orders-1")]
    (landing.folder / "incoming/orders-gone").unlink()
    assert landing.batches() == []
    assert landing.standing.startswith("1 batch waits. A start was refused")
    assert "Must match the pattern" in landing.standing
    assert "secret" not in landing.standing
    assert landing.declare([{"name": "file", "type": "string"}], KEY, maxFiles=1).batches(2) == [
        ("full", "orders-secret")
    ]


def test_batches_wait_in_order_for_a_pipeline_that_is_not_ready(landing):
    landing.declare()
    Pipeline.objects.update(readiness="blocked", readiness_reason="Its table is damaged.")
    assert landing.drop("orders-1").batches() == landing.drop("orders-2").batches() == []
    assert landing.standing.endswith("Its table is damaged.")
    Pipeline.objects.update(readiness="ready")
    assert landing.batches(2) == [("quiet", "orders-1"), ("quiet", "orders-2")]


@pytest.mark.parametrize("leaves_mount_point", [False, True])
def test_a_volume_that_is_away_says_so_and_nothing_is_lost_or_repeated(landing, leaves_mount_point):
    landing.declare().drop("orders-1").look()
    landing.drop("orders-2").look(2)
    away = landing.folder.rename(landing.folder.with_name("away"))
    if leaves_mount_point:
        landing.folder.mkdir()
    assert landing.batches() == []
    assert f"The scheduler has no folder {landing.folder}" in landing.standing
    assert list(landing.folder.parent.glob("landing/*")) == []
    away.rename(landing.folder)
    assert (landing.batches(), landing.standing) == ([("quiet", "orders-2")], "Waiting for a file.")


def test_a_fault_in_one_rule_stops_no_other_and_half_a_start_is_undone(landing, monkeypatch):
    declare_rule(landing.shop, "other", batch={"quiet": "0s"})
    landing.declare().drop("orders-1")
    admit = planning.admission.admit

    def crash_for_one(pipelines, *, new, now):
        if new[0].principal == landing.rule.principal:
            raise RuntimeError("power cut")
        admit(pipelines, new=new, now=now)

    with monkeypatch.context() as patch:
        patch.setattr(planning.admission, "admit", crash_for_one)
        assert len(landing.look()) == 1
    assert [run.principal for run in landing.look()] == [landing.rule.principal]


def test_a_stalled_schedulers_listing_is_dropped(landing, monkeypatch):
    landing.declare()
    listing = watching._listing

    def stall(volume):
        empty = listing(volume)
        monkeypatch.undo()
        landing.drop("orders-1").look()
        return empty

    monkeypatch.setattr(watching, "_listing", stall)
    assert landing.batches(2, 10, 2, 2) == [("quiet", "orders-1")]


def test_a_hold_holds_the_runs_and_those_that_outwait_it_are_started_again(landing, monkeypatch):
    for module in (starting, standings):
        monkeypatch.setattr(module, "MAX_UNFINISHED_RUNS", 1)
    landing.shop.pipeline("orders", asset("bronze.pos.orders"), queueTimeout="10m")
    landing.declare(maxFiles=1).drop("orders-1", "orders-2")
    place_hold(
        landing.shop.project, reason="Bad data", duration=timedelta(hours=1), actor=CLI, now=landing.now
    )
    (held,) = landing.look()
    assert held.status == "held"
    assert landing.standing.startswith("1 batch waits for run #1")
    landing.look(700)
    sweeps.enforce_deadlines(landing.now)
    assert landing.batches() == [("full", "orders-2")]
    monkeypatch.undo()
    assert landing.batches() == [("full", "orders-1")]


def test_a_batch_outlives_its_rule_and_serves_repairs_until_it_is_old(landing):
    landing.shop.pipeline("orders", asset("bronze.pos.orders", FAILING_SQL))
    (run,) = landing.declare().drop("orders-1").look()
    shutil.rmtree(landing.shop.path / "storagerules")
    landing.apply().shop.work(run)
    repair, _ = repair_run(run, actor=CLI, now=landing.now)
    forget_old_batches(landing.now + timedelta(days=31))
    assert arrivals_of(repair).paths == ("orders-1",)
    assert arrivals_of(landing.shop.start("orders")) is None
    landing.shop.work()
    forget_old_batches(landing.now + timedelta(days=31))
    assert not Batch.objects.exists()


def test_forgetting_a_batch_does_not_make_its_files_new(landing):
    landing.shop.work(*landing.declare().drop("orders-1").look())
    forget_old_batches(landing.now + timedelta(days=31))
    assert (landing.batches(), Batch.objects.count()) == ([], 0)


def test_with_no_rule_the_duty_is_one_query_and_never_due(landing, django_assert_num_queries):
    landing.apply()
    with django_assert_num_queries(1):
        assert watching.watch_volumes.due_at() is None


@pytest.mark.postgresql
@pytest.mark.parametrize("step", [(watching, "close_batches"), (starting, "_trigger")])
def test_two_schedulers_start_one_run_for_a_batch(landing, monkeypatch, step, elsewhere):  # noqa: F811
    landing.declare().drop("orders-1").look(2)
    moment = landing.now + timedelta(seconds=2)

    def look():
        watching.watch_volumes(moment)

    def look_later():
        watching.watch_volumes(moment + timedelta(seconds=2))

    race(elsewhere, monkeypatch, *step, look, look_later)
    assert (Batch.objects.count(), Run.objects.count()) == (1, 1)
