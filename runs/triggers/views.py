"""The Triggers tab, and the pages on which an admin manages an endpoint."""

from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import redirect
from django.utils.cache import add_never_cache_headers
from django.views.decorators.http import require_POST, require_safe

from console.accounts.roles import Permission
from console.administration.pages import form_view, posted, refusal_shown_on
from console.pages import PageRequest, enter_environment, render_page
from pipelines.models import Pipeline
from runs.arrivals.standings import pipeline_rule_reports
from runs.triggers import actions, queries
from runs.triggers.forms import EndpointForm, RotationForm
from runs.triggers.models import Endpoint, triggers_url

_DELIVERIES_ON_A_PAGE = 20


@require_safe
def triggers(request: PageRequest, slug: str, environment_name: str, name: str) -> HttpResponse:
    pipeline = queries.get_pipeline_even_if_removed(enter_environment(request, slug, environment_name), name)
    webhooks = queries.webhook_reports(pipeline)
    deliveries = Paginator(queries.verified_deliveries(pipeline), _DELIVERIES_ON_A_PAGE)
    context = {
        "pipeline": pipeline,
        "tab": "triggers",
        "automation": queries.automation_report(pipeline, request.now),
        "rules": pipeline_rule_reports(pipeline, request.actor, request.now),
        "webhooks": webhooks,
        "has_endpoints": any(webhook.endpoint for webhook in webhooks),
        "origin": request.build_absolute_uri("/").rstrip("/"),
        "page": deliveries.get_page(request.GET.get("page")),
        "unverified": queries.unverified_deliveries(pipeline),
    }
    return render_page(request, "triggers/triggers.html", context, part="live")


@form_view
def new_endpoint(request: PageRequest, trigger: str, **address: str) -> HttpResponse:
    pipeline = _managed_pipeline(request, **address)
    queries.get_webhook(pipeline, trigger)
    form = EndpointForm(queries.usable_services(pipeline.environment.project, request.actor), posted(request))
    if form.is_valid():
        with refusal_shown_on(form):
            endpoint, secret = actions.create_endpoint(
                pipeline,
                trigger,
                service_name=form.cleaned_data["service"],
                actor=request.actor,
                now=request.now,
            )
            return _show_secret(request, endpoint, secret)
    return _show(request, "new_endpoint", pipeline, trigger, form=form)


@form_view
def rotate_secret(request: PageRequest, trigger: str, **address: str) -> HttpResponse:
    endpoint = queries.get_endpoint(_managed_pipeline(request, **address), trigger)
    form = RotationForm(posted(request), initial={"replacing": endpoint.secret_number})
    if form.is_valid():
        with refusal_shown_on(form):
            rotated, secret = actions.rotate_secret(
                endpoint, **form.cleaned_data, actor=request.actor, now=request.now
            )
            return _show_secret(request, rotated, secret)
    return _show(request, "rotate", endpoint.pipeline, trigger, form=form, endpoint=endpoint)


@require_POST
def switch_endpoint(request: PageRequest, trigger: str, is_enabled: bool, **address: str) -> HttpResponse:
    endpoint = queries.get_endpoint(_managed_pipeline(request, **address), trigger)
    actions.set_enabled(endpoint, is_enabled, actor=request.actor)
    messages.success(request, f"The endpoint of {trigger} is {'enabled' if is_enabled else 'disabled'}.")
    return redirect(triggers_url(endpoint.pipeline))


@form_view
def delete_endpoint(request: PageRequest, trigger: str, **address: str) -> HttpResponse:
    endpoint = queries.get_endpoint(_managed_pipeline(request, **address), trigger)
    if request.method != "POST":
        return _show(request, "delete", endpoint.pipeline, trigger)
    actions.delete_endpoint(endpoint, actor=request.actor)
    messages.success(request, f"The endpoint of {trigger} is deleted.")
    return redirect(triggers_url(endpoint.pipeline))


def _managed_pipeline(request: PageRequest, slug: str, environment_name: str, name: str) -> Pipeline:
    environment = enter_environment(request, slug, environment_name)
    request.actor.require(Permission.MANAGE, environment.project)
    return queries.get_pipeline_even_if_removed(environment, name)


def _show(request: PageRequest, page: str, pipeline: Pipeline, trigger: str, **context: Any) -> HttpResponse:
    status = 400 if "form" in context and context["form"].errors else 200
    context |= {"pipeline": pipeline, "trigger": trigger, "back": triggers_url(pipeline)}
    return render_page(request, f"triggers/{page}.html", context, status=status)


def _show_secret(request: PageRequest, endpoint: Endpoint, secret: str) -> HttpResponse:
    shown = {"endpoint": endpoint, "secret": secret, "address": request.build_absolute_uri(endpoint.path)}
    response = _show(request, "secret_shown", endpoint.pipeline, endpoint.trigger, **shown)
    add_never_cache_headers(response)
    return response
