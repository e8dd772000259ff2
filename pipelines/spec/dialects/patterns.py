"""Regular expressions between RE2, which DuckDB uses, and Java's, which Spark does."""

import re

from pipelines.spec.dialects.refusals import NotPortable

_ESCAPE = r"\\[dDwWsStnr]|\\[!-/:-@\[-`{-~ ]"
_PART = re.compile(
    rf"""
    (?P<set> \[\^?(?:{_ESCAPE}|[^\[\]\\&]|&(?!&))+\] )
    | {_ESCAPE} | \\[Az]
    | \((?:\?:|(?!\?))
    | (?:[*+?]|\{{[0-9]+(?:,[0-9]*)?\}})\??(?![*+?{{])
    | [^\\\[(*+?{{]
    """,
    re.VERBOSE,
)
_LINE_ENDS = r"\n\r\x{85}\x{2028}\x{2029}"
_FOR_JAVA = {".": r"[^\n]", "$": r"\z", r"\s": r"[\t\n\f\r ]", r"\S": r"[^\t\n\f\r ]"}
_FOR_RE2 = {".": f"[^{_LINE_ENDS}]", "$": rf"(?:\r\n|[{_LINE_ENDS}])?\z", r"\s": r"[\s\v]", r"\S": r"[^\s\v]"}
_REMEDY = "Keep to characters, sets, groups, alternatives, repeats, ^, $, \\d, \\w and \\s."


def for_java(pattern: str, *, ignore_case: bool = False) -> str:
    if pattern.startswith("(?i)"):
        pattern, ignore_case = pattern[4:], True
    written = "".join(_convert(part, _FOR_JAVA, r"\t\n\f\r\x20") for part in _parts(pattern))
    return f"(?iu:{written})" if ignore_case else written


def for_re2(pattern: str, *, keeps_match: bool = False) -> str:
    """Java's $ may stop before a last line break, which RE2 can only match by taking it."""
    parts = _parts(pattern)
    if "$" in parts[:-1] or ("$" in parts and keeps_match):
        raise NotPortable("$ in this regular expression", "Write \\\\z for the end of the text.")
    return "".join(_convert(part, _FOR_RE2, r"\s\v") for part in parts)


def count_groups(pattern: str) -> int:
    return _parts(pattern.removeprefix("(?i)")).count("(")


def refuse_empty_match(pattern: str) -> None:
    """After a match, the engines disagree on whether an empty one may follow."""
    try:
        matches_nothing = re.fullmatch(pattern.replace(r"\z", r"\Z"), "")
    except re.error:
        raise NotPortable("This regular expression", _REMEDY) from None
    if matches_nothing:
        raise NotPortable("Repeating a regular expression that matches empty text", "Write + for *.")


def _parts(pattern: str) -> list[str]:
    parts, position = [], 0
    while position < len(pattern):
        found = _PART.match(pattern, position)
        if not found or (found["set"] and r"\S" in found[0]):
            raise NotPortable(f"'{pattern[position : position + 4]}' in a regular expression", _REMEDY)
        parts.append(found[0])
        position = found.end()
    return parts


def _convert(part: str, changes: dict[str, str], spaces: str) -> str:
    if part.startswith("["):
        return re.sub(r"\\.", lambda escape: spaces if escape[0] == r"\s" else escape[0], part)
    return changes.get(part, part)
