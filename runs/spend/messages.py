"""Spend as the API's message."""

from console.api import messages
from console.api.fields import timestamp
from runs.spend.months import Spend


def spend_message(spend: Spend) -> messages.PipelineSpend:
    return messages.PipelineSpend(
        pipeline=spend.pipeline.name,
        month=f"{spend.month.start:%Y-%m}",
        cpu_core_seconds=spend.core_seconds,
        estimated_spend_usd=spend.usd,
        monthly_budget_usd=spend.cap_usd,
        cap_reached=spend.is_at_cap,
        resets_at=timestamp(spend.month.end),
    )
