import json
import shutil
from datetime import timedelta
from uuid import uuid4

import pytest
from django.db.models import F
from django.test import Client
from django.utils import timezone

from console.accounts import tokens
from console.accounts.actors import CLI
from console.audit.models import AuditRecord
from holds.actions import place_hold
from runs.models import Run
from runs.triggers import actions, deliveries
from runs.triggers.models import Delivery, Endpoint
from runs.triggers.retention import forget_old_deliveries
from runs.triggers.signatures import new_secret
from tests.api.callers import Caller
from tests.projects import asset
from tests.runs.triggers.senders import PAYOUT, Sender, declare_payouts, refusal, signed_headers


def values_of(run):
    return {parameter["name"]: parameter["value"] for parameter in run.parameters}


def test_a_signed_delivery_starts_a_run_as_the_endpoints_principal_with_exact_numbers(sender, engineer):
    response = sender.send(b'{"data": {"region": "NO", "amount": 12345678901234567890.10}}')
    run = Run.objects.get()
    assert (response.status_code, response.json()) == (202, {"runId": str(run.pk), "replayed": False})
    assert values_of(run) == {"region": "NO", "amount": "12345678901234567890.10", "source": "bank"}
    assert Caller.with_token(engineer).call("GetRun", runId=str(run.pk))["run"]["trigger"] == {
        "kind": "TRIGGER_KIND_WEBHOOK",
        "principal": f"service:{sender.endpoint.service_id}",
        "webhook": {"endpointId": str(sender.endpoint.pk), "webhookId": "msg_1"},
    }


def test_a_boolean_is_read_from_inside_an_array(shop):
    webhook = {"name": "payout", "parameters": {"live": {"from": "/events/1/a~1b"}}}
    parameters = [{"name": "live", "type": "boolean"}]
    shop.pipeline("payouts", asset("bronze.payouts"), parameters=parameters, triggers={"webhooks": [webhook]})
    Sender(shop.apply()).send({"events": [0, {"a/b": False}]})
    assert values_of(Run.objects.get()) == {"live": "false"}


def test_a_repeated_id_gives_the_same_run_whatever_its_body_and_however_late(sender):
    first = sender.send(webhook_id="once").json()
    forget_old_deliveries(timezone.now() + timedelta(days=400))
    again = sender.send({}, webhook_id="once")
    assert (again.status_code, again.json()) == (200, {**first, "replayed": True})
    assert (Run.objects.count(), Delivery.objects.get().times) == (1, 2)


def test_a_refused_id_can_be_sent_again(sender):
    assert [sender.send(body, webhook_id="again").status_code for body in ({}, PAYOUT)] == [400, 202]


def test_a_delivery_that_cannot_be_verified_is_refused_and_starts_nothing(sender):
    body, now = json.dumps(PAYOUT).encode(), timezone.now()
    good = signed_headers(sender.secret, "msg", body)
    answers = [
        (sender.post(body, {}), 401, "unsigned"),
        (sender.send(at=now - timedelta(minutes=6)), 401, "stale"),
        (sender.send(at=now + timedelta(minutes=6)), 401, "stale"),
        (sender.post(body, good | {"Webhook-Timestamp": "nan"}), 401, "stale"),
        (sender.send(secret=new_secret()), 401, "bad_signature"),
        (sender.post(body + b" ", good), 401, "bad_signature"),
        (sender.post(body, good | {"Webhook-Signature": "v1,\xff,, ="}), 401, "bad_signature"),
        (sender.send(webhook_id="a\0b"), 400, "bad_webhook_id"),
        (sender.send(webhook_id="a" * 201), 400, "bad_webhook_id"),
        (sender.send(b" " * deliveries.MAX_BODY_BYTES + body), 413, "too_large"),
        (Client().get(sender.endpoint.path), 405, "method_not_allowed"),
        (Client().post(f"/webhooks/{uuid4()}"), 404, "not_found"),
        (Client().post("/webhooks/%00"), 404, "not_found"),
    ]
    assert [refusal(response) for response, *_ in answers] == [answer[1:] for answer in answers]
    assert not Run.objects.exists()


def test_a_body_that_is_not_plain_json_is_refused(sender):
    for body in (b"", b"region=NO", b"\xff\xfe{}", b'{"amount": NaN}'):
        assert refusal(sender.send(body)) == (400, "not_json")
    for depth in (65, 200_000):
        assert refusal(sender.send(b"[" * depth + b"]" * depth)) == (400, "too_deep")
    assert refusal(sender.send(b"[" * 64 + b"]" * 64)) == (400, "bad_parameter")
    assert not Run.objects.exists()


def test_a_bad_value_is_refused_by_its_parameters_name_and_is_never_repeated(sender):
    regions = [None, {"k": "hunter2"}, ["hunter2"], "hunter2", "hunter2\0", "hunter2\ud800", 7]
    for data in [*({"region": region, "amount": 1} for region in regions), {"amount": 1}, "hunter2"]:
        response = sender.send({"data": data})
        assert refusal(response) == (400, "bad_parameter")
        assert "Parameter region:" in response.json()["message"]
        assert b"hunter2" not in response.content
    assert "hunter2" not in str([*Delivery.objects.values(), *AuditRecord.objects.values()])
    assert not Run.objects.exists()


def test_at_most_five_runs_are_active_and_held_ones_count(shop, sender):
    place_hold(shop.project, reason="Bad data", duration=timedelta(hours=1), actor=CLI, now=timezone.now())
    *accepted, refused = (sender.send() for _ in range(6))
    assert list(Run.objects.values_list("status", flat=True)) == ["held"] * len(accepted)
    assert (refusal(refused), refused["Retry-After"]) == ((429, "too_many_active_runs"), "30")
    assert sender.send(webhook_id="msg_1").status_code == 200


def test_the_hourly_ceiling_says_when_the_oldest_start_leaves_the_hour(shop):
    sender = Sender(declare_payouts(shop, startsPerHour=2, activeRuns=1).apply())

    def send_after(minutes):
        shop.work()
        Delivery.objects.update(first_at=F("first_at") - timedelta(minutes=minutes))
        return sender.send()

    assert [send_after(0).status_code, send_after(40).status_code] == [202, 202]
    refused = send_after(0)
    assert refusal(refused) == (429, "too_many_starts")
    assert 0 < int(refused["Retry-After"]) <= 20 * 60
    assert send_after(20).status_code == 202


def test_junk_shares_one_row_and_pushes_out_nothing(sender, monkeypatch):
    monkeypatch.setattr(deliveries, "MAX_REFUSALS_KEPT", 2)
    sender.send()
    for _ in range(3):
        sender.send({})
    for _ in range(20):
        sender.send(secret=new_secret())
    assert sorted(Delivery.objects.values_list("webhook_id", "reason", "times")) == [
        ("", "bad_signature", 20),
        ("msg_1", "", 1),
        ("msg_3", "bad_parameter", 1),
        ("msg_4", "bad_parameter", 1),
    ]
    forget_old_deliveries(timezone.now() + timedelta(days=31))
    assert Delivery.objects.get().webhook_id == "msg_1"


def test_the_old_secret_works_until_the_overlap_ends(sender):
    _, secret = actions.rotate_secret(sender.endpoint, actor=CLI, now=timezone.now())
    assert [sender.send().status_code, sender.send(secret=secret).status_code] == [202, 202]
    Endpoint.objects.update(overlap_ends_at=F("overlap_ends_at") - timedelta(hours=24))
    assert [sender.send().status_code, sender.send(secret=secret).status_code] == [401, 202]
    forget_old_deliveries(timezone.now())
    assert Endpoint.objects.get().sealed_previous_secret == ""


def test_the_secret_is_unreadable_without_the_installations_key_until_it_is_rotated(sender, settings):
    stored = str([*Endpoint.objects.values(), *AuditRecord.objects.values()])
    assert sender.secret.removeprefix("whsec_") not in stored
    settings.SECRET_KEY = "another key"
    assert refusal(sender.send()) == (503, "secret_unreadable")
    _, secret = actions.rotate_secret(sender.endpoint, actor=CLI, now=timezone.now())
    assert sender.send(secret=secret).status_code == 202


@pytest.mark.parametrize("gone", ["trigger", "pipeline"])
def test_an_endpoint_refuses_for_as_long_as_its_trigger_is_not_declared(shop, sender, gone):
    if gone == "pipeline":
        shutil.rmtree(shop.path / "pipelines/payouts")
    shop.pipeline("payouts" if gone == "trigger" else "other", asset("bronze.payouts")).apply()
    assert refusal(sender.send()) == (400, "trigger_not_declared")
    shutil.rmtree(shop.path / "pipelines")
    declare_payouts(shop).apply()
    assert sender.send().status_code == 202


def test_an_endpoint_stops_with_its_service_principal(sender):
    tokens.delete_service_principal(sender.endpoint.service, actor=CLI)
    assert refusal(sender.send()) == (403, "principal_deleted")
