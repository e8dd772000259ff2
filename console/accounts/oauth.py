"""OAuth 2's client credentials grant (RFC 6749, section 4.4), for service principals."""

import base64
from urllib.parse import unquote_plus

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, JsonResponse
from django.utils import timezone
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST

from console.accounts.tokens import exchange_secret
from console.errors import Unauthenticated


@login_not_required
@csrf_exempt  # no cookie plays a part
@never_cache
@require_POST
def issue_token(request: HttpRequest) -> JsonResponse:
    grant_type = request.POST.get("grant_type")
    if grant_type != "client_credentials":
        error = "unsupported_grant_type" if grant_type else "invalid_request"
        return _refusal(400, error, "Send a form with grant_type=client_credentials.")
    now = timezone.now()
    try:
        token, secret = exchange_secret(*_client_credentials(request), now=now)
    except Unauthenticated as refusal:
        response = _refusal(401, "invalid_client", refusal.message)
        response["WWW-Authenticate"] = 'Basic realm="headrace"'
        return response
    assert token.expires_at is not None
    assert token.service is not None
    return JsonResponse(
        {
            "access_token": secret,
            "token_type": "Bearer",
            "expires_in": int((token.expires_at - now).total_seconds()),
            "scope": " ".join(token.service.permissions),
        }
    )


def _client_credentials(request: HttpRequest) -> tuple[str, str]:
    scheme, _, encoded = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "basic":
        return request.POST.get("client_id", ""), request.POST.get("client_secret", "")
    try:
        name, _, secret = base64.b64decode(encoded.strip(), validate=True).decode().partition(":")
    except ValueError:
        raise Unauthenticated("The Authorization header must be Basic, then NAME:SECRET in base64.") from None
    return unquote_plus(name), unquote_plus(secret)


def _refusal(status: int, error: str, description: str) -> JsonResponse:
    return JsonResponse({"error": error, "error_description": description}, status=status)
