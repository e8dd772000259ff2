import shutil
from datetime import timedelta

import pytest
from django.utils import timezone

from console.accounts.actors import CLI
from console.errors import FailedPrecondition, InvalidArgument
from holds import actions as holds
from pipelines.models import Pipeline
from pipelines.tables.actions import reset_table
from pipelines.tables.models import Table
from runs import sweeps
from runs.backfills import feeding
from runs.backfills.feeding import feed_backfills
from runs.backfills.standings import standings_of
from runs.models import Process, Run
from runs.repairs import repair_run
from runs.schedules.ticking import fire_due_ticks
from tests.projects import asset
from tests.runs.backfills.daily import DAILY, cancel, declare_daily, resume, runs, standing, start

IN_ORDER = {"dependsOnPast": True}


def sweep():
    feed_backfills(timezone.now())


def hold(shop):
    return holds.place_hold(
        shop.project, reason="bad feed", duration=timedelta(hours=72), actor=CLI, now=timezone.now()
    ).hold


def repair(shop, key):
    """Mends the pipeline's SQL, and repairs that partition's run on the new revision."""
    declare_daily(
        shop, partitions=IN_ORDER if shop.get("daily").plan.partitions.depends_on_past else {}
    ).apply()
    failed = Run.objects.get(partition_key=key)
    return repair_run(failed, version="current", actor=CLI, now=timezone.now())[0]


def test_runs_are_created_as_slots_free_up(shop, engineer):
    backfill = start(shop, last="2024-01-05", max_concurrent=2, parameters={"label": "again"}, actor=engineer)
    sweep()
    assert runs("partition_key", "status") == [("2024-01-01", "admitted"), ("2024-01-02", "admitted")]
    shop.execute(shop.claim())
    assert standing(backfill) == ("running", {"succeeded": 1, "running": 2, "pending": 2})
    shop.work()
    assert standing(backfill) == ("succeeded", {"succeeded": 5})
    assert set(runs("trigger_kind", "started_by", "backfill_id")) == {
        ("backfill", "an-engineer", backfill.pk)
    }
    assert shop.rows("SELECT count(DISTINCT day), count(*), min(label) FROM gold.days") == [(5, 5, "again")]


def test_the_sweep_goes_on_when_the_signal_is_lost(shop, monkeypatch):
    backfill = start(shop)
    with monkeypatch.context() as crashed:
        crashed.setattr(feeding, "feed_backfill", lambda *arguments, **options: None)
        shop.work()
    assert runs("status") == ["succeeded"]
    sweep()
    shop.work()
    assert standing(backfill) == ("succeeded", {"succeeded": 3})


def test_a_failure_does_not_stop_the_others_and_resume_runs_only_it(shop):
    backfill = start(declare_daily(shop, fails_on="2024-01-02").apply())
    shop.work()
    assert standing(backfill) == ("failed", {"succeeded": 2, "failed": 1})
    declare_daily(shop).apply()
    resume(backfill)
    shop.work()
    assert standing(backfill) == ("succeeded", {"succeeded": 3})
    assert runs("partition_key")[3:] == ["2024-01-02"]
    with pytest.raises(FailedPrecondition, match="No partition"):
        resume(backfill)


def test_no_run_is_created_after_100_partitions_are_cancelled_with_2_running(shop):
    backfill = start(shop, last="2024-04-09", max_concurrent=2)
    running = [shop.claim(), shop.claim()]
    assert standing(cancel(backfill)) == ("cancelled", {"running": 2, "cancelled": 98})
    for attempt in running:
        shop.execute(attempt)
    sweep()
    assert runs("status") == ["succeeded", "succeeded"]
    assert standing(backfill) == ("cancelled", {"succeeded": 2, "cancelled": 98})


def test_cancelling_can_stop_the_runs_in_flight_too_even_as_an_afterthought(shop):
    backfill = start(shop, max_concurrent=2)
    running = [shop.claim(), shop.claim()]
    cancel(cancel(backfill), cancel_running=True)
    assert runs("status") == ["cancelling"] * 2
    for attempt in running:
        shop.execute(attempt)
    assert standing(backfill) == ("cancelled", {"cancelled": 3})
    assert runs("status", "cancel_class") == [("cancelled", "backfill_cancelled")] * 2


def test_cancelling_always_cancels_the_runs_that_wait(shop):
    hold(shop)
    cancel(start(shop))
    assert runs("status", "cancel_class") == [("cancelled", "backfill_cancelled")]


def test_a_repeated_cancel_or_resume_does_not_undo_what_came_after_it(shop):
    backfill = cancel(start(shop), idempotency_key="stop")
    resume(backfill, idempotency_key="go")
    assert cancel(backfill, idempotency_key="stop").status == "running"
    cancel(backfill)
    assert resume(backfill, idempotency_key="go").status == "cancelled"


def test_repairing_a_cancelled_backfills_failure_leaves_the_unstarted_partitions_cancelled(shop):
    backfill = start(declare_daily(shop, fails_on="2024-01-01").apply())
    attempt = shop.claim()
    cancel(backfill)
    shop.execute(attempt)
    assert standing(backfill) == ("cancelled", {"failed": 1, "cancelled": 2})
    repair(shop, "2024-01-01")
    shop.work()
    sweep()
    assert standing(backfill) == ("cancelled", {"succeeded": 1, "cancelled": 2})
    assert runs("partition_key", "status") == [("2024-01-01", "failed"), ("2024-01-01", "succeeded")]


def test_repairing_the_last_failure_makes_the_backfill_a_success(shop):
    backfill = start(declare_daily(shop, fails_on="2024-01-02").apply())
    shop.work()
    repair(shop, "2024-01-02")
    with pytest.raises(FailedPrecondition, match="No partition"):
        resume(backfill)
    shop.work()
    assert standing(backfill) == ("succeeded", {"succeeded": 3})


def test_a_backfill_never_starves_a_scheduled_run(shop):
    declare_daily(shop, schedule={"cron": "0 * * * *", "overlap": "skip"}).apply()
    fire_due_ticks(timezone.now())
    backfill = start(shop, last="2024-04-09", max_concurrent=2)
    fire_due_ticks(timezone.now() + timedelta(hours=1))
    scheduled = Run.objects.get(trigger_kind="schedule")
    assert scheduled.status == "admitted"
    # With a single slot, it waits only for the runs that the backfill had already created.
    for _ in range(3):
        shop.execute(shop.claim())
    scheduled.refresh_from_db()
    assert scheduled.status == "succeeded"
    assert standing(backfill) == ("running", {"succeeded": 2, "running": 2, "pending": 96})


def test_a_hold_that_outlasts_the_queue_timeout_costs_no_partition_and_no_further_run(shop):
    placed = hold(shop)
    backfill = start(shop, max_concurrent=2)
    assert runs("status") == ["held", "held"]
    for hours in (25, 50):
        sweeps.enforce_deadlines(timezone.now() + timedelta(hours=hours))
        sweep()
    assert runs("cancel_class") == ["queue_timeout"] * 2
    assert standing(backfill) == ("running", {"pending": 3})
    assert "bad feed" in backfill.reason
    placed.delete()
    sweep()
    shop.work()
    assert standing(backfill) == ("succeeded", {"succeeded": 3})


def test_with_no_worker_a_backfill_waits_once_its_run_has_timed_out(shop):
    backfill = start(shop)
    sweeps.enforce_deadlines(timezone.now() + timedelta(hours=25))
    sweep()
    assert standing(backfill) == ("running", {"pending": 3})
    assert backfill.reason == "Waiting for a worker to start."


def test_with_depends_on_past_it_goes_in_order_and_a_failure_ends_it_with_the_reason(shop):
    declare_daily(shop, fails_on="2024-01-02", partitions=IN_ORDER).apply()
    backfill = start(shop, last="2024-01-04", max_concurrent=4)
    assert runs("partition_key") == ["2024-01-01"]
    shop.work()
    assert standing(backfill) == ("failed", {"succeeded": 1, "failed": 1, "cancelled": 2})
    assert "2024-01-02 did not succeed" in backfill.reason
    repair(shop, "2024-01-02")
    shop.work()
    assert standing(backfill) == ("failed", {"succeeded": 2, "cancelled": 2})
    resume(backfill)
    shop.work()
    assert standing(backfill) == ("succeeded", {"succeeded": 4})


def test_with_depends_on_past_it_needs_the_partition_before_its_first(shop):
    declare_daily(shop, partitions=IN_ORDER).apply()
    with pytest.raises(InvalidArgument, match="needs 2024-01-01"):
        start(shop, "2024-01-02")
    shop.start("daily", partition_key="2024-01-01")
    backfill = start(shop, "2024-01-02")
    assert "Waiting for run #1" in backfill.reason
    shop.work()
    sweep()
    shop.work()
    assert standing(backfill) == ("succeeded", {"succeeded": 2})


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda shop: shutil.rmtree(shop.path / "pipelines/daily"), "no longer declared"),
        (lambda shop: declare_daily(shop, partitions={"granularity": "weekly"}), "declared anew"),
        (lambda shop: declare_daily(shop, partitions={"start": "2024-06-01"}), "before the pipeline's start"),
        (
            lambda shop: declare_daily(
                shop, parameters=[{"name": "label", "type": "string", "required": True}]
            ),
            "Parameter label",
        ),
    ],
    ids=["removed", "repartitioned", "later start", "new parameter"],
)
def test_a_pipeline_that_no_longer_fits_ends_the_backfill_with_the_reason(shop, change, words):
    backfill = start(shop)
    change(shop)
    shop.apply().work()
    assert standing(backfill) == ("failed", {"succeeded": 1, "cancelled": 2})
    assert words in backfill.reason


def test_a_backfill_waits_while_its_pipeline_is_blocked(shop):
    backfill = start(shop)
    Pipeline.objects.update(readiness="blocked", readiness_reason="gold.days cannot be changed.")
    shop.work()
    assert standing(backfill) == ("running", {"succeeded": 1, "pending": 2})
    assert backfill.reason == "gold.days cannot be changed."
    Pipeline.objects.update(readiness="ready", readiness_reason="")
    sweep()
    shop.work()
    assert standing(backfill) == ("succeeded", {"succeeded": 3})


def test_a_backfill_has_no_more_runs_than_the_workers_have_slots(shop):
    now = timezone.now()
    Process.objects.create(role="worker", slots=3, started_at=now, seen_at=now)
    start(shop, last="2024-04-09", max_concurrent=32)
    assert list(Run.objects.order_by("created_at", "pk").values_list("number", flat=True)) == [1, 2, 3]


def test_cancelling_takes_the_runs_that_no_worker_has_begun(shop):
    backfill = start(shop, max_concurrent=3)
    shop.claim()
    cancel(backfill)
    assert runs("status") == ["running", "cancelled", "cancelled"]


def test_resuming_repeats_no_append_that_another_backfill_has_made(shop):
    backfill = cancel(start(declare_daily(shop, materialization="append").apply()))
    start(shop, last="2024-01-02")
    shop.work()
    resume(backfill)
    shop.work()
    assert standing(backfill) == ("succeeded", {"succeeded": 3})
    assert shop.rows("SELECT count(DISTINCT day), count(*) FROM gold.days") == [(3, 3)]


def test_resuming_repeats_no_append_whose_downstream_failed(shop):
    def declare(check):
        day = "SELECT getvariable('rl_partition_start') AS day"
        checked = asset("gold.checked", f"{day} WHERE {check}", dependsOn=["gold.days"])
        shop.table("gold.checked", day="date")
        shop.pipeline("daily", asset("gold.days", day, "append"), checked, partitions=DAILY).apply()

    declare("error('not yet')")
    backfill = start(shop)
    shop.work()
    cancel(resume(backfill))
    declare("true")
    resume(backfill)
    shop.work()
    assert standing(backfill) == ("succeeded", {"succeeded": 3})
    assert shop.rows("SELECT count(*) FROM gold.days UNION ALL SELECT count(*) FROM gold.checked") == [
        (3,),
        (3,),
    ]


def test_partitions_are_missing_again_once_their_keys_mean_other_rows(shop):
    start(shop)
    shop.work()
    declare_daily(shop, partitions={"granularity": "weekly"}).apply()
    assert standings_of(shop.get("daily")) == {}
    assert len(standings_of(declare_daily(shop).apply().get("daily"))) == 3
    declare_daily(shop, partitions={"granularity": "weekly"}).apply().run("daily", partition_key="2024-01-01")
    assert standings_of(declare_daily(shop).apply().get("daily")) == {}


def test_partitions_are_missing_again_once_their_table_is_reset(shop):
    start(shop)
    shop.work()
    reset_table(Table.objects.get(name="gold.days"), confirmed=True, actor=CLI)
    assert start(shop, only=["missing"]).total == 3
