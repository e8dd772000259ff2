import pytest

from console.accounts.actors import CLI
from runs import admission
from runs.schedules.actions import set_paused
from tests.runs.schedules.clock import at, declare, outcomes, runs, tick
from tests.runs.test_races import elsewhere, race  # noqa: F401

pytestmark = pytest.mark.postgresql


@pytest.fixture
def racing(elsewhere, monkeypatch):  # noqa: F811
    return lambda first, second: race(elsewhere, monkeypatch, admission, "lock_pipeline", first, second)


def test_two_schedulers_fire_a_tick_once(shop, racing, caplog):
    orders = declare(shop, overlap="queue")
    racing(lambda: tick("01:00"), lambda: tick("01:00:01"))
    assert (outcomes(orders), runs(orders)) == ({"01:00": "started"}, [("01:00", "admitted")])
    assert not caplog.records


def test_a_pause_that_comes_first_stops_a_tick_that_was_already_due(shop, racing):
    orders = declare(shop)
    racing(lambda: set_paused(orders, True, actor=CLI, now=at("01:00")), lambda: tick("01:00"))
    assert outcomes(orders) == {}


def test_a_revision_that_waits_for_a_tick_does_not_repeat_it(shop, racing):
    orders = declare(shop)
    racing(lambda: tick("01:00"), lambda: declare(shop, "00:59", cron="0,30 * * * *"))
    assert outcomes(orders) == {"01:00": "started"}
    assert shop.get("orders").schedule.next_run_at == at("01:30")
