"""A stream's process, which only its own host can reach."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from django.conf import settings

from console.errors import AlreadyExists, FailedPrecondition, InvalidArgument, NotFound
from console.locks import exclusively
from pipelines.plane.streams import control
from pipelines.spec.streams.refusals import StreamError

FOLDER = "streams"
_REFUSALS = {"invalid": InvalidArgument, "exists": AlreadyExists, "not_found": NotFound}


def this_host() -> str:
    """An embedded home has one host, whatever a laptop is called today."""
    return "" if settings.IS_EMBEDDED else socket.gethostname()


def root() -> Path:
    return settings.HOME / FOLDER


def process_of(name: str) -> control.Stream:
    return control.Stream(root(), name)


@contextmanager
def in_charge_of(name: str, *, wait: bool = True) -> Iterator[bool]:
    """A host may have several workers, and commands beside them."""
    with exclusively(f"stream-{name}", wait=wait) as taken:
        yield taken


@contextmanager
def as_refusals() -> Iterator[None]:
    try:
        yield
    except StreamError as error:
        raise _REFUSALS.get(error.code, FailedPrecondition)(error.message) from None
