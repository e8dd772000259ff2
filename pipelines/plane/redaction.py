"""Keeping parameter values out of messages."""

import re
from collections.abc import Sequence

from pipelines.plane.orders import BoundValue

HIDDEN = "…"
_SHORT = 4  # a value shorter than this turns up inside other words by chance
_QUOTED = re.compile(r"""["'].*["']""", re.DOTALL)
# A number, date or time, other than the precision and scale in a type's name.
_FIGURE = re.compile(r"(?P<type>DECIMAL\(\d+,\d+\))|(?<!\w)\d(?:[\d.:+-]|e[+\d-])*")


def without_values(message: str, parameters: Sequence[BoundValue]) -> str:
    spellings = {spelling for parameter in parameters for spelling in _spellings(parameter) if spelling}
    patterns = [
        re.escape(spelling) if len(spelling) >= _SHORT else rf"(?<!\w){re.escape(spelling)}(?!\w)"
        for spelling in sorted(spellings, key=len, reverse=True)
    ]
    return re.sub("|".join(patterns), HIDDEN, message, flags=re.IGNORECASE) if patterns else message


def without_anything_quoted(message: str) -> str:
    """Hide quoted text and figures, which may be a value after the SQL has cut, joined or added to it."""
    message = _QUOTED.sub(f"'{HIDDEN}'", message)
    return _FIGURE.sub(lambda match: match["type"] or HIDDEN, message)


def _spellings(parameter: BoundValue) -> tuple[str, ...]:
    """The value as given, and as an engine would print it."""
    value = parameter.value or ""
    if parameter.type == "timestamp":
        return value, value.replace("T", " ").removesuffix("Z")
    if parameter.type == "decimal" and "." in value:
        return value, value.rstrip("0").rstrip(".")
    return value, value.replace("'", "''"), value.strip(), *value.splitlines()
