"""The Admin page of projects: what each environment follows, and where it stands."""

from contextlib import suppress

from django import forms
from django.contrib import messages
from django.db.models import Count, Q
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import path
from django.views.decorators.http import require_safe

from console.accounts.roles import Permission
from console.administration.forms import name_input
from console.administration.pages import form_view, paged, posted, refusal_shown_on, show
from console.errors import AlreadyExists, InvalidArgument, Refusal
from console.forms import ActionForm
from console.pages import PageRequest, environment_url
from console.projects.models import Environment
from console.projects.queries import get_environment, visible_environments
from pipelines import actions


class SourceForm(ActionForm):
    source = forms.CharField(max_length=2000, widget=name_input(autofocus=True))
    branch = forms.CharField(max_length=255, required=False, widget=name_input())


class ProjectForm(SourceForm):
    slug = forms.CharField(max_length=63, required=False, widget=name_input())
    environment = forms.CharField(max_length=63, required=False, widget=name_input())


@require_safe
def projects(request: PageRequest) -> HttpResponse:
    request.actor.require_somewhere(Permission.MANAGE)
    environments = (
        visible_environments(request.actor)
        .filter(request.actor.holds(Permission.MANAGE, "project"))
        .select_related("sync__head", "sync__applied")
        .annotate(declared=Count("pipelines", filter=Q(pipelines__removed_at=None)))
    )
    may_follow = request.actor.can(Permission.MANAGE, None)
    return show(request, "projects", part="live", page=paged(request, environments), may_follow=may_follow)


@form_view
def new_project(request: PageRequest) -> HttpResponse:
    request.actor.require(Permission.MANAGE, None)
    form = ProjectForm(posted(request))
    if form.is_valid():
        with refusal_shown_on(form):
            return _after_following(request, _add(request, **form.cleaned_data))
    return show(request, "new_project", form=form)


@form_view
def change_source(request: PageRequest, slug: str, environment_name: str) -> HttpResponse:
    request.actor.require(Permission.MANAGE, None)
    environment = get_environment(request.actor, slug, environment_name)
    shown = {"source": environment.shown_source, "branch": environment.branch}
    form = SourceForm(posted(request), initial=shown)
    if form.is_valid():
        if not form.has_changed():
            return redirect("projects")
        with refusal_shown_on(form):
            # The form never shows the source's credentials. They are kept only for that same source.
            source = form.cleaned_data["source"] if "source" in form.changed_data else environment.source
            changed = actions.add_project(
                source,
                slug=slug,
                name=environment.name,
                branch=form.cleaned_data["branch"],
                replace=True,
                actor=request.actor,
            )
            return _after_following(request, changed)
    return show(request, "change_source", environment=environment, form=form)


def _add(request: PageRequest, source: str, branch: str, slug: str, environment: str) -> Environment:
    try:
        return actions.add_project(source, slug=slug, name=environment, branch=branch, actor=request.actor)
    except AlreadyExists:
        raise InvalidArgument.of(
            "environment", "The project already has an environment of that name. Choose another."
        ) from None


def _after_following(request: PageRequest, environment: Environment) -> HttpResponse:
    with suppress(Refusal):  # the next page shows why the source could not be read
        actions.sync(environment, actor=request.actor, now=request.now)
    messages.success(request, f"{environment} now follows this source.")
    return redirect(environment_url("revisions", environment))


urlpatterns = [
    path("", projects, name="projects"),
    path("new/", new_project, name="new-project"),
    path("<slug>/<environment_name>/", change_source, name="change-source"),
]
