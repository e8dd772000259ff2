"""One request through connectrpc's WSGI application, which unpacks, decompresses and packs messages."""

import io
from collections.abc import Callable
from typing import Any
from urllib.parse import quote, unquote

from connectrpc.code import Code
from connectrpc.errors import ConnectError
from connectrpc.method import IdempotencyLevel, MethodInfo, StreamType
from connectrpc.request import RequestContext
from connectrpc.server import ConnectWSGIApplication, EndpointSync
from django.http import HttpRequest, HttpResponse
from protobuf import DescMethod, Message

from console.api.calls import SERVICE, only_reads
from console.api.codecs import BinaryCodec, JsonCodec
from console.api.errors import Unimplemented, UnsupportedMediaType
from console.errors import InvalidArgument, Refusal, ResourceExhausted

MAX_REQUEST_BYTES = 1024 * 1024


def exchange(request: HttpRequest, method: DescMethod, answer: Callable[[Message], Message]) -> HttpResponse:
    """The successful response. Every failure is raised, since the library would send an exception's text."""
    response, watch = HttpResponse(), _FailureWatch()

    def start_response(status: str, headers: list[tuple[str, str]], *_: Any) -> Any:
        response.status_code = int(status[:3])
        for name, value in headers:
            if (name, value) != ("content-encoding", "identity"):
                response[name] = value

    response.content = b"".join(_Application(method, answer, watch)(_environ(request), start_response))
    if isinstance(watch.failure, ConnectError):
        raise _in_our_words(watch.failure)
    if watch.failure:
        raise watch.failure
    if response.status_code == UnsupportedMediaType.http_status:
        raise UnsupportedMediaType
    if response.status_code == InvalidArgument.http_status:
        raise InvalidArgument(
            "Connect-Protocol-Version must be 1, and Connect-Timeout-Ms a number of up to 10 digits.",
            reason="malformed_request",
        )
    if response.status_code != 200:
        raise RuntimeError(f"connectrpc answered {response.status_code}: {response.content!r}")
    return response


class _FailureWatch:
    """An interceptor that keeps the exception with which the call ended."""

    failure: Exception | None = None

    def on_start_sync(self, context: RequestContext) -> None:
        return None

    def on_end_sync(self, token: None, context: RequestContext, error: Exception | None) -> None:
        self.failure = error


class _Application(ConnectWSGIApplication):
    """Serves one call to one caller."""

    def __init__(
        self, method: DescMethod, answer: Callable[[Message], Message], watch: _FailureWatch
    ) -> None:
        description = MethodInfo(
            name=method.name,
            service_name=SERVICE.type_name,
            input=method.input.type,
            output=method.output.type,
            idempotency_level=(
                IdempotencyLevel.NO_SIDE_EFFECTS if only_reads(method) else IdempotencyLevel.UNKNOWN
            ),
            stream_type=StreamType.UNARY,
        )
        endpoint = EndpointSync.unary(method=description, function=lambda message, context: answer(message))
        super().__init__(
            endpoints={self.path: endpoint},
            interceptors=[watch],
            read_max_bytes=MAX_REQUEST_BYTES,
            codecs=[JsonCodec(), BinaryCodec()],
        )

    @property
    def path(self) -> str:
        return "/"


def _environ(request: HttpRequest) -> dict[str, Any]:
    # The library prints every exception to wsgi.errors, refusals too. `error_response` logs the real faults.
    environ = request.META | {"PATH_INFO": "/", "wsgi.input": request, "wsgi.errors": io.StringIO()}
    if request.method == "GET":
        environ |= {"CONTENT_TYPE": "", "QUERY_STRING": _query(request.META.get("QUERY_STRING", ""))}
    return environ


def _query(sent: str) -> str:
    query = quote(sent, safe="%&=+", encoding="latin-1")
    try:
        # The library would put U+FFFD in the place of such bytes and carry on.
        unquote(query, errors="strict")
    except UnicodeDecodeError:
        raise InvalidArgument(
            "The query is not UTF-8. Send a binary message with base64=1.", reason="malformed_request"
        ) from None
    # The first `encoding` counts, so this is a default.
    return f"{query}&encoding=json"


def _in_our_words(error: ConnectError) -> Refusal:
    if isinstance(error.__cause__, Refusal):  # from a codec
        return error.__cause__
    if error.code == Code.RESOURCE_EXHAUSTED:
        return ResourceExhausted(
            "A request may be at most 1 MiB, before and after decompression.", reason="request_too_large"
        )
    if error.code == Code.UNIMPLEMENTED:
        return Unimplemented("Compress a request with gzip, or not at all.", reason="unsupported_compression")
    return InvalidArgument(
        "The request could not be unpacked. Check its compression; in a GET, its message and base64 too.",
        reason="malformed_request",
    )
