"""A pipeline `report` that watches what `orders` and `refunds` write."""

from datetime import timedelta

from django.utils import timezone

from runs.models import Run
from runs.triggers.automation import start_eager_runs
from runs.triggers.queries import automation_report
from tests.projects import asset


def declare_report(shop, sql="SELECT count(*) AS n FROM silver.orders", spec=None, **automation):
    shop.pipeline("orders", asset("silver.orders")).pipeline("refunds", asset("silver.refunds"))
    automation = {"condition": "eager", **automation}
    return shop.pipeline("report", asset("gold.report", sql), automation=automation, **(spec or {})).apply()


def look(**later):
    """One pass of the scheduler, this long from now. Returns the runs that it started."""
    before = list(Run.objects.values_list("pk", flat=True))
    start_eager_runs(timezone.now() + timedelta(**later))
    return list(Run.objects.exclude(pk__in=before))


def standing(shop, **later):
    return automation_report(shop.get("report"), timezone.now() + timedelta(**later)).standing.sentence
