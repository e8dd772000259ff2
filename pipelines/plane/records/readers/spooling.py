"""Records that Python parsed, put where SQL can read them."""

import json
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, time
from decimal import Decimal
from typing import Any

from pipelines.plane.engines.duckdb.spelling import literal
from pipelines.plane.records.readers.contract import Field, Number, Reading, Record, Records, Unparsed
from pipelines.spec.column_types import parse_type

_NATIVE = "n"  # starts each spooled value that was not text
_TEXT = "t"
_COLUMNS = "{l: 'BIGINT', v: 'VARCHAR[]', problem: 'VARCHAR', text: 'VARCHAR'}"
_EXACT_IN_A_DOUBLE = 2**53
_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def spool(
    reading: Reading,
    records: Iterable[Record | Unparsed],
    names: Sequence[str] = (),
    *,
    notes: Sequence[str] = (),
) -> Records:
    """Give `names` for records whose values come in order. Others add their names as they come."""
    reading.refuse_past_max_columns(len(names))
    fields = _Fields(reading, names)
    path, longest = reading.new_path(), 0
    with path.open("wb") as output:
        for record in records:
            reading.stop.check()
            try:
                row = _encode(fields.row_of(record)).encode()
            except UnicodeEncodeError:
                reason = "The record has half of a surrogate pair, which is no character."
                row = _encode({"l": record.line, "problem": reason}).encode()
            longest = max(longest, output.write(row + b"\n"))
    source = (
        f"read_json({literal(str(path))}, format = 'newline_delimited', columns = {_COLUMNS}, "
        f"maximum_object_size = {longest + 2**20}, hive_partitioning = false)"
    )
    described = tuple(
        _field(reading, source, name, f"v[{position + 1}]", kinds)
        for position, (name, kinds) in enumerate(zip(fields.names, fields.kinds, strict=True))
    )
    return Records(described, source, "l", "problem", "text", is_positional=bool(names), notes=tuple(notes))


class _Fields:
    def __init__(self, reading: Reading, names: Sequence[str]) -> None:
        self._reading = reading
        self.names = list(names)
        self.kinds: list[set[str]] = [set() for _ in names]
        self._known = set(names)

    def row_of(self, record: Record | Unparsed) -> dict[str, object]:
        if isinstance(record, Unparsed):
            return {"l": record.line, "problem": record.reason, "text": record.text}
        values: Any = record.values
        if isinstance(values, dict | Mapping):
            if not self._known.issuperset(values):
                self._add([name for name in values if name not in self._known])
            values = map(values.get, self.names)
        elif any(value not in (None, "") for value in values[len(self.names) :]):
            reason = f"The record has {len(values)} fields, and the header has {len(self.names)}."
            return {"l": record.line, "problem": reason, "text": _as_json(list(values))}
        spelled: list[str | None] = []
        for value, kinds in zip(values, self.kinds, strict=False):
            if value is None:
                spelled.append(None)
            elif type(value) is str:
                kinds.add("string")
                spelled.append(_TEXT + value)
            else:
                kind, text = _spell(value)
                kinds.add(kind)
                spelled.append(_NATIVE + text)
        return {"l": record.line, "v": spelled}

    def _add(self, names: list[str]) -> None:
        self._reading.refuse_past_max_columns(len(self.names) + len(names))
        "".join(names).encode()  # refuses half a surrogate pair
        self.names += names
        self.kinds += [set() for _ in names]
        self._known.update(names)


def _spell(value: object) -> tuple[str, str]:
    """A native value's kind, and its standard spelling."""
    match value:
        case bool():
            return "boolean", "true" if value else "false"
        case Number() | int() | float() | Decimal():
            text = str(value)
            if not text.lstrip("-").isdigit():
                return "double", text
            if len(text) < 16 or (len(text) < 21 and abs(int(text)) <= _EXACT_IN_A_DOUBLE):
                return "integer", text
            return "long" if len(text) < 21 and -(2**63) <= int(text) < 2**63 else "huge", text
        case date() if type(value) is date:
            return "date", str(value)
        case date():
            return "timestamptz" if getattr(value, "tzinfo", None) else "timestamp", str(value)
        case list() | dict():
            return "nested", _as_json(value)
    return "other", str(value)


def _as_json(value: object) -> str:
    """The json module would spell a Number as text."""
    match value:
        case Number() | Decimal():
            return str(value)
        case list():
            return f"[{','.join(map(_as_json, value))}]"
        case dict():
            return "{" + ",".join(f"{_encode(key)}:{_as_json(part)}" for key, part in value.items()) + "}"
    return _encode(str(value) if isinstance(value, date | time) else value)


def _field(reading: Reading, source: str, name: str, spooled: str, kinds: set[str]) -> Field:
    value = f"{spooled}[2:]"
    is_native = f"prefix({spooled}, '{_NATIVE}')" if "string" in kinds else "true"
    natural = ""
    if kinds == {"nested"}:
        natural = _nested_type(reading, source, value)
    elif kinds:
        holders = {
            "integer": {"integer", "long"},
            "double": {"integer", "double"},
            "boolean": {"boolean"},
            "date": {"date"},
            "timestamp": {"date", "timestamp"},
            "timestamptz": {"timestamptz"},
        }
        natural = next((kind for kind, held in holders.items() if kinds <= held), "string")
    return Field(name, value, "false" if kinds == {"string"} else is_native, natural)


def _nested_type(reading: Reading, source: str, value: str) -> str:
    """What has no one shape, or a field that a table could not name, stays JSON text."""
    connection = reading.connection
    [(shape,)] = connection.execute(f"SELECT json_group_structure({value}::JSON) FROM {source}").fetchall()
    try:
        return str(parse_type(_spell_shape(json.loads(shape))))
    except ValueError:
        return "string"


def _spell_shape(shape: Any) -> str:
    if isinstance(shape, list):
        return f"list<{_spell_shape(shape[0])}>"
    if isinstance(shape, dict):
        if not all(name.isidentifier() for name in shape):
            raise ValueError
        return f"struct<{','.join(f'{name} {_spell_shape(part)}' for name, part in shape.items())}>"
    return {"NULL": "string", "UBIGINT": "integer"}.get(shape, shape)
