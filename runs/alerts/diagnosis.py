"""Why a message was not sent, from Apprise's log, with every part of the URL taken out."""

import logging
import re
from collections.abc import Sequence
from urllib.parse import unquote

from console.text import storable
from pipelines.plane.redaction import HIDDEN

_LONGEST = 400
_LONG_ENOUGH_TO_BE_NO_WORD = 8
# Apprise keeps the system's own error for its debugging lines, which are too free with the URL to be shown.
_CAUSES = {
    "Connection refused": "The connection was refused. Check the host and port.",
    "timed out": "It did not answer in time.",
    "NameResolution|service not known|name resolution|nodename nor": "The host's name was not found.",
    "CERTIFICATE_VERIFY_FAILED": "Its certificate is not trusted.",
    "WRONG_VERSION_NUMBER|STARTTLS extension not supported": "It does not speak TLS on that port.",
    "unreachable|No route to host": "The host cannot be reached from this server.",
    r"\(53[045], ": "The mail server refused the user name or password.",
    r"\(55[0-4], ": "The mail server refused the sender, a recipient or the message.",
    "Connection reset|closed connection|unexpectedly closed": "It closed the connection.",
}


def explain(log: Sequence[logging.LogRecord], url: str, error: str = "") -> str:
    warnings = [record.getMessage() for record in log if record.levelno >= logging.WARNING]
    said = _without_url(error or next(iter(warnings), ""), url)[:_LONGEST].strip()
    exceptions = " ".join(text for record in log if "Exception" in (text := record.getMessage()))
    cause = next((words for pattern, words in _CAUSES.items() if re.search(pattern, exceptions)), "")
    if not cause and (status := re.search(r"error=([345]\d\d)\b", said)):
        remedy = " Check the URL and its token." if status[1] in ("401", "403", "404") else ""
        cause = f"The service answered with HTTP status {status[1]}.{remedy}"
    return storable(cause or said)


def _without_url(text: str, url: str) -> str:
    rest = url.partition("://")[2]
    pieces = {piece for each in (rest, unquote(rest)) for piece in re.split(r"[/:@?&=,#\s]+", each)}
    pieces |= {unquote(piece) for piece in pieces}
    for piece in sorted(filter(None, pieces), key=len, reverse=True):
        pattern = re.escape(piece)
        if len(piece) < _LONG_ENOUGH_TO_BE_NO_WORD:
            pattern = rf"(?<!\w){pattern}(?!\w)"
        text = re.sub(pattern, HIDDEN, text, flags=re.IGNORECASE)
    return text
