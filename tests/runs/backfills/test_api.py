import pytest

from tests.api.callers import Caller
from tests.runs.backfills.daily import start

RANGE = {"pipeline": "daily", "from": "2024-01-01", "to": "2024-01-03"}


@pytest.fixture
def api(shop, engineer):
    return Caller.with_token(engineer)


def test_a_backfill_is_checked_confirmed_cancelled_and_resumed(shop, api):
    draft = api.call("StartBackfill", **RANGE, validateOnly=True, maxConcurrent=2)["backfill"]
    named = {"backfillId": draft["id"]}
    assert (draft["status"], draft["counts"]) == ("draft", {"total": 3, "pending": 3})
    pages = api.pages("ListPartitions", "partitions", **named, pageSize=2)
    assert [[each["key"] for each in page] for page in pages] == [
        ["2024-01-01", "2024-01-02"],
        ["2024-01-03"],
    ]
    assert api.call("ListBackfills", pipeline="daily") == {}
    assert api.refusal("ConfirmBackfill", **named, estimateDigest="other").reason == "estimate_changed"

    started = api.call("ConfirmBackfill", **named, estimateDigest=draft["estimateDigest"])["backfill"]
    assert started["counts"] == {"total": 3, "running": 2, "pending": 1}
    cancelled = api.call("CancelBackfill", **named, cancelRunning=True)["backfill"]
    assert (cancelled["status"], cancelled["counts"]) == ("cancelled", {"total": 3, "cancelled": 3})
    assert api.call("ResumeBackfill", **named)["backfill"]["status"] == "running"
    shop.work()
    assert api.call("GetBackfill", **named)["backfill"]["status"] == "succeeded"

    last = api.call("ListPartitions", **named)["partitions"][-1]
    trigger = api.call("GetRun", runId=last["runId"])["run"]["trigger"]["backfill"]
    assert trigger == {**named, "partitionKey": "2024-01-03", "index": 2, "count": 3}


def test_a_repeated_start_is_a_replay(api):
    first, second = (api.call("StartBackfill", **RANGE, idempotencyKey="once") for _ in range(2))
    assert second == {**first, "replayed": True}


def test_backfills_are_listed_newest_first_a_page_at_a_time(shop, api):
    ids = [str(start(shop).pk) for _ in range(3)]
    pages = api.pages("ListBackfills", "backfills", pipeline="daily", pageSize=2)
    assert [[each["id"] for each in page] for page in pages] == [[ids[2], ids[1]], [ids[0]]]


def test_a_refusal_names_its_field(api):
    assert api.refusal("StartBackfill", **RANGE | {"from": "2023-12-31"}).fields == ["from"]
    assert api.refusal("StartBackfill", **RANGE, partitionKeys=["2024-01-01"]).fields == ["partitionKeys"]
    assert api.refusal("GetBackfill").fields == ["backfillId"]
    assert api.refusal("GetBackfill", backfillId="nonsense").code == "not_found"


def test_a_backfill_is_found_only_through_its_own_project(shop, outsider, admin):
    named = {"project": "elsewhere", "backfillId": str(start(shop).pk)}
    for actor in (outsider, admin):
        assert Caller.with_token(actor).refusal("CancelBackfill", **named).code == "not_found"
