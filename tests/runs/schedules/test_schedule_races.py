import pytest

from console.accounts.actors import CLI
from runs import admission
from runs.schedules.actions import set_paused
from tests.runs.schedules.clock import at, declare, outcomes, runs, tick
from tests.runs.test_races import elsewhere, race  # noqa: F401

pytestmark = pytest.mark.postgresql


@pytest.fixture
def racing(elsewhere, monkeypatch):  # noqa: F811
    return lambda step, *both: race(elsewhere, monkeypatch, admission, step, *both)


def test_two_schedulers_fire_a_tick_once(shop, racing, caplog):
    orders = declare(shop, overlap="queue")
    racing("lock_free_pipelines", lambda: tick("01:00"), lambda: tick("01:00:01"))
    assert (outcomes(orders), runs(orders)) == ({"01:00": "started"}, [("01:00", "admitted")])
    assert not caplog.records


def test_a_pause_that_comes_first_stops_a_tick_that_was_already_due(shop, racing):
    orders = declare(shop)
    racing(
        "lock_pipeline", lambda: set_paused(orders, True, actor=CLI, now=at("01:00")), lambda: tick("01:00")
    )
    tick("01:00:01")
    assert outcomes(orders) == {}


def test_a_locked_pipeline_delays_only_its_own_tick(shop, racing):
    busy, free = declare(shop, name="busy"), declare(shop, name="free")
    racing(
        "lock_pipeline", lambda: set_paused(busy, False, actor=CLI, now=at("01:00")), lambda: tick("01:00")
    )
    assert (outcomes(busy), outcomes(free)) == ({}, {"01:00": "started"})
    tick("01:00:01")
    assert outcomes(busy) == {"01:00": "started"}


def test_a_revision_that_waits_for_a_tick_does_not_repeat_it(shop, racing):
    orders = declare(shop)
    racing("lock_free_pipelines", lambda: tick("01:00"), lambda: declare(shop, "00:59", cron="0,30 * * * *"))
    assert outcomes(orders) == {"01:00": "started"}
    assert shop.get("orders").schedule.next_run_at == at("01:30")
