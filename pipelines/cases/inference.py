"""The type of a column of a case's rows, where no Table declares one."""

import re
from collections.abc import Sequence

from pipelines.spec.case_plans import is_null
from pipelines.spec.column_types import MAX_PRECISION
from pipelines.spec.documents import Block, Items, Text, Value

_WHOLE = r"-?(0|[1-9][0-9]*)"  # 007 is a code
_DECIMAL = rf"{_WHOLE}(\.[0-9]+)?"
_DATE = r"[0-9]{4}-[0-9]{2}-[0-9]{2}"
_TIME = r"[T ][0-9]{2}:[0-9]{2}(:[0-9]{2}(\.[0-9]+)?)?"
# The first that all of the values match.
_PATTERNS = {
    "boolean": r"(?i)true|false",
    "integer": r"-?(0|[1-9][0-9]{0,17})",
    "decimal": _DECIMAL,
    "double": rf"{_DECIMAL}([eE][+-]?[0-9]+)?",
    "date": _DATE,
    "timestamp": rf"{_DATE}({_TIME})?",
    "timestamptz": rf"{_DATE}{_TIME}(Z|[+-][0-9]{{2}}(:[0-9]{{2}})?)",
}
_USUAL_PRECISION = 18


def infer_type(values: Sequence[Value]) -> str:
    present = [value for value in values if not is_null(value)]
    if lists := [value for value in present if isinstance(value, Items)]:
        return f"list<{infer_type([item for each in lists for item in each])}>"
    if blocks := [value for value in present if isinstance(value, Block)]:
        names = dict.fromkeys(name for block in blocks for name in block)
        fields = (f"{name} {infer_type([block.get(name) for block in blocks])}" for name in names)
        return f"struct<{','.join(fields)}>"
    texts = [value for value in present if isinstance(value, Text)]
    return "string" if any(text.style for text in texts) else type_spelled_by(texts)


def type_spelled_by(texts: Sequence[str]) -> str:
    for kind, pattern in _PATTERNS.items():
        if texts and all(re.fullmatch(pattern, text) for text in texts):
            return _decimal_for(texts) if kind == "decimal" else kind
    return "string"


def _decimal_for(texts: Sequence[str]) -> str:
    parts = [text.lstrip("-").partition(".") for text in texts]
    scale = max(len(fraction) for _, _, fraction in parts)
    digits = max(len(whole) for whole, _, _ in parts) + scale
    return f"decimal({max(digits, _USUAL_PRECISION)},{scale})" if digits <= MAX_PRECISION else "string"
