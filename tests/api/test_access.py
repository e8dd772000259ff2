"""Every call, as every kind of caller."""

from datetime import timedelta

import pytest
from django.db import transaction
from django.utils import timezone

from console.accounts.actors import CLI
from console.api import calls
from holds.actions import place_hold
from runs.actions import cancel_run
from tests.api.callers import Caller, Refusal
from tests.runs.backfills import daily

OK, NO, HIDDEN, WHO = "ok", "permission_denied", "not_found", "unauthenticated"
STEP = "step_up_required"

CALLERS = ["viewer", "engineer", "admin", "owner", "service", "outsider", "nobody"]
READERS = [OK, OK, OK, OK, OK, HIDDEN, WHO]
OPERATORS = [NO, OK, OK, OK, OK, HIDDEN, WHO]
ENGINEERS = [NO, OK, OK, OK, NO, HIDDEN, WHO]

# Each call: what it is sent beside the project, and the answer for each of CALLERS with a bearer token.
ACCESS = {
    "ListPipelines": ({}, READERS),
    "GetPipeline": ({"name": "orders"}, READERS),
    "GetPipelineFile": ({"name": "orders", "path": "models/totals.sql", "sha256": "$sha256"}, ENGINEERS),
    "ListAssetMaterializations": ({"pipeline": "orders"}, READERS),
    "StartRun": ({"pipeline": "orders"}, OPERATORS),
    "GetRun": ({"runId": "$run"}, READERS),
    "ListRuns": ({}, READERS),
    "GetRunMetrics": ({"runId": "$run"}, READERS),
    "GetTaskLog": ({"runId": "$run", "taskKey": "gold.orders"}, READERS),
    "CancelRun": ({"runId": "$run"}, OPERATORS),
    "ClearRunParameterValues": ({"runId": "$run"}, OPERATORS),
    "PlaceHold": ({"reason": "bad feed", "expiresInSeconds": 60}, ENGINEERS),
    "ListHolds": ({}, READERS),
    "ReleaseHold": ({"holdId": "$hold", "idempotencyKey": "$hold"}, [NO, NO, STEP, STEP, NO, HIDDEN, WHO]),
    "RepairRun": ({"runId": "$run"}, OPERATORS),
    "GetPipelineSchedule": ({"pipeline": "daily"}, READERS),
    "PreviewSchedule": ({"cron": "@daily", "timezone": "UTC"}, READERS),
    "ListScheduleTicks": ({"pipeline": "daily"}, READERS),
    "StartBackfill": ({"pipeline": "daily", "from": "2024-01-01", "to": "2024-01-02"}, ENGINEERS),
    "ConfirmBackfill": ({"backfillId": "$draft", "estimateDigest": "$digest"}, ENGINEERS),
    "GetBackfill": ({"backfillId": "$backfill"}, READERS),
    "ListBackfills": ({}, READERS),
    "ListPartitions": ({"backfillId": "$backfill"}, READERS),
    "CancelBackfill": ({"backfillId": "$backfill"}, OPERATORS),
    "ResumeBackfill": ({"backfillId": "$backfill"}, ENGINEERS),
}


def test_every_call_has_a_row():
    assert set(ACCESS) == set(calls.METHODS) == set(calls.handlers())


@pytest.fixture
def known(orders):
    """One of everything that a call can name."""
    now = timezone.now()
    orders.table("gold.orders", n="long", region="string").table("gold.totals", n="long")
    daily.declare_daily(orders, schedule={"cron": "@daily"}).apply()
    run, _ = cancel_run(orders.start("orders"), actor=CLI, now=now)
    hold = place_hold(orders.project, reason="a drill", duration=timedelta(hours=1), actor=CLI, now=now).hold
    draft = daily.start(orders, validate_only=True)
    return {
        "$run": str(run.pk),
        "$hold": str(hold.pk),
        "$sha256": run.plan.listing.files[0].sha256,
        "$draft": str(draft.pk),
        "$digest": draft.digest,
        "$backfill": str(daily.cancel(daily.start(orders)).pk),
    }


def answer(caller, call, known):
    """All is undone, so every call meets the same world."""
    fields = {name: known.get(value, value) for name, value in ACCESS[call][0].items()}
    with transaction.atomic():
        response = caller.send(call, {"project": "shop", **fields})
        transaction.set_rollback(True)
    return OK if response.status_code == 200 else Refusal(response).reason


@pytest.mark.parametrize("who", CALLERS)
def test_each_call_answers_each_caller_as_the_table_says(who, orders, known, person, outsider):
    expected = {call: answers[CALLERS.index(who)] for call, (_, answers) in ACCESS.items()}
    if who in ("service", "nobody"):
        caller = Caller.service(orders.project) if who == "service" else Caller()
        assert {call: answer(caller, call, known) for call in ACCESS} == expected
        return
    actor = (
        outsider if who == "outsider" else person("someone", who, None if who == "owner" else orders.project)
    )
    caller = Caller.with_token(actor)
    assert {call: answer(caller, call, known) for call in ACCESS} == expected
    caller = Caller.signed_in(actor, stepped_up=True)
    stepped_up = {call: OK if word == STEP else word for call, word in expected.items()}
    assert {call: answer(caller, call, known) for call in ACCESS} == stepped_up


@pytest.mark.parametrize(
    ("permission", "allowed"),
    [("pipeline.run", {"StartRun", "RepairRun"}), ("run.cancel", {"CancelRun", "CancelBackfill"})],
)
def test_a_service_principal_gets_only_what_it_was_granted(orders, known, permission, allowed):
    caller = Caller.service(orders.project, [permission])
    assert {call for call in ACCESS if answer(caller, call, known) == OK} == allowed


def test_a_run_or_hold_cannot_be_reached_through_another_project(orders, admin, outsider):
    run = orders.start("orders")
    hold = Caller.with_token(admin).call("PlaceHold", reason="a drill", expiresInSeconds=60)["hold"]
    for actor in (admin, outsider):
        caller = Caller.signed_in(actor, stepped_up=True)
        for call in ("GetRun", "GetRunMetrics", "CancelRun", "ClearRunParameterValues"):
            assert caller.refusal(call, project="elsewhere", runId=str(run.pk)).code == "not_found"
        for project in ("elsewhere", ""):
            refusal = caller.refusal("ReleaseHold", project=project, holdId=hold["id"], idempotencyKey="k")
            assert refusal.code == "not_found"


def test_a_hidden_project_reads_like_one_that_does_not_exist(orders, outsider):
    caller = Caller.with_token(outsider)
    hidden, missing = caller.refusal("ListRuns"), caller.refusal("ListRuns", project="nope")
    assert hidden.text == missing.text.replace("nope", "shop")


def test_a_session_needs_the_csrf_token_to_post(orders, engineer):
    caller = Caller.signed_in(engineer)
    caller.headers = {}
    assert caller.refusal("StartRun", pipeline="orders").reason == "csrf_failed"
    assert not orders.project.runs.exists()


@pytest.mark.parametrize("header", ["Bearer nonsense", "Bearer", "Basic YTpi", "Bearer \xff\xfe", ""])
def test_a_bad_credential_never_falls_back_on_the_session(orders, engineer, header):
    response = Caller.signed_in(engineer).send("ListRuns", {"project": "shop"}, Authorization=header)
    assert (Refusal(response).status, response["WWW-Authenticate"]) == (401, "Bearer")
