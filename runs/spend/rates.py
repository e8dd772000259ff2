"""Turning core-seconds into dollars."""

from collections.abc import Iterable, Mapping
from decimal import Decimal

from runs.models import Attempt
from runs.spend.models import Rate

DEFAULT_RATES = {"duckdb": Decimal("0.05"), "spark": Decimal("0.10")}  # US dollars for a core-hour

Rates = Mapping[str, Decimal]


def current_rates() -> Rates:
    return DEFAULT_RATES | dict(Rate.objects.values_list("engine", "usd_per_core_hour"))


def price(engine: str, core_seconds: float, rates: Rates) -> float:
    """Work on no engine that has a rate used a worker's cores, as DuckDB does."""
    return core_seconds * float(rates.get(engine, rates["duckdb"])) / 3600


def price_of(attempts: Iterable[Attempt], rates: Rates | None = None) -> float | None:
    """None if none of them was measured."""
    measured = [
        (each.engine, each.cpu_core_seconds) for each in attempts if each.cpu_core_seconds is not None
    ]
    if not measured:
        return None
    rates = rates or current_rates()
    return sum(price(engine, core_seconds, rates) for engine, core_seconds in measured)


def dollars(amount: float) -> str:
    """To the cent, or under a dollar to a hundredth of one, since most runs cost less than a cent."""
    if 0 < amount < 0.0001:
        return "< $0.0001"
    if amount >= 1:
        return f"${amount:,.2f}"
    return f"${amount:.4f}".removesuffix("0").removesuffix("0")


def plain(rate: Decimal) -> str:
    """As it would be typed."""
    return f"{rate.normalize():f}"
