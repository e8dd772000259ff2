from datetime import timedelta

import pytest
from django.db.models import F
from django.utils import timezone

from console.accounts.actors import CLI
from holds.actions import place_hold
from pipelines.models import Pipeline
from runs.actions import cancel_run
from runs.models import Attempt
from runs.planning import Trigger
from runs.states import TriggerKind
from runs.sweeps import enforce_deadlines
from runs.triggers.automation import start_eager_runs, why_skip_tick
from runs.triggers.models import PendingWrite
from tests.api.callers import Caller
from tests.projects import FAILING_SQL, asset
from tests.runs.triggers.watchers import declare_report, look, standing

BOTH = ["silver.orders", "silver.refunds"]


def age_writes(**by):
    Attempt.objects.update(finished_at=F("finished_at") - timedelta(**by))


def test_a_write_starts_one_run_after_the_debounce_and_the_run_names_its_cause(shop, engineer):
    cause = declare_report(shop).run("orders")
    assert look(minutes=4) == []
    assert "quiet for 5m" in standing(shop)
    (run,) = look(minutes=6)
    shop.work(run)
    assert (run.status, run.trigger["link"], look(hours=1)) == ("succeeded", cause.get_absolute_url(), [])
    assert Caller.with_token(engineer).call("GetRun", runId=str(run.pk))["run"]["trigger"] == {
        "kind": "TRIGGER_KIND_UPSTREAM",
        "principal": "system:automation",
        "upstream": {"runId": str(cause.pk), "pipeline": "orders", "asset": "silver.orders"},
    }


@pytest.mark.parametrize(("automation", "runs"), [({}, 0), ({"maxWait": "30m"}, 1)])
def test_a_new_write_defers_the_run_until_max_wait(shop, automation, runs):
    declare_report(shop, **automation).run("orders")
    age_writes(minutes=28)
    shop.run("orders")
    assert (len(look(minutes=1)), len(look(minutes=3))) == (0, runs)


def test_it_waits_for_an_upstream_run_in_progress(shop):
    declare_report(shop, assets=BOTH, debounce="0s").run("orders")
    refunds = shop.start("refunds")
    assert (look(), standing(shop)) == ([], "Waiting for the upstream run refunds #1 to end.")
    shop.work()
    (run,) = look()
    assert run.trigger["detail"]["run_id"] == str(refunds.pk)


def test_an_upstream_run_that_began_after_max_wait_is_not_waited_for(shop):
    declare_report(shop, maxWait="30m").run("orders")
    age_writes(minutes=31)
    shop.start("orders")
    assert len(look()) == 1


def test_a_write_that_lands_during_its_run_starts_another_afterwards(shop):
    declare_report(shop, debounce="0s").run("orders")
    look()
    reporting = shop.claim()
    shop.run("orders")
    assert (look(), standing(shop)) == ([], "Waiting for its own run #1 to end.")
    shop.execute(reporting)
    assert [run.number for run in look()] == [2]


def test_a_whole_run_by_hand_covers_the_writes_and_a_partial_one_does_not(shop):
    declare_report(shop)
    assets = asset("gold.report", "FROM silver.orders"), asset("gold.other")
    shop.pipeline("report", *assets, automation={"condition": "eager", "debounce": "0s"}).apply()
    shop.run("orders")
    shop.run("report")
    assert look() == []
    shop.run("orders")
    shop.run("report", assets=["gold.other"])
    assert len(look()) == 1


def test_writes_from_before_the_declaration_start_nothing_but_one_under_way_does(shop):
    shop.pipeline("orders", asset("silver.orders")).apply().run("orders")
    declare_report(shop)
    assert look(hours=1) == []
    shop.start("refunds")
    declare_report(shop, assets=BOTH).work()
    assert len(look(hours=1)) == 1


def test_a_pending_write_survives_a_new_revision_but_not_the_end_of_the_automation(shop):
    declare_report(shop).run("orders")
    look()
    declare_report(shop, debounce="0s")
    assert len(look()) == 1
    shop.run("orders")
    shop.pipeline("report", asset("gold.report")).apply()
    assert (look(hours=1), PendingWrite.objects.count()) == ([], 0)


def test_a_failed_upstream_task_starts_nothing_and_leaves_nothing_to_pile_up(shop):
    declare_report(shop).pipeline("orders", asset("silver.orders", FAILING_SQL)).apply()
    for _ in range(3):
        shop.run("orders")
    assert (look(hours=1), PendingWrite.objects.count()) == ([], 1)


@pytest.mark.parametrize("ending", ["failed", "cancelled"])
def test_a_run_that_does_not_succeed_is_not_started_again(shop, ending):
    declare_report(shop, FAILING_SQL, assets=["silver.orders"], debounce="0s").run("orders")
    (run,) = look()
    if ending == "cancelled":
        cancel_run(run, actor=CLI, now=timezone.now())
    shop.work(run)
    assert (run.status, look(hours=1)) == (ending, [])
    assert standing(shop).startswith("Run #1 did not succeed.")


def test_a_refused_start_says_why_rests_and_keeps_its_write(shop, django_assert_num_queries):
    declare_report(shop, debounce="0s").run("orders")
    report = Pipeline.objects.filter(name="report")
    report.update(readiness="blocked", readiness_reason="The disk is full.")
    assert look() == []
    assert standing(shop).endswith("The disk is full.")
    with django_assert_num_queries(1):
        start_eager_runs(timezone.now())
    report.update(readiness="ready")
    assert len(look(minutes=2)) == 1


def test_under_a_hold_one_run_is_held(shop):
    declare_report(shop, debounce="0s").run("orders")
    place_hold(shop.project, reason="Bad data", duration=timedelta(hours=1), actor=CLI, now=timezone.now())
    assert [run.status for run in look() + look()] == ["held"]


def test_an_idle_pass_is_one_query_however_many_pipelines_watch(shop, django_assert_num_queries):
    for number in range(20):
        watcher = asset(f"gold.t{number}", "FROM silver.orders")
        shop.pipeline(f"watcher-{number}", watcher, automation={"condition": "eager"})
    declare_report(shop)
    with django_assert_num_queries(1):
        start_eager_runs(timezone.now())


def test_on_cron_skips_ticks_until_every_table_has_been_written_since_the_last_scheduled_run(shop):
    declare_report(shop, condition="on_cron", assets=BOTH, spec={"schedule": {"cron": "0 6 * * *"}})
    report = shop.get("report")
    assert why_skip_tick(shop.get("orders")) is None
    shop.run("orders")
    wait = why_skip_tick(report)
    assert wait.reason.startswith("silver.refunds has not been updated")
    assert wait.link == "/projects/shop/dev/pipelines/report/triggers/"
    shop.run("refunds")
    shop.run("report")
    assert (why_skip_tick(report), look(hours=1)) == (None, [])
    shop.run("report", trigger=Trigger(TriggerKind.SCHEDULE, scheduled_for=timezone.now()))
    assert why_skip_tick(report).reason.startswith("silver.orders, silver.refunds have not")


@pytest.mark.parametrize(
    ("declared", "detail"),
    [
        ({}, {"watches": ["silver.orders"], "watchesDefaulted": True, "debounce": "300s"}),
        (
            {"assets": BOTH, "debounce": "1m", "maxWait": "1h"},
            {"watches": BOTH, "debounce": "60s", "maxWait": "3600s"},
        ),
    ],
)
def test_get_pipeline_describes_the_automation(shop, engineer, declared, detail):
    declare_report(shop, **declared)
    api = Caller.with_token(engineer)
    answer = api.call("GetPipeline", environment="dev", name="report")
    assert answer["pipeline"]["automation"] == {"condition": "eager", "registered": True}
    assert answer["automation"] == detail
    assert "automation" not in api.call("GetPipeline", environment="dev", name="orders")


def test_a_run_that_waited_past_its_queue_timeout_is_replaced(shop):
    declare_report(shop, debounce="0s").run("orders")
    (expired,) = look()
    enforce_deadlines(timezone.now() + timedelta(hours=25))
    (replacement,) = look()
    assert replacement.trigger == expired.trigger
    shop.work()
    assert (shop.rows("FROM gold.report"), look()) == ([(1,)], [])
