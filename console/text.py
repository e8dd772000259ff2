"""Checks on free text that callers send, such as a reason."""

import re

from console.errors import InvalidArgument

# PostgreSQL stores no NUL, and no database stores half of a surrogate pair.
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def storable(text: str) -> str:
    """For text that cannot be refused, such as an engine's message."""
    return _UNSTORABLE.sub("\N{REPLACEMENT CHARACTER}", text)


def checked_text(field: str, text: str, *, shortest: int = 0, longest: int) -> str:
    """`text` without the spaces around it. Raises InvalidArgument, naming the field."""
    text = text.strip()
    if _UNSTORABLE.search(text):
        raise InvalidArgument.of(field, f"The {field} must be Unicode text with no NUL character.")
    if not shortest <= len(text) <= longest:
        bounds = f"{shortest} to {longest}" if shortest else f"at most {longest}"
        raise InvalidArgument.of(field, f"The {field} must be {bounds} characters long.")
    return text
