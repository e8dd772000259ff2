"""A Python step that is not `retrySafe` may do what cannot be undone, so only a repair runs it again."""

from django.db.models import Exists, OuterRef, QuerySet

from pipelines.spec.plans import AssetPlan, PipelinePlan
from runs.models import Attempt, Task

NOT_TRIED_AGAIN = (
    "It is not tried again, because the step is not retrySafe and its script may have started. "
    "Check what the script did, and then use Repair to run it again."
)


def is_unsafe(asset: AssetPlan) -> bool:
    return asset.code is not None and not asset.code.retry_safe


def unsafe_steps(plan: PipelinePlan) -> list[str]:
    return [asset.name for asset in plan.assets if is_unsafe(asset)]


def begun(tasks: QuerySet[Task]) -> QuerySet[Task]:
    """Those that a worker has claimed. A lost worker cannot say how far it got, so no finer line is drawn."""
    return tasks.filter(Exists(Attempt.objects.filter(task=OuterRef("pk"), started_at__isnull=False)))
