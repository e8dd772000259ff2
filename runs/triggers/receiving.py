"""The public address of an endpoint. It answers in JSON, with the API's errors."""

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, JsonResponse
from django.utils import timezone
from django.views.decorators.csrf import csrf_exempt

from console.api.errors import MethodNotAllowed, error_response
from runs.triggers import deliveries


@login_not_required
@csrf_exempt  # no cookie plays a part
def webhook(request: HttpRequest, endpoint_id: str) -> JsonResponse:
    if request.method != "POST":
        return error_response(MethodNotAllowed(("POST",)))
    try:
        body = request.read(deliveries.MAX_BODY_BYTES + 1)
        run, replayed = deliveries.receive(endpoint_id, body, request.headers, now=timezone.now())
    except Exception as error:
        response = error_response(error)
        del response["WWW-Authenticate"]  # a bearer token is of no use here
        if isinstance(error, deliveries.OverCeiling):
            response["Retry-After"] = str(error.retry_after_seconds)
        return response
    return JsonResponse({"runId": str(run.pk), "replayed": replayed}, status=200 if replayed else 202)
