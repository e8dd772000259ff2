"""The pages for a request that could not be served."""

import sys

from django.core.exceptions import DisallowedHost
from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.template.loader import render_to_string

from console.api import API_PREFIX
from console.api.errors import error_response
from console.errors import InvalidArgument, NotFound, PermissionDenied, Refusal

_HEADINGS = {403: ("lock", "Not allowed"), 404: ("search-x", "Not found")}


def refused(request: HttpRequest, refusal: Refusal) -> HttpResponse:
    icon, heading = _HEADINGS.get(refusal.http_status, ("circle-alert", "That did not work"))
    context = {
        "layout": "frame/page.html" if hasattr(request, "actor") else "frame/bare.html",
        "icon": icon,
        "heading": heading,
        "message": refusal.message,
    }
    return render(request, "errors/refused.html", context, status=refusal.http_status)


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    return refused(request, NotFound("There is no page at this address. Check the link."))


def forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    return refused(request, PermissionDenied("Your role does not allow this. Ask an admin."))


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    return _without_frame(
        403, "This form has expired", "Nothing was changed. Go back, reload the page and send it again."
    )


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    message = "The console could not read this request. Check the address."
    if isinstance(exception, DisallowedHost):
        message = "Headrace is not served under this host name. Use the one in HEADRACE_PUBLIC_URL."
    if request.path_info.startswith(API_PREFIX):
        return error_response(InvalidArgument(message))
    return _without_frame(400, "Bad request", message)


def server_error(request: HttpRequest) -> HttpResponse:
    if isinstance(sys.exception(), OperationalError | InterfaceError):
        message = "The database is not answering. Try again shortly."
        if request.accepts("text/html") and not request.path_info.startswith("/oauth/"):
            return _without_frame(503, "Unavailable", message)
        return JsonResponse({"error": "temporarily_unavailable", "error_description": message}, status=503)
    return _without_frame(500, "Something went wrong", "The server's log has the details. Try again.")


def _without_frame(status: int, heading: str, message: str) -> HttpResponse:
    """Touches neither the request nor the database, since either may be what is broken."""
    context = {"layout": "frame/bare.html", "icon": "circle-alert", "heading": heading, "message": message}
    return HttpResponse(render_to_string("errors/refused.html", context), status=status)
