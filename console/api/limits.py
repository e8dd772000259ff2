"""Limits on how fast one caller may do something, and on how much of it at once."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db import transaction

from console.accounts.actors import Actor
from console.api.models import LimitedRequest
from console.errors import ResourceExhausted
from console.locks import lock_for_transaction

# Also how long a request whose process died goes on counting as under way.
_WINDOW = timedelta(minutes=1)


@dataclass(frozen=True)
class Limit:
    what: str  # a plural, such as "file reads"
    per_minute: int
    at_once: int

    @contextmanager
    def counting(self, actor: Actor, *, now: datetime) -> Iterator[None]:
        """Raises ResourceExhausted, and then the request does not count."""
        # A person's tokens share one allowance, or more tokens would buy more.
        caller = f"user:{actor.user.pk}" if actor.user else actor.principal
        request = self._admit(f"{self.what} of {caller}", now)
        try:
            yield
        finally:
            LimitedRequest.objects.filter(pk=request.pk).update(finished=True)

    @transaction.atomic
    def _admit(self, bucket: str, now: datetime) -> LimitedRequest:
        lock_for_transaction(bucket, shared=False)
        requests = LimitedRequest.objects.filter(bucket=bucket)
        requests.filter(started_at__lte=now - _WINDOW).delete()
        finished = list(requests.values_list("finished", flat=True))
        if len(finished) >= self.per_minute:
            raise ResourceExhausted(
                f"The limit is {self.per_minute} {self.what} a minute. Wait, then try again.",
                reason="rate_limited",
            )
        if finished.count(False) >= self.at_once:
            raise ResourceExhausted(
                f"The limit is {self.at_once} {self.what} at once. Try again when one has ended.",
                reason="too_many_at_once",
            )
        return requests.create(bucket=bucket, started_at=now)
