"""A load's options and defaults, read from their text. Each reader raises ValueError with the remedy."""

import math
import re
from decimal import Decimal

from pipelines.spec.bounds import read_bound
from pipelines.spec.column_types import DecimalType, ListType, Primitive, parse_type
from pipelines.spec.parameters import read_value

_DIRECTIVES = re.compile(r"(%-?[dmHIMSj]|%[YybBaApfgz%]|[^%\0])+")
_MICROSECONDS_AT_MOST = re.compile(r"[-0-9]{10}([T ][:0-9]{5}(:[0-9]{2}(\.[0-9]{1,6})?)?(Z|[+-][:0-9]{5})?)?")


def read_separator(text: str) -> str:
    separator = "\t" if text in ("\\t", "tab") else text
    if len(separator) != 1 or separator.isalnum() or separator in "\r\n\0":
        raise ValueError('Write one character that is no letter or digit, such as ";", or tab.')
    return separator


def read_quote(text: str) -> str:
    if not re.fullmatch(r"[!-/:-@\[-`{-~]?", text):
        raise ValueError("""Write one punctuation mark, such as "'", or "" if values are not quoted.""")
    return text


def read_encoding(text: str) -> str:
    try:
        "a".encode(text)
    except (LookupError, ValueError):
        raise ValueError("Write a name such as utf-8, utf-16, windows-1252, latin-1 or shift_jis.") from None
    return text


def read_date_format(text: str) -> str:
    parts = set(re.findall("%-?(.)", text))
    has_day = "j" in parts or ("d" in parts and parts & set("mbB"))
    is_whole = has_day and parts & set("Yy") and ("I" in parts) == ("p" in parts)
    if not (_DIRECTIVES.fullmatch(text) and is_whole):
        raise ValueError("Give the year, month and day, as in '%d/%m/%Y' or '%m/%d/%y %I:%M %p'.")
    return text


def check_default(text: str, column_type: str) -> None:
    """A default is in the standard spelling, whatever the file's is."""
    match parse_type(column_type):
        case Primitive("string" | "binary"):
            read_value("string", text)
        case Primitive("integer" | "boolean" | "date" as name):
            read_value(name, text)
        case Primitive("double"):
            number = Decimal(read_bound(text, column_type))
            if not math.isfinite(float(number)) or Decimal(repr(float(number))) != number:
                raise ValueError("Write a number of at most 15 digits.")
        case DecimalType(precision, scale):
            if not re.fullmatch(
                rf"-?(?=[0-9])0*[0-9]{{0,{precision - scale}}}(\.[0-9]{{0,{scale}}}0*)?", text
            ):
                raise ValueError(f"Write at most {precision - scale} whole digits and {scale} decimals.")
        case Primitive():
            read_bound(text if _MICROSECONDS_AT_MOST.fullmatch(text) else "", column_type)
        case kind:
            if text != (empty := "[]" if isinstance(kind, ListType) else "{}"):
                raise ValueError(f"Write '{empty}', or compute the value with a script.")
