"""A partitioned pipeline, and short ways to backfill it."""

from django.utils import timezone

from console.accounts.actors import CLI
from runs.backfills import actions, queries
from runs.backfills.selection import Selection
from runs.models import Run
from tests.projects import asset

DAILY = {"kind": "time", "granularity": "daily", "start": "2024-01-01", "column": "day"}


def declare_daily(folder, *, fails_on="", materialization="snapshot", partitions=None, **spec):
    sql = (
        "SELECT getvariable('rl_partition_start') AS day, "
        f"CASE WHEN getvariable('rl_partition_key') = '{fails_on}' THEN error('no data') "
        "ELSE getvariable('label') END AS label"
    )
    spec.setdefault("parameters", [{"name": "label", "type": "string", "default": "plain", "maxLength": 20}])
    folder.table("gold.days", day="date", label="string")
    partitions = DAILY | (partitions or {})
    return folder.pipeline("daily", asset("gold.days", sql, materialization), partitions=partitions, **spec)


def start(shop, first="2024-01-01", last="2024-01-03", *, keys=(), only=(), actor=CLI, **options):
    selection = Selection(keys=keys, only=only) if keys else Selection(first, last, only=only)
    return actions.start_backfill(shop.get("daily"), selection, actor=actor, now=timezone.now(), **options)[0]


def confirm(draft, digest=None):
    return actions.confirm_backfill(draft, digest=digest or draft.digest, actor=CLI, now=timezone.now())


def cancel(backfill, **options):
    return actions.cancel_backfill(backfill, actor=CLI, now=timezone.now(), **options)


def resume(backfill, **options):
    return actions.resume_backfill(backfill, actor=CLI, now=timezone.now(), **options)


def standing(backfill):
    """Its status now, and those of its counts that are not zero."""
    backfill.refresh_from_db()
    return backfill.status, {status: count for status, count in queries.counts_of(backfill).items() if count}


def runs(*fields):
    return list(Run.objects.order_by("number").values_list(*fields, flat=len(fields) == 1))
