"""DuckDB's functions on text, on Spark."""

import re

from pipelines.spec.dialects import patterns
from pipelines.spec.dialects.direction import Call, Rules
from pipelines.spec.dialects.from_duckdb.spelling import text
from pipelines.spec.dialects.refusals import NotPortable

_SPACES = text(" \u00a0\u1680\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B))))
# DuckDB changes the case of each character by itself. Spark makes SS of ß, and looks at what follows a sigma.
_IOTAS = [*range(0x1F80, 0x1F88), *range(0x1F90, 0x1F98), *range(0x1FA0, 0x1FA8), 0x1FB3, 0x1FC3, 0x1FF3]
_CAPITALS = "'ß{}', 'ẞ{}'".format(
    "".join(map(chr, _IOTAS)), "".join(chr(code + 8 + code // 0x1FB0) for code in _IOTAS)
)
_UPPER = (
    "CASE WHEN length(upper({0})) = length({0}) THEN upper({0}) ELSE array_join(transform("
    f"split(translate({{0}}, {_CAPITALS}), ''), "
    "_letter -> if(length(upper(_letter)) = 1, upper(_letter), _letter)"
    "), '') END"
)
_LOWER = "lower(replace(replace({0}, '\u0130', 'i'), '\u03a3', '\u03c3'))"
# A start of 0 lies before the text, and a negative length reaches back from the start.
_START = "(CASE WHEN {1} < 0 THEN length({0}) + {1} + 1 ELSE {1} END)"
_FIRST = f"greatest({_START} + least({{2}}, 0), 1)"
_SUBSTRING = (
    "CASE WHEN {1} + {2} IS NOT NULL THEN "
    f"substring({{0}}, {_FIRST}, {_START} + greatest({{2}}, 0) - {_FIRST}) END"
)
_SPLIT = "split({0}, regexp_replace({1}, '[^A-Za-z0-9]', '\\\\\\\\$0'))"


def _substring(call: Call) -> str:
    start, length = (each.whole or 0 for each in call.arguments[1:])
    return call.fill("substring({all})" if start > 0 and length > 0 else _SUBSTRING)


def _pattern(call: Call, options: str, allowed: str = "ci") -> str:
    if set(options) - set(allowed):
        raise NotPortable(f"The options '{options}' of {call.name}", f"Use only {', '.join(allowed)}.")
    return patterns.for_java(call.quoted(1), ignore_case=options.rfind("i") > options.rfind("c"))


def _matches(call: Call) -> str:
    pattern = _pattern(call, call.quoted(2))
    whole = rf"\A(?:{pattern})\z" if call.name == "regexp_full_match" else pattern
    return f"rlike({call.arguments[0]}, {text(whole)})"


def _extract(call: Call) -> str:
    group = call.arguments[2].whole or 0 if len(call.arguments) > 2 else 0
    if call.name == "regexp_extract_all":
        patterns.refuse_empty_match(call.quoted(1))
    return f"{call.name}({call.arguments[0]}, {text(_pattern(call, ''))}, {group})"


def _replace(call: Call) -> str:
    """Spark replaces every match, and DuckDB only the first unless it is given 'g'."""
    pattern, added = _pattern(call, call.quoted(3), "cig"), 0
    if "g" in call.quoted(3):
        patterns.refuse_empty_match(call.quoted(1))
    else:
        pattern, added = rf"\A((?s:.*?))({pattern})", 2
    replacement = "$1" if added else ""
    for piece in re.findall(r"\\.?|.", call.quoted(2), re.DOTALL):
        if re.fullmatch(r"\\[0-9]", piece) and int(piece[1]) <= patterns.count_groups(call.quoted(1)):
            replacement += f"${int(piece[1]) + added}"
        elif piece.startswith("\\") and piece != "\\\\":
            raise NotPortable(f"{piece} in a replacement", "Write \\1 for a group, and \\\\ for a backslash.")
        else:
            replacement += "\\" + piece[-1]
    return f"regexp_replace({call.arguments[0]}, {text(pattern)}, {text(replacement)})"


def _like(call: Call) -> str:
    """Without ESCAPE a backslash is a character in DuckDB, and an escape in Spark."""
    value, pattern = call.arguments
    if pattern.literal is not None:
        return f"{value} LIKE " + text(pattern.literal.replace("\\", "\\\\"))
    return call.fill(r"{0} LIKE replace({1}, '\\', '\\\\')")


def _join_lists(call: Call) -> str:
    return "NULL" if any(each.family == "null" for each in call.arguments) else call.fill("concat({all})")


def _trimming(side: str) -> dict[str, str]:
    return {"text": f"trim({side} {_SPACES} FROM {{0}})", "text text": f"trim({side} {{1}} FROM {{0}})"}


def _split_part(call: Call) -> str:
    if not call.quoted(1):
        raise NotPortable("split_part with an empty separator", "Use substring.")
    return call.fill("CASE WHEN {2} = 0 THEN left({0}, 0) ELSE split_part({all}) END")


RULES: Rules = {
    "||": {"list list": _join_lists, "VARCHAR VARCHAR": "concat({all})"},
    "concat": {"VARCHAR*": "concat_ws('', {all})"},
    "concat_ws": {"text VARCHAR*": "concat_ws({all})"},
    "length len": {"text": "length({0})", "list": "array_size({0})"},
    "char_length character_length": {"text": "length({0})"},
    "strlen": {"text": "octet_length({0})"},
    "upper ucase": {"text": _UPPER},
    "lower lcase": {"text": _LOWER},
    "trim": _trimming("BOTH"),
    "ltrim": _trimming("LEADING"),
    "rtrim": _trimming("TRAILING"),
    "substring substr": {"text int": "substring({all})", "text int int": _substring},
    "left": {"text INTEGER": "left({0}, CASE WHEN {1} < 0 THEN length({0}) + {1} ELSE {1} END)"},
    "right": {"text INTEGER": "CASE WHEN {1} < 0 THEN substring({0}, 1 - {1}) ELSE right({0}, {1}) END"},
    **{name: {"text INTEGER text": name + "({all})"} for name in ("lpad", "rpad")},
    "repeat": {"text INTEGER": "repeat({all})"},
    "replace": {"text text text": "replace({all})"},
    "translate": {"text text text": "translate({all})"},
    "instr strpos": {"text text": "CASE WHEN {1} = '' AND {0} IS NOT NULL THEN 1 ELSE instr({all}) END"},
    "contains": {"text text": "contains({all})"},
    "starts_with prefix": {"text text": "startswith({all})"},
    "ends_with suffix": {"text text": "endswith({all})"},
    "split_part": {"text quoted INTEGER": _split_part},
    "string_split str_split string_to_array split": {"text quoted": _SPLIT},
    "ascii": {"text": "ascii({0})"},
    "md5": {"text|blob": "md5({0})"},
    "sha1": {"text|blob": "sha1({0})"},
    "sha256": {"text|blob": "sha2({0}, 256)"},
    "like": {"text text": _like, "text text quoted": "{0} LIKE {1} ESCAPE {2}"},
    "regexp_matches regexp_full_match": {"text quoted": _matches, "text quoted quoted": _matches},
    "regexp_extract": {"text quoted": _extract, "text quoted natural": _extract},
    "regexp_extract_all": {"text quoted": _extract},
    "regexp_replace": {"text quoted quoted": _replace, "text quoted quoted quoted": _replace},
}
