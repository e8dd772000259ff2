from datetime import datetime, timedelta

from django.conf import settings
from django.db.models import Exists, OuterRef, Q

from runs.arrivals.models import Batch
from runs.models import Run

BATCHES_KEPT_FOR = timedelta(days=30)
_FORGOTTEN_AT_ONCE = 500


def forget_old_batches(now: datetime) -> None:
    """A batch is kept while a repair could run with values that describe its files."""
    cutoff = now - max(BATCHES_KEPT_FOR, settings.PARAMETER_VALUES_KEPT)
    recent_repairs = Run.objects.filter(
        Q(finished_at=None) | Q(finished_at__gte=cutoff), root=OuterRef("run")
    )
    old = Batch.objects.filter(~Exists(recent_repairs), run__finished_at__lt=cutoff)
    while ids := list(old.values_list("pk", flat=True)[:_FORGOTTEN_AT_ONCE]):
        Batch.objects.filter(pk__in=ids).delete()
    Batch.objects.filter(rule=None, run=None).delete()  # of an environment that was removed
