"""An endpoint's secrets, and checking a delivery against them.

Verifying a signature needs the secret itself, so it is encrypted where a token would be hashed.
"""

import base64
import secrets
from collections.abc import Mapping
from datetime import datetime

from cryptography.fernet import Fernet, InvalidToken
from django.utils.crypto import salted_hmac
from standardwebhooks import Webhook, WebhookVerificationError

from console.errors import Unauthenticated, Unavailable
from runs.triggers.models import Endpoint

_HEADERS = ("Webhook-Id", "Webhook-Timestamp", "Webhook-Signature")


def new_secret() -> str:
    return f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}"


def seal(secret: str) -> str:
    return _cipher().encrypt(secret.encode()).decode()


def verify(endpoint: Endpoint, body: bytes, headers: Mapping[str, str], *, now: datetime) -> None:
    signed = {name: headers.get(name, "") for name in _HEADERS}
    if not all(signed.values()):
        message = "The delivery is not signed. Send Webhook-Id, Webhook-Timestamp and Webhook-Signature."
        raise Unauthenticated(message, reason="unsigned")
    for secret in _working_secrets(endpoint, now):
        try:
            Webhook(secret).verify(body, signed, json_parse=False)
        except WebhookVerificationError as error:
            # The library has one exception for every cause, and judges the timestamp first.
            if "No matching signature" not in str(error):
                message = "Webhook-Timestamp must be within 5 minutes of now, in seconds since 1970."
                raise Unauthenticated(message, reason="stale") from None
        else:
            return
    message = "The signature does not match. Sign the exact bytes of the body with the endpoint's secret."
    raise Unauthenticated(message, reason="bad_signature")


def _working_secrets(endpoint: Endpoint, now: datetime) -> list[str]:
    current = _unseal(endpoint.sealed_secret)
    if current is None:
        raise Unavailable(
            "The endpoint's secret was stored under another HEADRACE_SECRET_KEY. Ask an admin to rotate it.",
            reason="secret_unreadable",
        )
    previous = _unseal(endpoint.sealed_previous_secret) if endpoint.overlaps(now) else None
    return [current, previous] if previous else [current]


def _unseal(sealed: str) -> str | None:
    try:
        return _cipher().decrypt(sealed).decode()
    except InvalidToken:
        return None


def _cipher() -> Fernet:
    key = salted_hmac("webhook secrets", "", algorithm="sha256").digest()
    return Fernet(base64.urlsafe_b64encode(key))
