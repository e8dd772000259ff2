"""Serving the console over HTTP."""

import copy
import errno
import gc
import re
import socket
from typing import Any

from django.conf import settings
from django.core.handlers.wsgi import WSGIHandler
from django.urls import get_resolver
from waitress.channel import HTTPChannel
from waitress.parser import HTTPRequestParser
from waitress.server import create_server
from waitress.task import ErrorTask

from console.api import API_PREFIX, calls
from console.api.errors import error_response
from console.errors import FailedPrecondition, ResourceExhausted

_UPLOAD = re.compile(r"/projects/[^/]+/[^/]+/volumes/[^/]+/upload/")
_THREADS = 16
_MAX_BODY_BYTES = 16 * 1024 * 1024


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), backlog=1024)
    except (OSError, OverflowError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            message = f"Port {port} is in use. Stop what listens there, or choose another with --port."
        else:
            message = f"Cannot listen on {host}:{port}: {str(error).rstrip('.')}. Choose another address."
        raise FailedPrecondition(message) from None


def server_on(listener: socket.socket) -> Any:
    """Ready to answer. Its `run` returns after Ctrl-C."""
    # Django would load every view, and the API every call, while the first request waited.
    get_resolver().check()
    calls.handlers()
    gc.freeze()  # a full collection would otherwise walk all that in the middle of a request
    # A false scheme harms only its sender. A false address would defeat the sign-in throttle.
    forwarded = {"x-forwarded-proto", "x-forwarded-for"} if settings.PROXIES else {"x-forwarded-proto"}
    server = create_server(
        WSGIHandler(),
        sockets=[listener],
        threads=_THREADS,
        max_request_body_size=_MAX_BODY_BYTES,
        ident="",
        trusted_proxy="*",
        trusted_proxy_count=settings.PROXIES or 1,
        trusted_proxy_headers=forwarded,
    )
    server.channel_class = _Channel  # type: ignore[union-attr]
    return server


class _ErrorTask(ErrorTask):
    """Waitress refuses an enormous body by itself, before Django could word the refusal."""

    def execute(self) -> None:
        request: Any = self.request  # one that could not be parsed has no path
        if request.error.code != 413 or not getattr(request, "path", "").startswith(API_PREFIX):
            return super().execute()
        response = error_response(
            ResourceExhausted("A request may be at most 1 MiB.", reason="request_too_large")
        )
        self.status = f"{response.status_code} {response.reason_phrase}"
        self.response_headers = list(response.items())
        self.set_close_on_finish()
        self.content_length = len(response.content)
        return self.write(response.content)


class _Parser(HTTPRequestParser):
    """Only an upload may be large. Waitress spools it to disk."""

    path: str

    def parse_header(self, header_plus: bytes) -> None:
        super().parse_header(header_plus)
        if _UPLOAD.fullmatch(self.path):
            self.adj = copy.copy(self.adj)
            self.adj.max_request_body_size = settings.LARGEST_UPLOAD_BYTES + _MAX_BODY_BYTES


class _Channel(HTTPChannel):
    error_task_class = _ErrorTask
    parser_class = _Parser
