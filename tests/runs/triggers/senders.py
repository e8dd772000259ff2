"""The other end of a webhook."""

import json
from itertools import count

from django.test import Client
from django.utils import timezone
from standardwebhooks import Webhook

from console.accounts.actors import CLI
from runs.triggers import actions
from tests.projects import asset

PAYOUT = {"data": {"region": "NO", "amount": 12.5}}


def declare_payouts(shop, **limits):
    parameters = [
        {"name": "region", "type": "enum", "values": ["EU", "NO"], "required": True},
        {"name": "amount", "type": "decimal", "min": 0, "max": 10**20},
        {"name": "source", "type": "string"},
    ]
    mapping = {
        "region": {"from": "/data/region"},
        "amount": {"from": "/data/amount"},
        "source": {"value": "bank"},
    }
    webhook = {"name": "payout", "parameters": mapping, **({"limits": limits} if limits else {})}
    payouts = asset("bronze.payouts", "SELECT getvariable('region') AS region")
    return shop.pipeline("payouts", payouts, parameters=parameters, triggers={"webhooks": [webhook]})


def signed_headers(secret, webhook_id, body, at=None):
    at = at or timezone.now()
    return {
        "Webhook-Id": webhook_id,
        "Webhook-Timestamp": str(int(at.timestamp())),
        "Webhook-Signature": Webhook(secret).sign(webhook_id, at, body),
    }


class Sender:
    def __init__(self, shop, **options):
        self.endpoint, self.secret = actions.create_endpoint(
            shop.get("payouts"), "payout", actor=CLI, now=timezone.now(), **options
        )
        self._numbers = count(1)

    def post(self, body, headers):
        client = Client(enforce_csrf_checks=True)
        return client.generic("POST", self.endpoint.path, body, "application/json", headers=headers)

    def send(self, body=PAYOUT, *, webhook_id=None, secret=None, at=None):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        webhook_id = webhook_id or f"msg_{next(self._numbers)}"
        return self.post(body, signed_headers(secret or self.secret, webhook_id, body, at))


def refusal(response):
    assert response.json()["message"]
    return response.status_code, response["rl-error-reason"]
