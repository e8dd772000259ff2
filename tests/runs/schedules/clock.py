"""A shop whose revisions and ticks happen at the times that a test names."""

from datetime import UTC, datetime

from console.accounts.actors import CLI
from pipelines import actions as sources
from pipelines.tables.actions import reconcile
from runs.schedules.ticking import fire_due_ticks
from tests.projects import asset


def at(clock, day="2026-03-02"):
    return datetime.fromisoformat(f"{day} {clock}").replace(tzinfo=UTC)


def apply(shop, clock):
    revision = sources.sync(shop.environment, actor=CLI, now=at(clock))
    assert revision.applied, revision.findings
    reconcile(shop.environment)


def declare(shop, clock="00:30", *, name="orders", spec=None, **schedule):
    """An hourly pipeline, unless `cron` says otherwise."""
    written = asset(f"gold.{name}", "SELECT getvariable('rl_scheduled_for') AS at")
    shop.pipeline(name, written, schedule={"cron": "@hourly", **schedule}, **(spec or {}))
    apply(shop, clock)
    return shop.get(name)


def tick(*clocks):
    for clock in clocks:
        fire_due_ticks(at(clock))


def outcomes(pipeline):
    return {f"{tick.scheduled_for:%H:%M}": tick.outcome for tick in pipeline.ticks.order_by("scheduled_for")}


def last_tick(pipeline):
    return pipeline.ticks.latest("scheduled_for")


def runs(pipeline):
    """Each run's scheduled time and status, in the order started."""
    started = pipeline.runs.order_by("number")
    return [(run.scheduled_for and f"{run.scheduled_for:%H:%M}", run.status) for run in started]
