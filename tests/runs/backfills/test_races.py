"""Each race stops one side at its worst moment, and then lets the other go."""

import pytest
from django.utils import timezone

from runs import planning
from runs.backfills import feeding
from tests.runs.backfills.daily import cancel, confirm, runs, standing, start
from tests.runs.test_races import elsewhere, race  # noqa: F401

pytestmark = pytest.mark.postgresql


def sweep():
    feeding.feed_backfills(timezone.now())


@pytest.fixture
def racing(elsewhere, monkeypatch):  # noqa: F811
    return lambda *arguments: race(elsewhere, monkeypatch, *arguments)


@pytest.fixture
def hungry(shop, monkeypatch):
    """A backfill of 100 partitions with two free slots."""
    with monkeypatch.context() as unfed:
        unfed.setattr(feeding, "feed", lambda backfill, now: None)
        return start(shop, last="2024-04-09", max_concurrent=2)


def test_a_cancel_waits_for_runs_that_are_being_created_and_so_can_stop_them(hungry, racing):
    racing(planning, "create_runs", sweep, lambda: cancel(hungry, cancel_running=True))
    assert runs("cancel_class") == ["backfill_cancelled"] * 2
    assert standing(hungry) == ("cancelled", {"cancelled": 100})


def test_a_sweep_that_saw_the_backfill_running_creates_no_run_after_the_cancel(hungry, racing):
    racing(feeding, "stop", lambda: cancel(hungry), sweep)
    assert runs("status") == []


def test_two_sweeps_fill_each_slot_once(hungry, racing):
    racing(planning, "create_runs", sweep, sweep)
    assert runs("partition_key") == ["2024-01-01", "2024-01-02"]


def test_two_confirmations_start_one_backfill(shop, racing):
    draft = start(shop, validate_only=True)
    racing(planning, "create_runs", lambda: confirm(draft), lambda: confirm(draft))
    assert standing(draft) == ("running", {"running": 1, "pending": 2})
