"""Carrying out a request once, however often it is sent."""

import json
from collections.abc import Callable

from django.db import transaction
from django.utils.crypto import salted_hmac

from console.accounts.actors import Actor
from console.errors import AlreadyExists
from console.models import IdempotencyKey
from console.text import checked_text


@transaction.atomic
def once(
    perform: Callable[[], object], *, actor: Actor, project: str, call: str, key: str, body: object
) -> tuple[str, bool]:
    """The id that `perform` returns, and whether it is a replay. With no key, every request is a new one."""
    key = checked_text("idempotency key", key, longest=200)
    if not key:
        return str(perform()), False
    # Keyed, because a plain hash of the body would let a reader guess parameter values.
    digest = salted_hmac("idempotency", json.dumps(body, sort_keys=True), algorithm="sha256").hexdigest()
    # The unique constraint makes a concurrent twin wait here until the first has committed.
    record, created = IdempotencyKey.objects.get_or_create(
        principal=actor.principal, project=project, call=call, key=key, defaults={"body_digest": digest}
    )
    if created:
        record.result = str(perform())
        record.save(update_fields=["result"])
    elif not record.body_digest:
        raise AlreadyExists(
            "This key's run has been removed by retention. Send a new key to run it again.",
            reason="idempotency_key_reused",
        )
    elif record.body_digest != digest:
        raise AlreadyExists(
            "This idempotency key was used for a different request. Send a new key.",
            reason="idempotency_key_reused",
        )
    return record.result, not created


def reserve(*, actor: Actor, project: str, call: str, key: str, body: object) -> None:
    """For a request that is harmless to repeat: refuses only a key that was used for a different one.

    Call inside the action's transaction, so that a refusal leaves the key unused.
    """
    once(lambda: "", actor=actor, project=project, call=call, key=key, body=body)
