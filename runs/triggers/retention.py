from datetime import datetime, timedelta

from runs.triggers.models import Delivery, Endpoint

REFUSALS_KEPT_FOR = timedelta(days=30)


def forget_old_deliveries(now: datetime) -> None:
    """One that started a run stays, so that its Webhook-Id is recognised however late it is sent again."""
    Delivery.objects.filter(run=None, last_at__lt=now - REFUSALS_KEPT_FOR).delete()
    Endpoint.objects.filter(overlap_ends_at__lte=now).update(sealed_previous_secret="", overlap_ends_at=None)
