from datetime import datetime, timedelta

from django.db import transaction

from runs import admission
from runs.backfills.models import Backfill, BackfillStatus
from runs.sweeps import PARAMETER_VALUES_KEPT

DRAFTS_KEPT = timedelta(days=1)


def clear_old_backfills(now: datetime) -> None:
    """Each is looked at again under its lock, because someone may be confirming or resuming it."""
    stale = Backfill.objects.filter(status=BackfillStatus.DRAFT, created_at__lt=now - DRAFTS_KEPT)
    old = Backfill.objects.filter(finished_at__lt=now - PARAMETER_VALUES_KEPT).exclude(parameters={})
    for backfill in [*stale.only("pipeline"), *old.only("pipeline")]:
        with transaction.atomic():
            admission.lock_pipeline(backfill.pipeline_id)
            stale.filter(pk=backfill.pk).delete()
            old.filter(pk=backfill.pk).update(parameters={}, parameters_cleared_at=now)
