import json
import random
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace
from uuid import uuid4

import pytest
from django.core.management import call_command
from django.template.loader import render_to_string
from django.utils import timezone

from console.accounts.actors import CLI
from console.audit.models import AuditRecord
from console.errors import InvalidArgument, NotFound, PermissionDenied
from holds.actions import place_hold, release_hold
from holds.gates import spend_cap
from holds.queries import get_hold
from runs import sweeps
from runs.models import Attempt, Run, Task
from runs.spend import months
from runs.spend.actions import set_rates
from runs.spend.models import Tally
from runs.spend.months import Month, spend_of
from runs.spend.rates import DEFAULT_RATES, current_rates, dollars
from tests.api.callers import Caller
from tests.pages import SHOP, client_of, read, text_of
from tests.projects import FAILING_SQL, asset
from tests.runs.backfills import daily

HOUR = 3600


def declare(shop, cap, sql="SELECT 1 AS n", **spec):
    budget = {} if cap is None else {"budget": {"monthlyUsd": cap}}
    return shop.pipeline("orders", asset("gold.orders", sql), **budget, **spec).apply()


def rate(usd, actor=CLI, engine="duckdb"):
    set_rates({engine: usd}, actor=actor, now=timezone.now())


def use(run, core_seconds):
    Attempt.objects.filter(task__run=run).update(cpu_core_seconds=core_seconds)
    return run


def standing(run):
    run.refresh_from_db()
    return run.status, run.wait and run.wait["kind"]


@pytest.fixture
def spent(shop):
    """A dollar of a cap of one, used by a run that failed."""
    use(declare(shop, 1, FAILING_SQL, queueTimeout="1000h").run("orders"), 20 * HOUR)
    return declare(shop, 1, queueTimeout="1000h")


@pytest.mark.parametrize("way", ["raised", "removed", "rate", "month"])
def test_a_run_held_at_the_cap_goes_when_the_estimate_is_below_it_again(spent, way):
    run = spent.start("orders")
    sweeps.admit_waiting_runs(timezone.now())
    assert standing(run) == ("held", "spend_cap")
    if way == "rate":
        rate("0.049")
    elif way == "month":
        turn = Month.of(timezone.now()).end
        sweeps.admit_waiting_runs(turn - timedelta(microseconds=1))
        assert standing(run) == ("held", "spend_cap")
        sweeps.admit_waiting_runs(turn)
    else:
        declare(spent, 1.01 if way == "raised" else None)
    assert standing(run) == ("admitted", None)
    assert run.plan.monthly_budget_usd == 1


def test_a_running_run_finishes_past_the_cap_and_the_next_is_held_until_its_queue_timeout(shop):
    rate("100000")
    first, second = declare(shop, 0.001).start("orders"), shop.start("orders")
    shop.work(first)
    assert (first.status, standing(second)) == ("succeeded", ("held", "spend_cap"))
    sweeps.enforce_deadlines(second.deadline)
    assert (standing(second), second.cancel_class) == (("cancelled", None), "queue_timeout")


def test_a_cap_of_zero_holds_and_no_cap_costs_no_query(shop, django_assert_num_queries):
    pipeline = declare(shop, None).get("orders")
    assert shop.start("orders").status == "admitted"
    with django_assert_num_queries(0):
        assert spend_cap([pipeline], timezone.now()) == {}
    queued = shop.start("orders")
    declare(shop, 0)
    assert standing(queued) == ("held", "spend_cap")


@pytest.mark.parametrize("cap_ends_first", [True, False])
def test_under_a_hold_and_a_cap_a_run_waits_for_both(spent, cap_ends_first):
    run, now = spent.start("orders"), timezone.now()
    hold = place_hold(spent.project, reason="Drill", duration=timedelta(hours=1), actor=CLI, now=now).hold
    assert standing(run) == ("held", "emergency")
    endings = [lambda: release_hold(hold, actor=replace(CLI, stepped_up=True), now=now), lambda: rate("0")]
    endings.pop(cap_ends_first)()
    assert standing(run) == ("held", "emergency" if cap_ends_first else "spend_cap")
    endings.pop()()
    assert standing(run) == ("admitted", None)


def test_the_tally_agrees_with_the_attempts_however_runs_straddle_it_and_the_months(shop, monkeypatch):
    monkeypatch.setattr(months, "_MOST_TASKS_UNCOUNTED", 3)
    model = declare(shop, 5).run("orders")
    Attempt.objects.all().delete()
    pipeline, chance, now = shop.get("orders"), random.Random(7), datetime(2099, 12, 1, tzinfo=UTC)
    unfinished, ended = [], []
    for number in range(2, 80):
        now += timedelta(hours=chance.randrange(48))
        model.pk, model.number, model.finished_at = uuid4(), number, None
        model.save(force_insert=True)
        unfinished.append(Task.objects.create(run=model, name="t", position=0, unmet_dependencies=0))
        task, engine, used = chance.choice(unfinished), chance.choice(["duckdb", "spark"]), chance.random()
        times = {"queued_at": now, "resend_at": now, "finished_at": now}
        Attempt.objects.create(task=task, number=number, engine=engine, cpu_core_seconds=used * HOUR, **times)
        ended.append((now, used * float(DEFAULT_RATES[engine])))
        if chance.random() < 0.8:
            Run.objects.filter(tasks=task).update(finished_at=now)
            unfinished.remove(task)
        asked = now - timedelta(days=chance.choice([0, 0, 0, 3]))  # sometimes by a clock that is behind
        expected = sum(usd for at, usd in ended if (at.year, at.month) == (asked.year, asked.month))
        assert spend_of([pipeline], asked)[0].usd == pytest.approx(expected)
    assert Tally.objects.get().counted_through > 75


def test_a_run_that_is_counted_is_not_read_again(spent, monkeypatch):
    monkeypatch.setattr(months, "_MOST_TASKS_UNCOUNTED", 0)
    monkeypatch.setattr(months, "_RUNS_WORTH_A_SWEEP", 0)
    months.keep_tallies_close(timezone.now())
    Attempt.objects.all().delete()
    assert standing(spent.start("orders")) == ("held", "spend_cap")


def test_only_an_admin_of_the_organisation_sets_a_rate_and_each_change_is_audited(admin, outsider, capsys):
    with pytest.raises(PermissionDenied):
        rate("1", outsider)
    for bad in ("-1", "NaN", "inf", "1e99", "0.0000001", "", "$1", "1\0"):
        with pytest.raises(InvalidArgument, match="from 0 to 100000"):
            rate(bad)
    with pytest.raises(InvalidArgument, match="duckdb or spark"):
        rate("1", engine="trino")
    refused = client_of(admin).post("/admin/rates/", {"duckdb": "7", "spark": "cheap"})
    assert (refused.status_code, current_rates()) == (400, DEFAULT_RATES)
    assert "A rate is a number" in text_of(refused)
    client_of(admin).post("/admin/rates/", {"duckdb": "0.050", "spark": "0.25"})
    call_command("spend", "set-rate", "duckdb", "10")
    capsys.readouterr()
    call_command("spend", "rates", "--json")
    assert json.loads(capsys.readouterr().out) == {"duckdb": "10", "spark": "0.25"}
    records = AuditRecord.objects.filter(action="rate.set").order_by("pk")
    assert list(records.values_list("actor_name", "target", "detail")) == [
        ("an-admin", "spark", {"usd_per_core_hour": "0.25", "was": "0.1"}),
        ("system:cli", "duckdb", {"usd_per_core_hour": "10", "was": "0.05"}),
    ]


def test_the_pages_the_api_and_the_commands_show_the_estimate_and_the_cap(spent, viewer, outsider, capsys):
    failed, held = Run.objects.get(), spent.start("orders")
    assert "Estimated spend$1.00" in read(viewer, failed.get_absolute_url())
    assert "orders has reached its spend cap of $1.00" in read(viewer, held.get_absolute_url())
    assert held.wait["link"] == f"{SHOP}/pipelines/orders/#spend"
    assert "$1.00 of $1.00" in read(viewer, f"{SHOP}/pipelines/orders/")
    assert "against a cap of $1.00 1 run held" in read(viewer, "/holds/")
    notice = {"pipeline": held.pipeline, "request": SimpleNamespace(now=timezone.now())}
    assert "its spend cap</a> of $1.00" in render_to_string("holds/_cap_notice.html", notice)
    assert "orders" not in read(outsider, "/holds/")

    api = Caller.with_token(viewer)
    hold = api.call("GetRun", runId=str(held.pk))["run"]["hold"]
    assert hold["kind"] == "spend_cap"
    with pytest.raises(NotFound, match="Raise the pipeline's budget"):
        get_hold(CLI, hold["holdId"])
    assert api.call("GetRun", runId=str(failed.pk))["run"]["estimatedSpendUsd"] == 1
    assert api.call("GetRunMetrics", runId=str(failed.pk))["engines"][0]["total"]["estimatedSpendUsd"] == 1
    spend = api.call("GetPipeline", name="orders")["spend"]
    assert (spend["estimatedSpendUsd"], spend["monthlyBudgetUsd"], spend["capReached"]) == (1, 1, True)
    call_command("spend", "list", "--project", "shop", "--json")
    assert json.loads(capsys.readouterr().out) == [spend]
    call_command("spend", "list", "--project", "shop")
    assert "at its cap" in capsys.readouterr().out
    call_command("runs", "show", str(failed.pk), "--project", "shop")
    assert "Estimated spend: $1.00." in capsys.readouterr().out


def test_a_backfill_that_would_reach_the_cap_is_warned_of_it(shop):
    daily.declare_daily(shop, budget={"monthlyUsd": 2.5}).apply()
    use(shop.run("daily", partition_key="2024-01-09"), 20 * HOUR)
    warning = daily.start(shop, validate_only=True).warnings[-1]
    assert "$1.50 is left of this month's cap of $2.50" in warning


def test_amounts_too_small_for_cents_do_not_read_as_nothing():
    amounts = (0, 0.00001, 0.0012, 0.015, 0.5, 1234.567)
    assert list(map(dollars, amounts)) == ["$0.00", "< $0.0001", "$0.0012", "$0.015", "$0.50", "$1,234.57"]


@pytest.mark.slow
def test_run_without_up_prints_the_cap_and_exits(installation, folder):
    folder.pipeline("orders", asset("gold.orders"), budget={"monthlyUsd": 0})
    done = installation.command("run", "orders", "--json", cwd=folder.path, expect=1)
    assert "spend cap of $0.00" in done.stderr
    assert json.loads(done.stdout)["hold"]["kind"] == "spend_cap"
