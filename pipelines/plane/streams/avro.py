"""Avro messages, and those that a schema registry frames, turned into JSON."""

import base64
import io
import json
import os
from collections.abc import Iterator
from datetime import date, time
from decimal import Decimal
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote
from urllib.request import Request, urlopen

import fastavro

from pipelines.plane.streams.messages import Messages, Unavailable
from pipelines.spec.decoding import decode
from pipelines.spec.streams.refusals import StreamError, invalid

_ANSWER_SECONDS = 10
_NO_SUCH_SCHEMA = 40403
_FRAME_BYTES = 5  # a zero, then the schema's id


class _Unreadable(Exception):
    pass


class AvroReader:
    def __init__(self, schema_file: str = "", registry: str = "") -> None:
        self._registry = registry.rstrip("/")
        self._registered: dict[int, Any] = {}  # a parsed schema; None for JSON; or why it is of no use
        # The SQL types of the fields that JSON can only hold as text, by their names in lower case.
        self.declared: dict[str, str] = {}
        self._schema = self._read_schema(Path(schema_file)) if schema_file else None

    def open(self) -> None:
        """A wrong address must not pass for a topic of unknown schemas."""
        if self._registry:
            self._get("schemas/types")

    def convert(self, messages: Messages) -> None:
        """In place. If it raises, nothing has changed."""
        values, problems = list(messages.values), {}
        for place, value in enumerate(values):
            try:
                values[place] = value and self._convert(value)
            except _Unreadable as problem:
                problems[place] = str(problem)
        messages.values, messages.problems = values, problems

    def _convert(self, value: bytes) -> bytes:
        if self._schema:
            return _as_json(value, self._schema)
        if value[0] or len(value) < _FRAME_BYTES:
            return value
        number = int.from_bytes(value[1:_FRAME_BYTES])
        if number not in self._registered:
            self._registered[number] = self._fetch(number)
        schema = self._registered[number]
        if isinstance(schema, _Unreadable):
            raise schema.with_traceback(None)
        return _as_json(value[_FRAME_BYTES:], schema) if schema else value[_FRAME_BYTES:]

    def _read_schema(self, path: Path) -> Any:
        try:
            return self._parse(decode(path.read_bytes()), {})
        except OSError as error:
            raise invalid(f"{path} cannot be read: {error.strerror}. Give --schema an .avsc file.") from None
        except Exception as error:  # fastavro raises whatever a strange schema runs into
            raise invalid(f"{path} is not the Avro schema of a record: {error!r}. Correct it.") from None

    def _fetch(self, number: int) -> Any:
        found = self._get(f"schemas/ids/{number}")
        if found is None:
            return _Unreadable(f"The registry has no schema {number}.")
        kind = found.get("schemaType", "AVRO")
        if kind == "AVRO":
            return self._parse_registered(found, {})
        return None if kind == "JSON" else _Unreadable(f"Its schema is {kind}, not Avro or JSON.")

    def _parse_registered(self, found: dict[str, Any], named: dict[str, Any], is_part: bool = False) -> Any:
        for reference in found.get("references") or ():
            if reference["name"] not in named:
                path = f"subjects/{quote(reference['subject'], safe='')}/versions/{reference['version']}"
                self._parse_registered(self._get(path), named, is_part=True)
        try:
            if is_part:
                return fastavro.parse_schema(json.loads(found["schema"]), named)
            return self._parse(found["schema"], named)
        except Exception as error:
            return _Unreadable(f"Its schema is not that of an Avro record: {error!r}.")

    def _parse(self, text: str, named: dict[str, Any]) -> Any:
        schema: Any = fastavro.parse_schema(json.loads(text), named)
        if schema["type"] != "record":
            raise ValueError(schema["type"])
        self.declared.update(_logical_types(schema, ""))
        return schema

    def _get(self, path: str) -> Any:
        request = Request(f"{self._registry}/{path}")
        if credentials := os.environ.get("HEADRACE_SCHEMA_REGISTRY_AUTH"):
            encoded = base64.b64encode(credentials.encode()).decode()
            request.add_unredirected_header("Authorization", f"Basic {encoded}")
        registry = f"The schema registry at {self._registry}"
        try:
            with urlopen(request, timeout=_ANSWER_SECONDS) as response:
                return json.load(response)
        except HTTPError as error:
            with error:
                if error.code == 404 and str(_NO_SUCH_SCHEMA).encode() in error.read():
                    return None
            if error.code >= 500 or error.code == 429:
                raise Unavailable(f"{registry} answers with status {error.code}.") from None
            raise StreamError(
                f"{registry} answers with status {error.code}. Check the address, and "
                "HEADRACE_SCHEMA_REGISTRY_AUTH."
            ) from None
        except (OSError, HTTPException, ValueError) as error:
            raise Unavailable(f"{registry} does not answer ({error}). Check the address.") from None


def _as_json(value: bytes, schema: Any) -> bytes:
    content = io.BytesIO(value)
    try:
        record = fastavro.schemaless_reader(content, schema)
    except Exception:  # bytes of another schema fail in many ways
        record = None
    if record is None or content.tell() != len(value):
        raise _Unreadable("It is not Avro of the expected schema.")
    return _ENCODER.encode(record).encode()


def _as_text(value: object) -> str:
    match value:
        case Decimal():
            return format(value, "f")
        case bytes():
            return base64.b64encode(value).decode()
        case date() | time():
            return value.isoformat()
    return str(value)


_ENCODER = json.JSONEncoder(default=_as_text)


def _logical_types(schema: Any, name: str) -> Iterator[tuple[str, str]]:
    for branch in schema if isinstance(schema, list) else [schema]:
        if not isinstance(branch, dict):
            continue
        logical = branch.get("logicalType", "")
        if logical == "decimal" and branch["precision"] <= 38:
            yield name, f"DECIMAL(38,{branch.get('scale', 0):d})"
        elif logical == "date":
            yield name, "DATE"
        elif logical.endswith(("timestamp-millis", "timestamp-micros")):
            yield name, "TIMESTAMP"
        for field in branch.get("fields", ()):
            yield from _logical_types(field["type"], f"{name}.{field['name'].lower()}".lstrip("."))
