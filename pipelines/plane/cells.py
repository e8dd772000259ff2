"""Values as a page shows them."""

from datetime import datetime
from decimal import Decimal

NUMBER_TYPES = ("integer", "double", "decimal")


def cell_text(value: object, longest: int) -> str | None:
    """None for NULL."""
    if value is None:
        return None
    text = _spell(value)
    return text if len(text) <= longest else f"{text[:longest]}…"


def _spell(value: object) -> str:
    match value:
        case None:
            return "NULL"
        case bool():
            return "true" if value else "false"
        case list() | tuple():
            return f"[{', '.join(map(_spell, value))}]"
        case dict():
            return "{" + ", ".join(f"{_spell(key)}: {_spell(item)}" for key, item in value.items()) + "}"
        case bytes():
            return f"0x{value.hex()}"
        case Decimal():
            return format(value, "f")
        case datetime():
            return str(value).replace("+00:00", "Z")
    return str(value)
