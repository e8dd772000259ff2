"""Text to a number, a time or a boolean. The engines agree on the plain spellings, and on what is nonsense.

Between the two lie spellings such as 1_000 or 2026/01/31, which one reads and the other does not. There the
statement fails, even under TRY_CAST: a NULL or a value would be a guess.
"""

import re
from collections.abc import Callable

from pipelines.spec.dialects.values import Value, duckdb_family

_NUMBER = r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)"
_CLOCK = r"([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9](\.[0-9]{1,9})?(Z|[+-](0[0-9]|1[0-4])(:[0-5][0-9])?)?)?"
_TIME = rf" *(?:[1-9][0-9]{{3}}|0[1-9][0-9][0-9])-[0-9][0-9]?-[0-9][0-9]?([ T]{_CLOCK})?"
_PLAIN = {
    "int": r"\s*[+-]?[0-9]+\s*",
    "decimal": rf"\s*{_NUMBER}\s*",
    "double": rf"\s*({_NUMBER}([eE][+-]?[0-9][0-9]?)?|(?i:-?inf|-?infinity|nan))\s*",
    "boolean": "(?i:true|false|t|f|yes|no|y|n|1|0)",
    **dict.fromkeys(("date", "timestamp", "timestamptz"), _TIME),
}
_ODD_NUMBER = (
    r"[+-]\s+|[+-]*(0[xb][0-9a-f_.p]+|inf(inity)?|nan(\(.*)?"
    r"|(\p{Nd}[\p{Nd}_]*\.?|\.\p{Nd})[\p{Nd}_]*(e[+-]?[0-9_.]*)?[df]?)"
)
_ODD_TIME = r"[+-]?[0-9]{4,7}|[+-]?[0-9]+[-/\\ ][0-9].*|t?[0-9]+:.*|t[0-9].*|-?inf(inity)?|epoch"
_ODD = {
    **dict.fromkeys(("int", "decimal", "double"), _ODD_NUMBER),
    "boolean": _PLAIN["boolean"],
    **dict.fromkeys(("date", "timestamp", "timestamptz"), _ODD_TIME),
}


def can_read(kind: str) -> bool:
    return duckdb_family(kind) in _PLAIN


def is_plain(text: str, kind: str) -> bool:
    return re.fullmatch(_PLAIN[duckdb_family(kind)], text, re.ASCII) is not None


def guard_reading(
    value: Value,
    family: str,
    converted: str,
    lenient: bool,
    quote: Callable[[str], str],
    functions: tuple[str, str],
) -> str:
    """`converted` for a plain spelling. `functions` are the engine's: to match a pattern, and to fail."""
    matches, fail = functions

    def spelled(pattern: str) -> str:
        return f"{matches}({value}, " + quote(rf"\A(?:{pattern})\z") + ")"

    odd = spelled(rf"(?is)[\x00-\x20]*(?:{_ODD[family]})[\x00-\x20]*") if lenient else f"{value} IS NOT NULL"
    message = quote(
        "A text cannot be cast: it is not a plain number, ISO date or time, or boolean, "
        "which is all that DuckDB and Spark read alike. Clean it before the cast."
    )
    return f"(CASE WHEN {spelled(_PLAIN[family])} THEN {converted} WHEN {odd} THEN {fail}({message}) END)"
