"""Serving the console over HTTP."""

import errno
import socket

from django.conf import settings
from django.core.handlers.wsgi import WSGIHandler
from django.urls import get_resolver
from waitress.server import create_server

from console.api import calls
from console.errors import FailedPrecondition

_THREADS = 8
_MAX_BODY_BYTES = 16 * 1024 * 1024


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), backlog=1024)
    except (OSError, OverflowError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            message = f"Port {port} is in use. Stop what listens there, or choose another with --port."
        else:
            message = f"Cannot listen on {host}:{port}: {error}. Choose another address."
        raise FailedPrecondition(message) from None


def serve(listener: socket.socket) -> None:
    """Returns after Ctrl-C."""
    # Django would load every view, and the API every call, while the first request waited.
    get_resolver().check()
    calls.handlers()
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
    server.run()
