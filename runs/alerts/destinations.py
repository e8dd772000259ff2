"""A channel's URL: judging it, keeping it secret, and sending to it through Apprise.

Apprise is imported on first use, because loading its services takes most of a second.
"""

import base64
import logging
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from django.utils.crypto import salted_hmac

from runs.alerts.diagnosis import explain

if TYPE_CHECKING:
    from cryptography.fernet import Fernet

# By Apprise's module, which covers each of a service's schemes.
_LOCAL_SERVICES = {
    "blink1",
    "cups",
    "dbus",
    "glib",
    "gnome",
    "growl",
    "macosx",
    "rsyslog",
    "syslog",
    "windows",
}
_FILE_OPTIONS = re.compile("keyfile|subfile|pgp.*")
_LONGEST_SILENCE_SECONDS = 10
# These carry text as it is. A chat service may find mentions and links even in what is sent as plain text.
_VERBATIM_SERVICES = {"custom_json", "custom_xml", "custom_form", "email"}
_BEFORE_MARKUP_TAKES_EFFECT = re.compile(r"(?<=(?<!\w)@)|(?<=\])(?=\()|(?<=<)(?=[!@#]|\w+:)")

_loading = threading.Lock()
_this_thread = threading.local()


class Undeliverable(Exception):
    """Says why, with nothing of the URL."""


class Destination:
    def __init__(self, url: str) -> None:
        self._url = url
        with _loading, _overheard() as log:
            self._service = _load(url, log)
        self.name = str(self._service.service_name)

    @classmethod
    def unsealed(cls, sealed: str) -> "Destination":
        from cryptography.fernet import InvalidToken

        try:
            return cls(_cipher().decrypt(sealed).decode())
        except InvalidToken:
            raise Undeliverable(
                "The URL was stored under another HEADRACE_SECRET_KEY. Enter it again."
            ) from None

    def sealed(self) -> str:
        return _cipher().encrypt(self._url.encode()).decode()

    def send(self, title: str, body: str, tone: str) -> None:
        """`tone` is one of Apprise's types: info, success, warning or failure."""
        from apprise import Apprise

        if _module_of(type(self._service)) not in _VERBATIM_SERVICES:
            body = _BEFORE_MARKUP_TAKES_EFFECT.sub("\N{ZERO WIDTH SPACE}", body)
        with _overheard() as log:
            if Apprise(self._service).notify(body, title, notify_type=tone, body_format="text"):
                return
        raise Undeliverable(explain(log, self._url) or f"{self.name} did not accept the message.")


def _load(url: str, log: list[logging.LogRecord]) -> Any:
    from apprise import Apprise, AppriseAsset, AppriseAttachment, plugins

    # No images, which come from its site. No timeout, or channels would share its pool of threads.
    asset = AppriseAsset(
        app_id="Headrace",
        app_desc="Headrace",
        app_url="",
        image_url_mask="",
        async_mode=False,
        service_timeout=0,
    )
    try:
        if options := plugins.url_to_dict(url):
            if _module_of(plugins.N_MGR[options["schema"]]) in _LOCAL_SERVICES:
                raise Undeliverable(
                    f"{options['schema']}:// acts on the server's own machine. Use a service that people "
                    "read elsewhere, such as mailtos://, slack:// or jsons://."
                )
            reads_files = any(_FILE_OPTIONS.fullmatch(name) for name in options.get("qsd", ()))
            service = None if reads_files else Apprise.instantiate(options, asset, suppress_exceptions=False)
        else:
            raise Undeliverable(
                "This is not a URL that Apprise knows. It should look like slack://TokenA/TokenB/TokenC, "
                "mailtos://user:password@example.com or, for a webhook, jsons://host/path."
            )
    except Undeliverable:
        raise
    except Exception as error:  # each service raises what it likes, and may quote the URL
        raise Undeliverable(f"Apprise cannot use this URL. {explain(log, url, str(error))}") from None
    if not reads_files and service is None:
        raise Undeliverable(f"{options['schema']}:// needs a Python package that this server does not have.")
    if reads_files or any(
        isinstance(each, AppriseAttachment) and len(each) for each in vars(service).values()
    ):
        raise Undeliverable(
            "This URL names a file on the server, such as a template or a key. Leave that out."
        )
    # Headrace does the retrying, and must hear of every failure.
    settings: Any = service
    settings.retry, settings.optional = 0, False
    for timeout in ("socket_connect_timeout", "socket_read_timeout"):
        setattr(service, timeout, min(getattr(service, timeout), _LONGEST_SILENCE_SECONDS))
    return service


def _module_of(service: type) -> str:
    return service.__module__.removeprefix("apprise.plugins.").partition(".")[0]


def _divert(record: logging.LogRecord) -> bool:
    getattr(_this_thread, "log", []).append(record)
    return False


@contextmanager
def _overheard() -> Iterator[list[logging.LogRecord]]:
    """Apprise says what went wrong only in its log, which quotes URLs and so must reach no handler."""
    logger = logging.getLogger("apprise")
    logger.propagate = False
    logger.setLevel(logging.DEBUG)
    logger.addFilter(_divert)
    _this_thread.log = []
    try:
        yield _this_thread.log
    finally:
        del _this_thread.log


def _cipher() -> "Fernet":
    from cryptography.fernet import Fernet

    return Fernet(base64.urlsafe_b64encode(salted_hmac("channel urls", "", algorithm="sha256").digest()))
