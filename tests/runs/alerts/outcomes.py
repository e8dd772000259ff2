"""Ending runs as a worker would, without the time that an engine takes."""

from django.utils import timezone

from pipelines.plane.orders import Outcome, Receipt
from runs import attempts

GOOD = Outcome(status="succeeded", receipt=Receipt(rows=1, commit_id="1"))
BAD = Outcome(status="failed", error_class="sql_error", message="It broke.")


def finish(shop, outcome):
    while attempt := shop.claim():
        attempts.record(attempt, outcome, now=timezone.now())


def fail(shop, name="orders", **options):
    run = shop.start(name, **options)
    finish(shop, BAD)
    return run


def succeed(shop, name="orders", **options):
    run = shop.start(name, **options)
    finish(shop, GOOD)
    return run
