from datetime import datetime
from typing import Any

from django.dispatch import receiver

from console.projects.models import Environment
from pipelines.signals import revision_applied
from pipelines.spec.plans import ProjectPlan
from runs.arrivals.declarations import follow_declarations


@receiver(revision_applied)
def declare_volumes_and_rules(
    environment: Environment, plan: ProjectPlan, now: datetime, **kwargs: Any
) -> None:
    follow_declarations(environment, plan, now)
