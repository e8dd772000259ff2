"""Any failure as a Connect error. Only a refusal's own words reach the caller."""

import base64
import logging
import re
from collections.abc import Mapping
from itertools import islice
from typing import Any

from django.db import InterfaceError, OperationalError
from django.http import JsonResponse
from django.utils.text import Truncator
from protobuf import message_to_json_value

from console.api.generated.google.rpc.bad_request_pb import BadRequest
from console.errors import InvalidArgument, Refusal, Unauthenticated, Unavailable

MAX_VIOLATIONS = 50
_MAX_MESSAGE_LENGTH = 4000

logger = logging.getLogger(__name__)


class Unimplemented(Refusal):
    code = "unimplemented"
    http_status = 501


class UnknownCall(Unimplemented):
    http_status = 404


class MethodNotAllowed(Unimplemented):
    http_status = 405

    def __init__(self, allowed: tuple[str, ...]) -> None:
        super().__init__(f"Send this call as a {' or a '.join(allowed)}.", reason="method_not_allowed")
        self.allowed = allowed


class UnsupportedMediaType(InvalidArgument):
    http_status = 415

    def __init__(self) -> None:
        super().__init__(
            "Set Content-Type to application/json or application/proto; in a GET, encoding to json or proto.",
            reason="unsupported_media_type",
        )


class Internal(Refusal):
    code = "internal"


def error_response(error: Exception) -> JsonResponse:
    refusal = _as_refusal(error)
    body: dict[str, Any] = {
        "code": refusal.code,
        "message": Truncator(refusal.message).chars(_MAX_MESSAGE_LENGTH),
    }
    if isinstance(refusal, InvalidArgument) and refusal.fields:
        body["details"] = [_bad_request(refusal.fields)]
    response = JsonResponse(body, status=refusal.http_status, headers={"rl-error-reason": refusal.reason})
    if isinstance(refusal, MethodNotAllowed):
        response["Allow"] = ", ".join(refusal.allowed)
    if isinstance(refusal, Unauthenticated):
        response["WWW-Authenticate"] = "Bearer"
    return response


def _as_refusal(error: Exception) -> Refusal:
    if isinstance(error, Refusal):
        return error
    if isinstance(error, OperationalError | InterfaceError):
        logger.error("A call could not use the database: %s", error)
        return Unavailable("The database is not answering. Try again.", reason="unavailable_retry")
    logger.error("A call failed", exc_info=error)
    return Internal("Something went wrong. The server's log has the details.")


def _bad_request(fields: Mapping[str, str]) -> dict[str, Any]:
    detail = BadRequest(
        field_violations=[
            BadRequest.FieldViolation(field=_json_name(field), description=description)
            for field, description in islice(fields.items(), MAX_VIOLATIONS)
        ]
    )
    return {
        "type": detail.desc().type_name,
        "value": base64.b64encode(detail.to_binary()).decode().rstrip("="),
        "debug": message_to_json_value(detail),
    }


def _json_name(field: str) -> str:
    """Actions name a field in words, such as "idempotency key". What follows a dot is the caller's own."""
    name, dot, key = field.partition(".")
    return re.sub(" (.)", lambda match: match[1].upper(), name) + dot + key
