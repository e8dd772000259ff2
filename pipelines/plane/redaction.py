"""Keeping parameter values out of messages."""

import re
from collections.abc import Sequence

from pipelines.plane.orders import BoundValue

HIDDEN = "…"
_SHORT = 4  # a value shorter than this turns up among a message's own words by chance
_QUOTED = re.compile(r"""(?<!\w)(["']).*?\1(?!\w)""", re.DOTALL)
_FIRST_QUOTE_TO_LAST = re.compile(r"""(["']).*["']""", re.DOTALL)
# A number, date or time, other than the precision and scale in a type's name.
_FIGURE = re.compile(r"(?P<type>DECIMAL\(\d+,\d+\))|(?<!\w)\d(?:[\d.:+-]|[eE][+\d-])*")


def without_values(message: str, parameters: Sequence[BoundValue], *, is_free_text: bool = False) -> str:
    """An engine quotes the text that it repeats, so a short value is looked for only between quotes.

    `is_free_text` says that the user's SQL may have written the message, with a value anywhere in it.
    """
    spellings = {
        each for parameter in parameters if parameter.is_secret for each in _spellings(parameter) if each
    }
    for spelling in sorted(spellings, key=len, reverse=True):
        if len(spelling) >= _SHORT:
            message = re.sub(re.escape(spelling), HIDDEN, message, flags=re.IGNORECASE)
            continue
        word = re.compile(rf"(?<!\w){re.escape(spelling)}(?!\w)", re.IGNORECASE)
        if is_free_text or _has_quote(spelling):
            message = word.sub(HIDDEN, message)
        else:
            message = _hidden_between_quotes(word, message)
    return message


def without_anything_quoted(message: str, parameters: Sequence[BoundValue]) -> str:
    """Hide quoted text and figures, which may be a value after the SQL has cut, joined or added to it."""
    # A quote inside a value would seem to end the quotation early.
    quoted = _FIRST_QUOTE_TO_LAST if any(_has_quote(each.value or "") for each in parameters) else _QUOTED
    message = quoted.sub(rf"\1{HIDDEN}\1", message)
    return _FIGURE.sub(lambda match: match["type"] or HIDDEN, message)


def _hidden_between_quotes(word: re.Pattern[str], message: str) -> str:
    # A parser also prints its input on a line by itself.
    message = "\n".join(HIDDEN if word.fullmatch(line) else line for line in message.split("\n"))
    return _QUOTED.sub(lambda quotation: word.sub(HIDDEN, quotation[0]), message)


def _has_quote(text: str) -> bool:
    return "'" in text or '"' in text


def _spellings(parameter: BoundValue) -> tuple[str, ...]:
    """The value as given, and as an engine would print it."""
    value = parameter.value or ""
    if parameter.type == "timestamp":
        return value, value.replace("T", " ").removesuffix("Z")
    if parameter.type == "decimal" and "." in value:
        return value, value.rstrip("0").rstrip(".")
    escaped = value.replace("\\", "\\\\").replace("'", "\\'")  # by Spark
    return value, value.replace("'", "''"), escaped, value.strip(), *value.splitlines()
