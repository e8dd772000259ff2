"""The Admin page of workers and schedulers."""

from django.db.models import Count, Exists, OuterRef
from django.http import HttpResponse
from django.urls import path
from django.views.decorators.http import require_safe

from console.accounts.roles import Permission
from console.administration.pages import show
from console.pages import PageRequest
from runs.models import Attempt, Process
from runs.processes import alive
from runs.states import AttemptStatus


@require_safe
def processes(request: PageRequest) -> HttpResponse:
    request.actor.require_somewhere(Permission.MANAGE)
    running = Attempt.objects.filter(status=AttemptStatus.RUNNING)
    busy = dict(running.values_list("worker").annotate(Count("pk")))
    return show(
        request,
        "processes",
        part="live",
        workers=[(worker, busy.get(worker.name, 0)) for worker in _living_first(Process.Role.WORKER)],
        schedulers=_living_first(Process.Role.SCHEDULER),
        queued=Attempt.objects.filter(status=AttemptStatus.QUEUED).count(),
    )


def _living_first(role: Process.Role) -> list[Process]:
    known = Process.objects.filter(role=role).annotate(is_alive=Exists(alive(role).filter(pk=OuterRef("pk"))))
    return list(known.order_by("-is_alive", "name"))


urlpatterns = [path("", processes, name="processes")]
