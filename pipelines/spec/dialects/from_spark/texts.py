"""Spark's functions on text, on DuckDB."""

import re

from pipelines.spec.dialects import patterns
from pipelines.spec.dialects.direction import Call, Rules
from pipelines.spec.dialects.refusals import NotPortable
from pipelines.spec.dialects.values import quote_text

# DuckDB changes the case of each character by itself. Spark makes SS of ß, and has a sigma for a word's end.
_LENGTHENED = r"[\x{149}\x{1f0}\x{390}\x{3b0}\x{587}\x{1e96}-\x{1e9a}\x{1f50}-\x{1fff}\x{fb00}-\x{fb17}]"
_UPPER = (
    "CASE WHEN regexp_matches({0}, '" + _LENGTHENED.replace("{", "{{").replace("}", "}}") + "') "
    "THEN error('upper met a ligature or an accented Greek letter, which the engines treat differently.') "
    "ELSE upper(replace({0}, 'ß', 'SS')) END"
)
_LOWER = (
    "lower(regexp_replace(replace({0}, '\u0130', 'i\u0307'), "
    "'(\\p{{Lu}}|\\p{{Ll}})\u03a3([^\\p{{Lu}}\\p{{Ll}}]|$)', '\\1\u03c2\\2', 'g'))"
)
# A start of 0 is the first character, and a negative length gives nothing.
_START = "(CASE WHEN {1} < 0 THEN length({0}) + {1} + 1 WHEN {1} = 0 THEN 1 ELSE {1} END)"
_SUBSTRING = (
    "CASE WHEN {1} + {2} IS NOT NULL THEN "
    f"substring({{0}}, greatest({_START}, 1), greatest({_START} + {{2}} - greatest({_START}, 1), 0)) END"
)
_COUNT = "CASE WHEN {1} < 0 THEN 0 ELSE {1} END"


def _extract(call: Call) -> str:
    group = call.arguments[2].whole or 0 if len(call.arguments) > 2 else 1
    if group > patterns.count_groups(call.quoted(1)):
        raise NotPortable(
            "regexp_extract of a group that its pattern lacks", "Name a group that it has, or 0."
        )
    pattern = patterns.for_re2(call.quoted(1), keeps_match=group == 0)
    return f"regexp_extract({call.arguments[0]}, {quote_text(pattern)}, {group})"


def _every_match(call: Call) -> str:
    pattern = patterns.for_re2(call.quoted(1), keeps_match=True)
    patterns.refuse_empty_match(call.quoted(1))
    return f"{call.arguments[0]}, {quote_text(pattern)}"


def _replace(call: Call) -> str:
    replacement, groups = "", patterns.count_groups(call.quoted(1))
    for piece in re.findall(r"\$[0-9]*|\\.?|.", call.quoted(2), re.DOTALL):
        if re.fullmatch(r"\$[0-9]", piece) and int(piece[1]) <= groups:
            replacement += f"\\{piece[1]}"
        elif piece.startswith("$") or piece == "\\":
            raise NotPortable(f"{piece} in a replacement", "Write $1 for a group.")
        else:
            replacement += piece[-1].replace("\\", "\\\\")
    return f"regexp_replace({_every_match(call)}, {quote_text(replacement)}, 'g')"


def _like(call: Call) -> str:
    """Without ESCAPE a backslash is an escape in Spark, and a character in DuckDB."""
    pattern = call.arguments[1].literal
    return call.fill("{0} LIKE {1}" + (r" ESCAPE '\'" if pattern is None or "\\" in pattern else ""))


def _split_part(call: Call) -> str:
    if not call.quoted(1):
        raise NotPortable("split_part with an empty separator", "Use substring.")
    return call.fill(
        "CASE WHEN {2} = 0 THEN error('The parts are counted from 1.') ELSE split_part({all}) END"
    )


def _sha2(call: Call) -> str:
    if call.arguments[1].whole not in (0, 256):
        raise NotPortable("sha2 of this length", "Use 256, or pin engine: spark.")
    return f"sha256({call.arguments[0]})"


def _substring_index(call: Call) -> str:
    if len(call.quoted(1)) != 1:
        raise NotPortable("substring_index with this separator", "Use one character, or use split.")
    count = call.arguments[2].whole or 0
    parts = f"{count}:" if count < 0 else f"1:{count}"
    return call.fill(f"array_to_string(string_split({{0}}, {{1}})[{parts}], {{1}})")


RULES: Rules = {
    "|| concat": {"VARCHAR VARCHAR*": lambda call: " || ".join(map(str, call.arguments))},
    "concat_ws": {
        "text VARCHAR*": "concat_ws({all})",
        "quoted texts": "coalesce(array_to_string({1}, {0}), '')",
    },
    "array_join": {"texts quoted": "CASE WHEN {0} IS NOT NULL THEN coalesce(array_to_string({all}), '') END"},
    "length len char_length character_length": {"text": "CAST(length({0}) AS INTEGER)"},
    "upper ucase": {"text": _UPPER},
    "lower lcase": {"text": _LOWER},
    **{
        name: {"text": name + "({0}, ' ')", "text text": name + "({1}, {0})"}
        for name in ("trim", "ltrim", "rtrim")
    },
    "substring substr": {"text INTEGER": "substring({all})", "text BIGINT BIGINT": _SUBSTRING},
    **{name: {"text INTEGER": f"{name}({{0}}, {_COUNT})"} for name in ("left", "right")},
    **{
        name: {"VARCHAR INTEGER": name + "({all}, ' ')", "VARCHAR INTEGER text": name + "({all})"}
        for name in ("lpad", "rpad")
    },
    "repeat": {"text INTEGER": "repeat({all})"},
    "replace": {"text text": "replace({all}, '')", "text text text": "replace({all})"},
    "instr": {"text text": "CAST(instr({all}) AS INTEGER)"},
    "locate": {"text text": "CAST(instr({1}, {0}) AS INTEGER)"},
    "substring_index": {"text quoted whole": _substring_index},
    "contains": {"text text": "contains({all})"},
    "startswith": {"text text": "starts_with({all})"},
    "endswith": {"text text": "ends_with({all})"},
    "split": {"text quoted": lambda call: f"regexp_split_to_array({_every_match(call)})"},
    "split_part": {"text quoted INTEGER": _split_part},
    "md5": {"text|blob": "md5({0})"},
    "sha sha1": {"text|blob": "sha1({0})"},
    "sha2": {"text|blob natural": _sha2},
    "like": {"text text": _like, "text text quoted": "{0} LIKE {1} ESCAPE {2}"},
    "regexp_matches rlike regexp_like": {
        "text quoted": lambda call: (
            f"regexp_matches({call.arguments[0]}, {quote_text(patterns.for_re2(call.quoted(1)))})"
        )
    },
    "regexp_extract": {"text quoted": _extract, "text quoted natural": _extract},
    "regexp_replace": {"text quoted quoted": _replace},
}
