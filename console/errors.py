"""Refusals. An action raises one; each door turns it into a page, an API error or an exit code."""

from collections.abc import Mapping


class Refusal(Exception):
    """The message names the cause and the remedy. `reason` is a word that a program can match."""

    code = "unknown"
    http_status = 500

    def __init__(self, message: str, *, reason: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.reason = reason or self.code


class InvalidArgument(Refusal):
    code = "invalid_argument"
    http_status = 400

    def __init__(self, message: str, *, reason: str = "", fields: Mapping[str, str] | None = None) -> None:
        super().__init__(message, reason=reason)
        self.fields = dict(fields or {})

    @classmethod
    def of(cls, field: str, message: str) -> "InvalidArgument":
        return cls(message, fields={field: message})


class Unauthenticated(Refusal):
    code = "unauthenticated"
    http_status = 401


class PermissionDenied(Refusal):
    code = "permission_denied"
    http_status = 403


class StepUpRequired(PermissionDenied):
    def __init__(self) -> None:
        super().__init__(
            "This needs your password, entered in the console in the last 5 minutes.",
            reason="step_up_required",
        )


class NotFound(Refusal):
    code = "not_found"
    http_status = 404


class AlreadyExists(Refusal):
    code = "already_exists"
    http_status = 409


class FailedPrecondition(Refusal):
    code = "failed_precondition"
    http_status = 400


class ResourceExhausted(Refusal):
    code = "resource_exhausted"
    http_status = 429


class Unavailable(Refusal):
    code = "unavailable"
    http_status = 503
