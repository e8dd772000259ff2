"""ListRuns and its filters."""

from collections.abc import Iterable
from datetime import datetime
from itertools import product
from uuid import UUID

from django.db.models import Q, QuerySet
from protobuf import Enum

from console.accounts.actors import Actor
from console.accounts.roles import Permission
from console.api import messages
from console.api.fields import moment
from console.api.paging import Pager
from console.api.targets import named_project
from console.errors import InvalidArgument, NotFound, PermissionDenied
from console.projects.models import Environment
from console.projects.queries import get_environment
from pipelines.models import Pipeline
from pipelines.tables.access import access_of
from runs.arrivals.queries import get_rule
from runs.models import Run
from runs.paging import page_of
from runs.rpc.describing import listed_runs


def list_runs(request: messages.ListRunsRequest, *, actor: Actor, now: datetime) -> messages.ListRunsResponse:
    runs, among = _in_scope(request, actor)
    runs = _filtered(runs, request)
    pager = Pager(request)
    page = page_of(runs, before=pager.after or "", size=pager.size, among=among)
    return messages.ListRunsResponse(
        runs=listed_runs(page.runs, actor, with_tasks=request.view == messages.RunView.WITH_TASK_STATES),
        next_page_token=pager.token(page.older) if page.older else "",
    )


def _in_scope(request: messages.ListRunsRequest, actor: Actor) -> tuple[QuerySet[Run], list[Q]]:
    """Filtered by the narrowest name alone, so that the database walks that name's index.

    The filters that have indexes of their own come apart, as conditions for `page_of`.
    """
    project = named_project(request.project, Permission.READ, actor)
    environment = get_environment(actor, project.slug, request.environment) if request.environment else None
    principal = _principal_of_rule(request, environment, actor) if request.storage_rule else request.principal
    filters = {
        "status": _words("statuses", request.statuses),
        "trigger_kind": _words("triggers", request.triggers),
        "principal": {principal} - {""},
    }
    choices = [[(column, value) for value in sorted(values)] for column, values in filters.items() if values]
    among = [Q(*combination) for combination in product(*choices)]
    if not request.pipeline:
        if not choices:
            return (environment or project).runs.all(), []
        environments = [environment] if environment else project.environments.all()
        among = [Q(condition, environment=each) for each in environments for condition in among]
        return Run.objects.all() if among else Run.objects.none(), among
    # A pipeline that is no longer declared still has its runs.
    pipelines = (
        environment.pipelines if environment else Pipeline.objects.filter(environment__project=project)
    )
    named = list(pipelines.filter(name=request.pipeline).values_list("pk", flat=True))
    if not named:
        raise NotFound(f"{environment or project} has no pipeline {request.pipeline!r}.")
    return Run.objects.filter(pipeline__in=named), among


def _filtered(runs: QuerySet[Run], request: messages.ListRunsRequest) -> QuerySet[Run]:
    since, until = (None if end is None else moment(end) for end in (request.since, request.until))
    if since and until and since > until:
        raise InvalidArgument.of("until", "The time in until must not come before the one in since.")
    conditions = {
        "created_at__gte": since,
        "created_at__lt": until,
    }
    runs = runs.filter(**{lookup: value for lookup, value in conditions.items() if value})
    try:
        if request.backfill_id:
            runs = runs.filter(backfill_id=UUID(request.backfill_id))
        if request.root_run_id:
            runs = runs.filter(Q(root=UUID(request.root_run_id)) | Q(pk=UUID(request.root_run_id)))
    except ValueError:
        return runs.none()  # nothing has such an id
    return runs


def _words(field: str, values: Iterable[Enum]) -> set[str]:
    words = {value.name.lower() for value in values}
    if "unspecified" in words:
        raise InvalidArgument.of(field, f"No run is UNSPECIFIED. Leave {field} out to list every run.")
    return words


def _principal_of_rule(
    request: messages.ListRunsRequest, environment: Environment | None, actor: Actor
) -> str:
    if environment is None:
        raise InvalidArgument.of("environment", "A storage rule is named within an environment. Name it too.")
    if request.principal:
        raise InvalidArgument.of("storageRule", "Filter by storageRule or by principal, not by both.")
    if actor.kind == "service":
        raise PermissionDenied("A service principal cannot read storage rules. Leave storageRule out.")
    return get_rule(access_of(actor, environment), request.storage_rule).principal
