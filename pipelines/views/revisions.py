from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST, require_safe

from console.errors import PermissionDenied, Refusal
from console.pages import PageRequest, enter_environment, environment_url, render_page
from pipelines import actions
from pipelines.queries import sync_state

_PAGE_SIZE = 25


@require_safe
def revisions(request: PageRequest, slug: str, environment_name: str) -> HttpResponse:
    environment = enter_environment(request, slug, environment_name)
    page = Paginator(environment.revisions.order_by("-pk"), _PAGE_SIZE).get_page(request.GET.get("page"))
    context = {"page": page, "state": sync_state(environment)}
    return render_page(request, "pipelines/revisions.html", context, part="live")


@require_POST
def sync(request: PageRequest, slug: str, environment_name: str) -> HttpResponse:
    environment = enter_environment(request, slug, environment_name)
    try:
        revision = actions.sync(environment, actor=request.actor, now=request.now)
    except PermissionDenied:
        raise
    except Refusal as refusal:
        messages.error(request, refusal.message)
    else:
        if revision.applied:
            messages.success(request, f"Up to date at {revision}.")
        else:
            messages.error(request, f"Commit {revision} was refused. Fix its findings and sync again.")
    return redirect(environment_url("revisions", environment))
