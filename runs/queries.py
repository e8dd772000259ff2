from django.core.exceptions import ValidationError

from console.accounts.actors import Actor
from console.errors import NotFound
from runs.models import Run


def get_run(actor: Actor, run_id: object) -> Run:
    runs = Run.objects.filter(actor.sees("project")).select_related(
        "project", "environment__project", "pipeline"
    )
    try:
        return runs.get(pk=str(run_id))
    except (Run.DoesNotExist, ValidationError):
        raise NotFound("There is no such run that you can see. Check its id.") from None
