from collections.abc import Mapping
from datetime import datetime
from decimal import Decimal

from django import forms
from django.core.exceptions import ValidationError
from django.db import transaction

from console.accounts.actors import Actor
from console.accounts.roles import Permission
from console.audit.actions import record
from console.errors import InvalidArgument
from console.locks import lock_for_transaction
from runs.spend.models import Rate
from runs.spend.rates import DEFAULT_RATES, current_rates, plain
from runs.sweeps import admit_waiting_runs

_AMOUNT = forms.DecimalField(min_value=0, max_value=100_000, decimal_places=6)


def set_rates(given: Mapping[str, str], *, actor: Actor, now: datetime) -> None:
    """Dollars for a core-hour, by engine. They price the month so far, and so may free or hold runs."""
    actor.require(Permission.MANAGE, None)
    rates = {engine: _checked(engine, text) for engine, text in given.items()}
    with transaction.atomic():
        lock_for_transaction("rates", shared=False)
        before = current_rates()
        for engine, rate in rates.items():
            if rate != before[engine]:
                Rate(engine, rate).save()
                record(
                    actor, "rate.set", None, engine, usd_per_core_hour=plain(rate), was=plain(before[engine])
                )
    admit_waiting_runs(now)


def _checked(engine: str, text: str) -> Decimal:
    if engine not in DEFAULT_RATES:
        raise InvalidArgument(f"There is no engine {engine!r}. Name {' or '.join(DEFAULT_RATES)}.")
    try:
        return abs(_AMOUNT.clean(text))  # -0 is 0
    except ValidationError:
        raise InvalidArgument.of(
            engine, "A rate is a number of dollars from 0 to 100000, with up to 6 decimals, such as 0.05."
        ) from None
