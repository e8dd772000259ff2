from collections.abc import Callable

from django.conf import settings
from django.http import Http404, HttpRequest, HttpResponse
from django.urls import reverse
from django.utils import timezone
from django_htmx.http import HttpResponseClientRefresh

from console import preferences
from console.accounts.sessions import actor_of
from console.api import API_PREFIX
from console.error_pages import not_found, refused
from console.errors import Refusal
from console.pages import PageRequest


def content_security_policy(
    get_response: Callable[[HttpRequest], HttpResponse],
) -> Callable[[HttpRequest], HttpResponse]:
    def add_policy(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        response.setdefault("Content-Security-Policy", settings.CONTENT_SECURITY_POLICY)
        return response

    return add_policy


class PageMiddleware:
    """Makes a request a `PageRequest`, and a refusal a page."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: PageRequest) -> HttpResponse:
        request.now, request.environment = timezone.now(), None
        if request.path_info.startswith(API_PREFIX):
            return self.get_response(request)  # it finds its own caller, and never answers with a page
        if request.user.is_authenticated:
            request.actor = actor_of(request, now=request.now)
        with timezone.override(preferences.zone_named(request.COOKIES.get(preferences.ZONE_COOKIE, ""))):
            response = self.get_response(request)
        if not request.htmx:
            self.remember_environment(request, response)
        elif response.get("Location", "").startswith(reverse(settings.LOGIN_URL)):
            # The session ended under an open page. htmx would put the sign-in page inside it.
            return HttpResponseClientRefresh()
        return response

    def remember_environment(self, request: PageRequest, response: HttpResponse) -> None:
        last = request.COOKIES.get(preferences.ENVIRONMENT_COOKIE)
        if request.environment and str(request.environment.pk) != last:
            preferences.remember(response, preferences.ENVIRONMENT_COOKIE, str(request.environment.pk))

    def process_view(self, request: PageRequest, view: object, *arguments: object) -> HttpResponse | None:
        # Pages look up the names in their address, and PostgreSQL refuses a NUL even in a comparison.
        if "\0" in request.path and getattr(view, "login_required", True):
            return not_found(request, Http404())
        return None

    def process_exception(self, request: PageRequest, exception: Exception) -> HttpResponse | None:
        return refused(request, exception) if isinstance(exception, Refusal) else None
