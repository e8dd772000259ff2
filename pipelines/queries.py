from django.db.models import QuerySet

from console.errors import NotFound
from console.projects.models import Environment
from pipelines.models import Pipeline, SyncState
from pipelines.spec.suggestions import did_you_mean


def declared_pipelines(environment: Environment) -> QuerySet[Pipeline]:
    return environment.pipelines.filter(removed_at=None).select_related("version").order_by("name")


def get_pipeline(environment: Environment, name: str) -> Pipeline:
    if pipeline := declared_pipelines(environment).filter(name=name).first():
        return pipeline
    names = list(declared_pipelines(environment).values_list("name", flat=True))
    hint = did_you_mean(name, names) or f"It has {', '.join(names[:10]) or 'none'}."
    raise NotFound(f"{environment} has no pipeline {name!r}. {hint}".rstrip())


def sync_state(environment: Environment) -> SyncState | None:
    """None until the first sync."""
    return SyncState.objects.select_related("head", "applied").filter(environment=environment).first()
