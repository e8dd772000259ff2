"""JSON and JSON Lines. Parsed here, since DuckDB would round a long number and tell no record's line."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any, TextIO

from pipelines.plane.records.contract import FileRefused
from pipelines.plane.records.readers import format_of
from pipelines.plane.records.readers.contract import (
    MAX_LINE,
    MAX_NESTING,
    Number,
    Reading,
    Record,
    Records,
    Unparsed,
)
from pipelines.plane.records.readers.headers import key_of
from pipelines.plane.records.readers.spooling import spool

_BLOCK = 2**20
_NOT_SPACE = re.compile(r"[^ \t\r\n]")


class _Repeating(dict[str, Any]):
    """An object that gave one key two values."""


def _as_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    return members if len(members) == len(pairs) else _Repeating(members)


_DECODER = json.JSONDecoder(
    parse_float=Number, parse_int=Number, parse_constant=Number, object_pairs_hook=_as_object
)


def read(reading: Reading) -> Records:
    with reading.text() as stream:
        is_lines = format_of(reading) == "jsonl" and _Cursor(reading, stream).peek() != "["
    records = _each_line(reading) if is_lines else _each_value(reading)
    first = list(islice(records, 1))
    if first and isinstance(first[0], Record):
        _refuse_wrapper(reading, first[0].values)
    return spool(reading, chain(first, records))


def _refuse_wrapper(reading: Reading, members: Any) -> None:
    """{"status": "ok", "data": [...]} must not load as one record because the table has a status too."""
    expected = set(map(key_of, reading.expected))

    def matches(names: Iterable[str]) -> int:
        return len(expected.intersection(map(key_of, names)))

    for name, value in members.items():
        has_objects = isinstance(value, list) and value and isinstance(value[0], dict)
        if has_objects and key_of(name) not in expected and matches(value[0]) > matches(members):
            raise reading.refusal(
                f"The table's columns are in the list {name[:60]!r}, and not in the object around it. "
                "Deliver that list alone, or load it into a list column and unnest it in SQL."
            )


def _each_line(reading: Reading) -> Iterator[Record | Unparsed]:
    for number, line in enumerate(reading.lines(), 1):
        if not (text := line.strip()):
            continue
        try:
            yield _record(reading, number, _DECODER.decode(text), text)
        except json.JSONDecodeError as error:
            yield Unparsed(number, f"The line is not JSON. {_describe(error)}", text)
        except RecursionError:
            raise _too_deep(reading, number) from None


def _each_value(reading: Reading) -> Iterator[Record | Unparsed]:
    """The items of one array, or objects one after another."""
    with reading.text() as stream:
        cursor = _Cursor(reading, stream)
        if not cursor.take("["):
            while cursor.peek():
                yield cursor.record()
            return
        while not cursor.take("]"):
            yield cursor.record()
            if not cursor.take(",") and cursor.peek() != "]":
                raise cursor.malformed(
                    "Expecting ',' or ']'." if cursor.peek() else "The array is not closed."
                )
        if cursor.peek():
            raise cursor.malformed("More follows the array.")


class _Cursor:
    """A place in a file that need not fit in memory."""

    def __init__(self, reading: Reading, stream: TextIO) -> None:
        self._reading, self._stream = reading, stream
        self._text, self._position, self._line = "", 0, 1

    def peek(self) -> str:
        while not (found := _NOT_SPACE.search(self._text, self._position)):
            self._move_to(len(self._text))
            if not self._extend():
                return ""
        self._move_to(found.start())
        return found[0]

    def take(self, mark: str) -> bool:
        is_next = self.peek() == mark
        self._position += is_next
        return is_next

    def record(self) -> Record | Unparsed:
        self.peek()
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._position)
            except json.JSONDecodeError as error:
                is_cut = error.pos > len(self._text) - 16 or error.msg.startswith("Unterminated")
                if is_cut and self._extend():
                    continue
                self._line += error.doc.count("\n", self._position, error.pos)
                raise self.malformed(_describe(error)) from None
            except RecursionError:
                raise _too_deep(self._reading, self._line) from None
            # A number may go on in the next block.
            if end < len(self._text) - 2 or not self._extend():
                record = _record(self._reading, self._line, value, self._text[self._position : end])
                self._move_to(end)
                return record

    def malformed(self, cause: str) -> FileRefused:
        return self._reading.refusal(f"Line {self._line} is not JSON. {cause} Correct the file.")

    def _move_to(self, position: int) -> None:
        self._line += self._text.count("\n", self._position, position)
        self._position = position

    def _extend(self) -> bool:
        self._reading.stop.check()
        held = len(self._text) - self._position
        if held > MAX_LINE:
            raise self._reading.too_long(self._line)
        if more := self._stream.read(max(min(held, MAX_LINE - held), _BLOCK)):
            self._text, self._position = self._text[self._position :] + more, 0
        return bool(more)


def _record(reading: Reading, line: int, value: object, text: str) -> Record | Unparsed:
    if not isinstance(value, dict):
        return Unparsed(line, "The record is not a JSON object.", text)
    level: list[Any] = [value]
    for _ in range(MAX_NESTING):
        if _Repeating in map(type, level):
            return Unparsed(line, "An object in the record has the same key twice.", text)
        parts = (part for each in level for part in (each.values() if isinstance(each, dict) else each))
        if not (level := [part for part in parts if isinstance(part, (dict, list))]):
            return Record(line, value)
    raise _too_deep(reading, line)


def _describe(error: json.JSONDecodeError) -> str:
    return f"{error.msg.removesuffix(' at').removesuffix(' starting')} at character {error.colno}."


def _too_deep(reading: Reading, line: int) -> FileRefused:
    return reading.refusal(
        f"The record on line {line} nests more than {MAX_NESTING} levels deep. Flatten it."
    )
