from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt
from protobuf import DescMethod

from console.api import calls
from console.api.callers import caller_of
from console.api.errors import (
    MethodNotAllowed,
    UnknownCall,
    UnsupportedMediaType,
    error_response,
)
from console.api.transport import exchange


@login_not_required
@csrf_exempt  # `caller_of` makes the check, for the calls that rely on a cookie
@never_cache
def run_service(request: HttpRequest, name: str) -> HttpResponse:
    try:
        method = _method(request, name)
        now = timezone.now()
        actor = caller_of(request, now=now)
        handler = calls.handlers()[name]
        return exchange(request, method, lambda message: handler(message, actor=actor, now=now))
    except Exception as error:
        return error_response(error)


def _method(request: HttpRequest, name: str) -> DescMethod:
    if name not in calls.METHODS:
        raise UnknownCall("RunService has no such call. Check the path.", reason="unknown_call")
    method = calls.METHODS[name]
    allowed = ("GET", "POST") if calls.only_reads(method) else ("POST",)
    if request.method not in allowed:
        raise MethodNotAllowed(allowed)
    if request.method == "POST" and request.content_type not in ("application/json", "application/proto"):
        raise UnsupportedMediaType
    return method
