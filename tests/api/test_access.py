"""Every call, as every kind of caller."""

from datetime import timedelta

import pytest
from django.utils import timezone

from console.accounts.actors import CLI
from console.api import calls
from holds.actions import place_hold
from runs.actions import cancel_run
from tests.api.callers import Caller, Refusal

OK, NO, HIDDEN, WHO, LATER = "ok", "permission_denied", "not_found", "unauthenticated", "not_built"
STEP = "step_up_required"

CALLERS = ["viewer", "engineer", "admin", "owner", "service", "outsider", "nobody"]
READERS = [OK, OK, OK, OK, OK, HIDDEN, WHO]
OPERATORS = [NO, OK, OK, OK, OK, HIDDEN, WHO]
ENGINEERS = [NO, OK, OK, OK, NO, HIDDEN, WHO]
UNBUILT = [LATER, LATER, LATER, LATER, LATER, LATER, WHO]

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
    "RepairRun": ({}, UNBUILT),
    "GetPipelineSchedule": ({}, UNBUILT),
    "PreviewSchedule": ({}, UNBUILT),
    "ListScheduleTicks": ({}, UNBUILT),
    "StartBackfill": ({}, UNBUILT),
    "ConfirmBackfill": ({}, UNBUILT),
    "GetBackfill": ({}, UNBUILT),
    "ListBackfills": ({}, UNBUILT),
    "ListPartitions": ({}, UNBUILT),
    "CancelBackfill": ({}, UNBUILT),
    "ResumeBackfill": ({}, UNBUILT),
}


def test_every_call_has_a_row():
    assert set(ACCESS) == set(calls.METHODS)
    assert set(calls.handlers()) == {call for call, (_, answers) in ACCESS.items() if answers != UNBUILT}


def answer(caller, call, shop):
    now = timezone.now()
    run, _ = cancel_run(shop.start("orders"), actor=CLI, now=now)
    hold = place_hold(shop.project, reason="a drill", duration=timedelta(hours=1), actor=CLI, now=now).hold
    known = {"$run": str(run.pk), "$hold": str(hold.pk), "$sha256": run.plan.listing.files[0].sha256}
    fields = {name: known.get(value, value) for name, value in ACCESS[call][0].items()}
    response = caller.send(call, {"project": "shop", **fields})
    return OK if response.status_code == 200 else Refusal(response).reason


@pytest.mark.parametrize("who", CALLERS)
def test_each_call_answers_each_caller_as_the_table_says(who, orders, person, outsider):
    expected = {call: answers[CALLERS.index(who)] for call, (_, answers) in ACCESS.items()}
    if who in ("service", "nobody"):
        caller = Caller.service(orders.project) if who == "service" else Caller()
        assert {call: answer(caller, call, orders) for call in ACCESS} == expected
        return
    actor = (
        outsider if who == "outsider" else person("someone", who, None if who == "owner" else orders.project)
    )
    caller = Caller.with_token(actor)
    assert {call: answer(caller, call, orders) for call in ACCESS} == expected
    caller = Caller.signed_in(actor, stepped_up=True)
    stepped_up = {call: OK if word == STEP else word for call, word in expected.items()}
    assert {call: answer(caller, call, orders) for call in ACCESS} == stepped_up


@pytest.mark.parametrize(
    ("permission", "allowed"),
    [("pipeline.run", {"StartRun", "ClearRunParameterValues"}), ("run.cancel", {"CancelRun"})],
)
def test_a_service_principal_gets_only_what_it_was_granted(orders, permission, allowed):
    caller = Caller.service(orders.project, [permission])
    assert {call for call in ACCESS if answer(caller, call, orders) == OK} == allowed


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
