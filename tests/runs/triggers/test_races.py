"""Two schedulers, or two deliveries, at the worst moment."""

import pytest

from runs import planning
from runs.models import Run
from runs.triggers import automation, deliveries, watching
from tests.projects import asset
from tests.runs.test_races import elsewhere, race  # noqa: F401
from tests.runs.triggers.senders import Sender, declare_payouts
from tests.runs.triggers.watchers import declare_report, look

pytestmark = pytest.mark.postgresql


@pytest.fixture
def meet(request, monkeypatch):
    return lambda *steps: race(request.getfixturevalue("elsewhere"), monkeypatch, *steps)


def test_two_schedulers_start_one_run_for_a_write(shop, meet):
    declare_report(shop, debounce="0s").run("orders")
    meet(automation, "_trigger", look, look)
    assert shop.get("report").runs.count() == 1


def test_a_write_that_lands_while_its_watchers_run_is_being_created_starts_another(shop, meet):
    declare_report(shop, debounce="0s").run("orders")
    shop.start("orders")
    writing = shop.claim()
    meet(watching, "strike_off_writes", lambda: shop.start("report"), lambda: shop.execute(writing))
    shop.work()
    assert len(look()) == 1


def test_a_run_created_while_the_automation_is_being_declared_is_watched(shop, meet):
    shop.pipeline("orders", asset("silver.orders")).apply()
    meet(watching, "expect_writes", lambda: shop.start("orders"), lambda: declare_report(shop))
    shop.work()
    assert len(look(hours=1)) == 1


@pytest.mark.parametrize("limits", [{"activeRuns": 1}, {"startsPerHour": 1}])
def test_two_deliveries_cannot_both_take_the_last_place(shop, meet, limits):
    sender = Sender(declare_payouts(shop, **limits).apply())
    answers = meet(deliveries, "_check_ceilings", sender.send, sender.send)
    assert ([answer.status_code for answer in answers], Run.objects.count()) == ([202, 429], 1)


def test_two_deliveries_with_one_id_get_one_run(sender, meet):
    def send():
        return sender.send(webhook_id="twin").json()

    first, second = meet(planning, "record_all", send, send)
    assert (second, Run.objects.count()) == ({**first, "replayed": True}, 1)
