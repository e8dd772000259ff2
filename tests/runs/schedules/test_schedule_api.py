import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from console.accounts.actors import CLI
from runs.schedules.actions import set_paused
from tests.api.callers import Caller
from tests.projects import asset
from tests.runs.schedules.clock import at, declare, tick


@pytest.fixture
def api(viewer, monkeypatch):
    monkeypatch.setattr(timezone, "now", lambda: at("00:40"))
    return Caller.with_token(viewer)


def test_a_schedule_gives_the_fires_that_a_preview_does(shop, api):
    declare(shop, cron="0 12 1 * MON", timezone="Europe/Paris")
    schedule = api.call("GetPipelineSchedule", pipeline="orders")["schedule"]
    preview = api.call("PreviewSchedule", cron="0 12 1 * MON", timezone="Europe/Paris")
    assert (schedule["state"], schedule["nextRunAt"]) == ("active", "2026-03-02T11:00:00Z")
    assert (schedule["nextFires"], schedule["description"]) == (preview["fires"], preview["description"])
    assert len(preview["fires"]) == 5


def test_a_schedule_says_why_it_is_in_its_state(shop, api):
    shop.pipeline("plain", asset("gold.plain"))
    orders = declare(shop, paused=True)
    assert api.call("GetPipelineSchedule", pipeline="plain")["schedule"]["state"] == "none"
    paused = api.call("GetPipelineSchedule", pipeline="orders")["schedule"]
    assert (paused["state"], paused["reason"], "nextRunAt" in paused) == ("paused", "Paused in git.", False)
    set_paused(orders, False, actor=CLI, now=at("00:40"))
    resumed = api.call("GetPipelineSchedule", pipeline="orders")["schedule"]
    assert (resumed["state"], resumed["pausedInGit"], resumed["pausedOverride"]) == ("active", True, False)


def test_a_preview_begins_where_it_is_asked_to(api):
    asked = {"cron": "30 2 * * *", "timezone": "America/Chicago", "after": "2024-03-10T00:00:00Z", "count": 1}
    assert api.call("PreviewSchedule", **asked)["fires"] == [{"at": "2024-03-10T08:00:00Z"}]


@pytest.mark.parametrize(
    ("field", "value", "remedy"),
    [
        ("cron", "", "needs cron"),
        ("cron", "0 0 31 2 *", "never fire"),
        ("cron", "0 0 0 * * *", "five fields"),
        ("cron", "0 0 L * *", "not accepted"),
        ("timezone", "EST", "Europe/London"),
        ("timezone", "../UTC", "Europe/London"),
        ("count", 101, "1 to 100"),
        ("count", -1, "1 to 100"),
        ("after", "9999-12-31T23:59:59Z", "1970 to 2999"),
    ],
)
def test_a_bad_preview_names_the_field_and_the_remedy(api, field, value, remedy):
    refusal = api.refusal("PreviewSchedule", **{"cron": "@daily", field: value})
    assert (refusal.code, refusal.fields) == ("invalid_argument", [field])
    assert remedy in refusal.message


def test_ticks_are_listed_newest_first_in_pages(shop, api):
    orders = declare(shop)
    tick("02:30", "03:00")
    (skipped, started), (missed,) = api.pages("ListScheduleTicks", "ticks", pipeline="orders", pageSize=2)
    assert [each["outcome"] for each in (skipped, started, missed)] == ["skipped", "started", "missed"]
    assert skipped["blockingRunId"] == started["runId"] == str(orders.runs.get().pk)
    assert (started["scheduledFor"], started["decidedAt"]) == ("2026-03-02T02:00:00Z", "2026-03-02T02:30:00Z")


def test_summaries_have_the_next_run_and_the_effective_pause_at_a_constant_cost(shop, api):
    def listed():
        api.call("ListPipelines")
        with CaptureQueriesContext(connection) as queries:
            return api.call("ListPipelines")["pipelines"], len(queries)

    declare(shop)
    _, small = listed()
    set_paused(declare(shop, name="resting"), True, actor=CLI, now=at("00:40"))
    (orders, resting), cost = listed()
    assert (orders["nextRunAt"], "paused" in orders) == ("2026-03-02T01:00:00Z", False)
    assert ("nextRunAt" in resting, resting["paused"]) == (False, True)
    assert cost == small
