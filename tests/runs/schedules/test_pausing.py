import pytest

from console.accounts.actors import CLI
from console.audit.models import AuditRecord
from console.errors import FailedPrecondition, NotFound, PermissionDenied
from runs.schedules.actions import set_paused
from tests.projects import asset
from tests.runs.schedules.clock import at, declare, outcomes, tick


def test_resuming_starts_no_run_for_the_time_spent_paused(shop, engineer):
    orders = declare(shop, catchup="all")
    set_paused(orders, True, actor=engineer, now=at("00:40"))
    tick("01:00")
    set_paused(orders, False, actor=engineer, now=at("03:30"))
    tick("03:31", "04:00")
    assert outcomes(orders) == {"04:00": "started"}


def test_the_same_holds_for_a_pause_in_git(shop):
    orders = declare(shop, catchup="all", paused=True)
    tick("01:00")
    declare(shop, "03:30", catchup="all")
    tick("03:31", "04:00")
    assert outcomes(orders) == {"04:00": "started"}


def test_an_override_outlasts_revisions_until_git_agrees_with_it(shop):
    orders = declare(shop, paused=True)
    set_paused(orders, False, actor=CLI, now=at("00:40"))
    declare(shop, "00:50", paused=True, cron="0 1-5 * * *")
    tick("01:00")
    declare(shop, "01:10", paused=False)
    declare(shop, "01:20", paused=True)
    tick("02:00")
    assert outcomes(orders) == {"01:00": "started"}


def test_a_pause_is_audited_once_however_often_it_is_sent(shop, engineer):
    orders = declare(shop)
    for paused in (True, True, False, False):
        schedule = set_paused(orders, paused, actor=engineer, now=at("00:40"))
    records = AuditRecord.objects.filter(actor_name="an-engineer", target="shop/dev/orders").order_by("pk")
    assert [record.action for record in records] == ["schedule.pause", "schedule.resume"]
    assert schedule.paused_override is None


def test_resuming_an_active_schedule_forgets_no_due_tick(shop):
    orders = declare(shop)
    set_paused(orders, False, actor=CLI, now=at("01:00:01"))
    tick("01:00:02")
    assert outcomes(orders) == {"01:00": "started"}


def test_only_someone_who_may_start_runs_may_pause(shop, viewer, outsider):
    orders = declare(shop)
    with pytest.raises(PermissionDenied):
        set_paused(orders, True, actor=viewer, now=at("00:40"))
    with pytest.raises(NotFound):
        set_paused(orders, True, actor=outsider, now=at("00:40"))


def test_a_pipeline_without_a_schedule_cannot_be_paused(shop):
    shop.pipeline("plain", asset("gold.plain")).apply()
    with pytest.raises(FailedPrecondition, match="has no schedule"):
        set_paused(shop.get("plain"), True, actor=CLI, now=at("00:40"))
