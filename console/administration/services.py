from django.contrib import messages
from django.db.models import Count, Max, Q
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse
from django.views.decorators.http import require_safe

from console.accounts import tokens
from console.accounts.models import ServicePrincipal, Token
from console.accounts.queries import is_working, managed_services, tokens_of
from console.accounts.roles import Permission
from console.administration.forms import LifetimeForm, ServiceForm
from console.administration.pages import ask, form_view, paged, posted, refusal_shown_on, show, show_once
from console.pages import PageRequest


@require_safe
def services(request: PageRequest) -> HttpResponse:
    request.actor.require_somewhere(Permission.MANAGE)
    working = Token.objects.filter(is_working(request.now), kind=Token.Kind.SECRET)
    summarised = managed_services(request.actor).annotate(
        secrets=Count("tokens", filter=Q(tokens__in=working)), last_used_at=Max("tokens__last_used_at")
    )
    return show(request, "services", page=paged(request, summarised.order_by("name")))


@form_view
def new_service(request: PageRequest) -> HttpResponse:
    request.actor.require_somewhere(Permission.MANAGE)
    form = ServiceForm(request.actor, posted(request))
    if form.is_valid():
        with refusal_shown_on(form):
            service, secret = tokens.create_service_principal(
                **form.cleaned_data, actor=request.actor, now=request.now
            )
            return _show_secret(request, service, secret)
    return show(request, "new_service", form=form)


@require_safe
def service(request: PageRequest, service_id: int) -> HttpResponse:
    service = _get_service(request, service_id)
    return show(request, "service", service=service, page=paged(request, tokens_of(service, now=request.now)))


@form_view
def new_secret(request: PageRequest, service_id: int) -> HttpResponse:
    service = _get_service(request, service_id)
    form = LifetimeForm(posted(request))
    if form.is_valid():
        _, secret = tokens.create_secret(service, **form.cleaned_data, actor=request.actor, now=request.now)
        return _show_secret(request, service, secret)
    return show(request, "new_secret", service=service, form=form)


@form_view
def delete_service(request: PageRequest, service_id: int) -> HttpResponse:
    service = _get_service(request, service_id)
    if request.method != "POST":
        return ask(
            request,
            f"Delete the service principal {service.name}?",
            consequence="Its secrets and tokens stop working at once. Runs that it started carry on.",
            button="Delete service principal",
            back=service.get_absolute_url(),
        )
    tokens.delete_service_principal(service, actor=request.actor)
    messages.success(request, f"The service principal {service.name} is deleted.")
    return redirect("services")


def _get_service(request: PageRequest, service_id: int) -> ServicePrincipal:
    request.actor.require_somewhere(Permission.MANAGE)
    return get_object_or_404(managed_services(request.actor), pk=service_id)


def _show_secret(request: PageRequest, service: ServicePrincipal, secret: str) -> HttpResponse:
    return show_once(
        request,
        "secret_shown",
        secret,
        service=service,
        exchange_url=request.build_absolute_uri(reverse("oauth-token")),
        back=service.get_absolute_url(),
    )
