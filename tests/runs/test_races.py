"""Races that PostgreSQL allows. Each stops one side at its worst moment, and then lets the other go."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from console.accounts.actors import CLI
from holds import actions as holds
from runs import actions, admission, attempts, planning
from runs.models import Run
from runs.supervision import Supervision
from tests.projects import asset
from tests.servers import wait_for

pytestmark = pytest.mark.postgresql


@pytest.fixture
def shop(shop):
    shop.table("gold.events", run_id="string")
    return shop.pipeline(
        "events", asset("gold.events", "SELECT getvariable('rl_run_id') AS run_id", "append")
    ).apply()


@pytest.fixture
def elsewhere():
    """Calls a function on another thread, and so on another connection."""

    def call(function):
        try:
            return function()
        finally:
            connection.close()

    with ThreadPoolExecutor(8) as pool:
        yield lambda function: pool.submit(call, function)


def race(elsewhere, monkeypatch, module, step, first, second):
    """`first` pauses just after `step`, until `second` has either ended or met a lock."""
    paused, resume, original = threading.Event(), threading.Event(), getattr(module, step)

    def pause_once(*arguments, **options):
        result = original(*arguments, **options)
        if not paused.is_set():
            paused.set()
            resume.wait(60)
        return result

    def is_blocked():
        with connection.cursor() as cursor:
            cursor.execute("SELECT 1 FROM pg_locks WHERE NOT granted")
            return cursor.fetchone()

    monkeypatch.setattr(module, step, pause_once)
    earlier = elsewhere(first)
    assert paused.wait(60)
    later = elsewhere(second)
    wait_for(lambda: later.done() or is_blocked())
    resume.set()
    return earlier.result(), later.result()


def hold_everything(**options):
    return holds.place_hold(
        None, reason="stop", duration=timedelta(hours=1), actor=CLI, now=timezone.now(), **options
    )


def test_a_hold_waits_for_an_admission_under_way_and_so_can_cancel_its_run(shop, elsewhere, monkeypatch):
    run, placement = race(
        elsewhere,
        monkeypatch,
        admission,
        "ask_gates",
        lambda: shop.start("events"),
        lambda: hold_everything(cancel_active=True),
    )
    run.refresh_from_db()
    assert (placement.runs_cancelled, run.status) == (1, "cancelled")


def test_a_start_waits_for_a_hold_that_is_being_placed_and_is_held(shop, elsewhere, monkeypatch):
    _, run = race(elsewhere, monkeypatch, holds, "record", hold_everything, lambda: shop.start("events"))
    assert (run.status, run.admitted_at) == ("held", None)


def test_two_starts_with_one_key_make_one_run(shop, elsewhere, monkeypatch):
    def start():
        return actions.start_run(shop.get("events"), idempotency_key="k", actor=CLI, now=timezone.now())

    (first, first_replayed), (second, second_replayed) = race(
        elsewhere, monkeypatch, planning, "record_all", start, start
    )
    assert (first, first_replayed, second_replayed, Run.objects.count()) == (second, False, True, 1)


def test_two_starts_without_a_key_are_not_both_admitted(shop, elsewhere, monkeypatch):
    def start():
        return shop.start("events")

    first, second = race(elsewhere, monkeypatch, admission, "ask_gates", start, start)
    assert [(run.number, run.status) for run in (first, second)] == [(1, "admitted"), (2, "queued")]


@pytest.mark.parametrize(
    ("module", "step", "written"), [(Supervision, "confirm_lease", True), (attempts, "claim", False)]
)
def test_a_cancel_just_before_or_after_the_lease_is_confirmed_leaves_a_true_status(
    shop, elsewhere, monkeypatch, module, step, written
):
    run = shop.start("events")
    monkeypatch.setattr(Supervision, "should_stop", lambda supervision: False)
    race(
        elsewhere,
        monkeypatch,
        module,
        step,
        shop.work,
        lambda: actions.cancel_run(run, actor=CLI, now=timezone.now()),
    )
    assert Run.objects.get().status == "cancelled"
    assert run.tasks.get().status == ("succeeded" if written else "cancelled")
    assert len(shop.rows("FROM gold.events")) == written


def test_whenever_a_cancel_meets_a_commit_the_tasks_status_says_whether_it_landed(shop, elsewhere):
    seeded = random.Random(3)
    shop.run("events")
    for delay in [0, *(seeded.uniform(0, 0.06) for _ in range(40)), 5]:
        run, attempt, executed = shop.start("events"), shop.claim(), threading.Event()

        def cancel(run=run, delay=delay, executed=executed):
            executed.wait(delay)
            actions.cancel_run(run, actor=CLI, now=timezone.now())

        cancelling = elsewhere(cancel)
        if not delay:
            cancelling.result()
        shop.execute(attempt)
        executed.set()
        cancelling.result()
    assert set(Run.objects.values_list("status", flat=True)) == {"succeeded", "cancelled"}
    written = Run.objects.filter(tasks__status="succeeded").values_list("pk", flat=True)
    assert sorted(shop.rows("FROM gold.events")) == sorted((str(run_id),) for run_id in written)
