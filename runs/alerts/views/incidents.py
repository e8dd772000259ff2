from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from django.views.decorators.http import require_safe

from console.accounts.roles import Permission
from console.errors import InvalidArgument
from console.pages import PageRequest, render_page
from runs.alerts.models import Channel, Kind
from runs.alerts.queries import SCOPE, ended_among, open_among, visible_incidents

_SHOWN = 25


@require_safe
def incidents(request: PageRequest) -> HttpResponse:
    found, kind = visible_incidents(request.actor), request.GET.get("kind", "")
    if kind and kind not in Kind.values:
        raise InvalidArgument(f"There is no such kind of incident. Choose among {', '.join(Kind.values)}.")
    if kind:
        found = found.filter(kind=kind)
    context = {
        "page": Paginator(open_among(found), _SHOWN).get_page(request.GET.get("page")),
        "ended": ended_among(found)[:_SHOWN],
        "kind": kind,
        "kinds": Kind.choices,
        "may_manage": request.actor.can_somewhere(Permission.MANAGE),
        "has_channels": Channel.objects.exists(),
    }
    return render_page(request, "alerts/incidents.html", context, part="live")


@require_safe
def incident(request: PageRequest, incident_id: int) -> HttpResponse:
    incident = get_object_or_404(visible_incidents(request.actor).select_related(*SCOPE), pk=incident_id)
    told = incident.messages.select_related("channel").order_by("pk")
    if incident.project_id is None:  # other projects' channels are told of it too
        told = told.filter(request.actor.sees("channel__project"))
    return render_page(request, "alerts/incident.html", {"incident": incident, "told": told}, part="live")
