"""Reading requests strictly.

The library's codecs drop a field or an enum word that they do not know, so a mistyped filter would list
everything, and their errors quote the input, which may be a parameter's value. These refuse, and name only
the field.
"""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from protobuf import (
    DescEnum,
    DescField,
    DescFieldValueEnum,
    DescFieldValueList,
    DescFieldValueMap,
    DescFieldValueMessage,
    DescFieldValueScalar,
    DescMessage,
    Enum,
    Message,
    ScalarType,
    enum_is_unknown,
    message_from_json_value,
)
from protobuf.wkt import Timestamp

from console.api.errors import MAX_VIOLATIONS
from console.api.fields import moment
from console.errors import InvalidArgument

# No field takes as much, and the limits keep every later check and error message small.
_MAX_TEXT_LENGTH = 8192
_MAX_ITEMS = 1000

_UNREADABLE = (ValueError, TypeError, OverflowError, RecursionError)
_TEXT = f"Give Unicode text of at most {_MAX_TEXT_LENGTH} characters, with no NUL."
_TIME = "Give an RFC 3339 time in the years 1 to 9999, such as 2026-03-08T05:00:00Z."
_SCALARS = {
    ScalarType.STRING: _TEXT,
    ScalarType.BOOL: "Give true or false.",
    ScalarType.INT32: "Give a whole number that fits in 32 bits.",
}
# Whatever is wrong with these fields, the call promises this reason.
_REASONS = {("GetPipelineFileRequest", field): "file_path" for field in ("path", "sha256")}

Problems = Iterator[tuple[str, str]]  # each a field and its remedy


class JsonCodec:
    def name(self) -> str:
        return "json"

    def encode(self, message: Message) -> bytes:
        return message.to_json().encode()

    def decode(self, data: bytes | bytearray, message_class: type[Message]) -> Message:
        try:
            document = json.loads(data.decode(), object_pairs_hook=_without_repeats)
        except _UNREADABLE:
            document = None
        if not isinstance(document, dict):
            raise InvalidArgument(
                "The request must be one JSON object, in UTF-8, with no key twice.",
                reason="malformed_request",
            )
        _refuse(message_class, _json_problems(document, message_class))
        message = message_from_json_value(message_class, document)
        _refuse(message_class, _value_problems(message))
        return message


class BinaryCodec:
    def name(self) -> str:
        return "proto"

    def encode(self, message: Message) -> bytes:
        return message.to_binary()

    def decode(self, data: bytes | bytearray, message_class: type[Message]) -> Message:
        try:
            message = message_class.from_binary(data)
            is_known = message.to_binary() == message.to_binary(write_unknown_fields=False)
        except (*_UNREADABLE, EOFError):
            is_known = False
        if not is_known:
            raise InvalidArgument(
                f"The request is not a {message_class.desc().name} as run_service.proto defines it.",
                reason="malformed_request",
            )
        _refuse(message_class, _value_problems(message))
        return message


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    document = dict(pairs)
    if len(document) < len(pairs):
        raise ValueError
    return document


def _json_problems(document: dict[str, Any], message_class: type[Message]) -> Problems:
    """Each field is tried alone, and so is each entry of a map, to learn which one is at fault."""
    declared = message_class.desc().fields
    fields = {name: field for field in declared for name in (field.name, field.json_name)}
    for key, value in document.items():
        if (field := fields.get(key)) is None:
            known = ", ".join(field.json_name for field in declared)
            yield _shown(key), f"There is no such field. The request has {known}."
        elif key != field.json_name and field.json_name in document:
            yield field.json_name, "Give it under one of its two spellings."
        elif isinstance(value, list | dict) and len(value) > _MAX_ITEMS:
            yield field.json_name, f"Give at most {_MAX_ITEMS} items."
        elif isinstance(field.value, DescFieldValueMap) and isinstance(value, dict):
            for name, item in value.items():
                if not _is_readable({key: {name: item}}, message_class):
                    yield f"{field.json_name}.{_shown(name)}", _TEXT
        elif not _is_readable({key: value}, message_class):
            yield field.json_name, _remedy(field)


def _is_readable(document: dict[str, Any], message_class: type[Message]) -> bool:
    try:
        # Fails on a lone surrogate, which protobuf would quietly turn into U+FFFD.
        json.dumps(document, ensure_ascii=False).encode()
        message_from_json_value(message_class, document)
    except _UNREADABLE:
        return False
    return True


def _value_problems(message: Message) -> Problems:
    """What protobuf allows and Headrace does not."""
    for field in message:
        value = message[field]
        is_list = isinstance(field.value, DescFieldValueList)
        if isinstance(field.value, DescFieldValueList | DescFieldValueMap) and len(value) > _MAX_ITEMS:
            yield field.json_name, f"Give at most {_MAX_ITEMS} items."
        elif isinstance(field.value, DescFieldValueMap):
            for name, item in value.items():
                if not _is_allowed(name) or not _is_allowed(item):
                    yield f"{field.json_name}.{_shown(name)}", _TEXT
        elif not all(map(_is_allowed, value if is_list else [value])):
            yield field.json_name, _remedy(field)


def _is_allowed(value: object) -> bool:
    match value:
        case str():
            return len(value) <= _MAX_TEXT_LENGTH and "\0" not in value
        case Enum():
            return not enum_is_unknown(value)
        case Timestamp():
            try:
                moment(value)
            except OverflowError:
                return False
            return 0 <= value.nanos < 10**9
    return True


def _remedy(field: DescField) -> str:
    match field.value:
        case DescFieldValueMap():
            return "Give an object whose values are text."
        case DescFieldValueList(element=element):
            return f"Give a list. For each item: {_remedy_for(element)}"
        case DescFieldValueEnum(enum=enum):
            return _remedy_for(enum)
        case DescFieldValueMessage(message=message):
            return _remedy_for(message)
        case DescFieldValueScalar(scalar=scalar):
            return _remedy_for(scalar)


def _remedy_for(kind: ScalarType | DescEnum | DescMessage) -> str:
    if isinstance(kind, DescEnum):
        return f"Give one of {', '.join(value.name for value in kind.values[1:])}."
    if isinstance(kind, DescMessage):
        return _TIME if kind.type is Timestamp else f"Give a {kind.name}."
    return _SCALARS.get(kind, f"Give a value of type {kind.name.lower()}.")


def _shown(name: str) -> str:
    """A name that the caller made up, fit to be sent back."""
    return re.sub("[\0-\x1f\ud800-\udfff]", "?", name[:100])


def _refuse(message_class: type[Message], problems: Problems) -> None:
    if fields := dict(islice(problems, MAX_VIOLATIONS)):
        message = " ".join(f"{field}: {remedy}" for field, remedy in fields.items())
        reason = _REASONS.get((message_class.desc().name, next(iter(fields))), "")
        raise InvalidArgument(message, reason=reason, fields=fields)
