"""The Admin page of workers and schedulers."""

from collections import Counter

from django.db.models import Count, Exists, OuterRef, QuerySet
from django.http import HttpResponse
from django.urls import path
from django.views.decorators.http import require_safe

from console.accounts.roles import Permission
from console.administration.pages import show
from console.pages import PageRequest
from runs.models import Attempt, Process
from runs.needs import Needs, needs_of
from runs.planes import remedy_for
from runs.processes import alive
from runs.states import AttemptStatus


@require_safe
def processes(request: PageRequest) -> HttpResponse:
    request.actor.require_somewhere(Permission.MANAGE)
    running = Attempt.objects.filter(status=AttemptStatus.RUNNING)
    busy = dict(running.values_list("worker").annotate(Count("pk")))
    queued = Attempt.objects.filter(status=AttemptStatus.QUEUED)
    return show(
        request,
        "processes",
        part="live",
        workers=[(worker, busy.get(worker.name, 0)) for worker in _living_first(Process.Role.WORKER)],
        schedulers=_living_first(Process.Role.SCHEDULER),
        queued=queued.filter(is_stranded=False).count(),
        stranded=_stranded_by_needs(queued.filter(is_stranded=True)),
    )


def _stranded_by_needs(stranded: QuerySet[Attempt]) -> list[tuple[int, str, str]]:
    """How many wait for each kind of worker, that kind in words, and how to get one."""
    counts: Counter[Needs] = Counter()
    for version_id, name, count in stranded.values_list("task__run__version", "task__name").annotate(
        Count("pk")
    ):
        counts[needs_of(version_id, name)] += count
    return [(count, needs.in_words, remedy_for(needs)) for needs, count in counts.most_common()]


def _living_first(role: Process.Role) -> list[Process]:
    known = Process.objects.filter(role=role, has_left=False).annotate(
        is_alive=Exists(alive(role).filter(pk=OuterRef("pk")))
    )
    return list(known.order_by("-is_alive", "name"))


urlpatterns = [path("", processes, name="processes")]
