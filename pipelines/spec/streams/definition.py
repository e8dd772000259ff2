"""A stream as it is created and stored. It holds no credential."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any, Self

from pipelines.spec.addresses import BadAddress, check_url
from pipelines.spec.durations import parse_duration
from pipelines.spec.streams.endpoints import File, Table, Topic, parse_sink, parse_source
from pipelines.spec.streams.refusals import invalid

CHUNK_ROWS = 2048
MOST_CHUNKS = 1000

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,62}")
_DIMENSION_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,62}")
_IN_WORDS = re.compile(r"(?:interval +)?'?([0-9]{1,9}(?:\.[0-9]{1,6})?)'? *([a-z]+?)s?'?")
_UNITS = {"millisecond": "ms", "second": "s", "minute": "m", "hour": "h"}


@dataclass(frozen=True)
class Definition:
    name: str
    sql: str
    source: str  # --from
    sink: str = ""  # --to; empty for the log
    checkpoint_every: int = 100  # chunks
    watermark_delay: timedelta = timedelta(0)
    dimensions: tuple[tuple[str, str], ...] = ()  # each a name and an address
    schema: str = ""  # the path of an .avsc file
    schema_registry: str = ""
    progress_interval: timedelta = timedelta(seconds=10)  # zero for no progress lines

    def __post_init__(self) -> None:
        check_name(self.name)
        source, sink = parse_source(self.source), parse_sink(self.sink)
        if source == sink:
            raise invalid("--to is the topic of --from, so the stream would read its own rows. Name another.")
        if not 1 <= self.checkpoint_every <= MOST_CHUNKS:
            raise invalid(f"--checkpoint-every counts chunks of {CHUNK_ROWS} rows. Write 1 to {MOST_CHUNKS}.")
        if min(self.watermark_delay, self.progress_interval) < timedelta(0):
            raise invalid("--watermark-delay and --progress-interval cannot be negative.")
        names = [name.lower() for name, _ in self.dimensions]
        for name, address in self.dimensions:
            if not _DIMENSION_NAME.fullmatch(name):
                raise invalid("Write --dimension as name=address, with letters, digits and _ in the name.")
            if names.count(name.lower()) > 1:
                raise invalid(f"Two dimensions are named {name}. Rename one.")
            parse_source(address, f"--dimension {name}")
        self._check_encoding(source)

    @classmethod
    def from_flags(
        cls,
        name: str,
        sql: str,
        source: str,
        *,
        sink: str = "",
        checkpoint_every: int = 100,
        watermark_delay: str = "",
        dimensions: Iterable[str] = (),
        schema: str = "",
        schema_registry: str = "",
        progress_interval: str = "10 seconds",
    ) -> Self:
        """Paths become absolute, from the current folder."""
        pairs = (each.partition("=") for each in dimensions)
        return cls(
            name,
            sql,
            str(parse_source(source)),
            sink,
            checkpoint_every,
            _interval(watermark_delay or "0", "--watermark-delay"),
            tuple((alias, str(parse_source(address, "--dimension name=…"))) for alias, _, address in pairs),
            str(Path(schema).expanduser().absolute()) if schema else "",
            schema_registry,
            _interval(progress_interval, "--progress-interval"),
        )

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        return cls(
            stored["name"],
            stored["sql"],
            stored["from"],
            stored["to"],
            stored["checkpoint_every"],
            timedelta(seconds=stored["watermark_delay"]),
            tuple(stored["dimensions"].items()),
            stored["schema"],
            stored["schema_registry"],
            timedelta(seconds=stored["progress_interval"]),
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "sql": self.sql,
            "from": self.source,
            "to": self.sink,
            "checkpoint_every": self.checkpoint_every,
            "watermark_delay": self.watermark_delay.total_seconds(),
            "dimensions": dict(self.dimensions),
            "schema": self.schema,
            "schema_registry": self.schema_registry,
            "progress_interval": self.progress_interval.total_seconds(),
        }

    @property
    def table(self) -> str:
        """The lake table that it writes, if any."""
        sink = parse_sink(self.sink)
        return sink.name if isinstance(sink, Table) else ""

    def _check_encoding(self, source: Topic | File) -> None:
        if self.schema and self.schema_registry:
            raise invalid("Give --schema for plain Avro or --schema-registry for framed messages, not both.")
        if (self.schema or self.schema_registry) and isinstance(source, File):
            raise invalid(
                "A file holds a JSON object on each line. Leave out --schema and --schema-registry."
            )
        if "@" in self.schema_registry:
            raise invalid(
                "--schema-registry holds a user or a password, which would be stored. Take it out, and set "
                "HEADRACE_SCHEMA_REGISTRY_AUTH to user:password where the stream runs."
            )
        try:
            if self.schema_registry:
                check_url("http", self.schema_registry)
        except BadAddress:
            raise invalid("Write --schema-registry as https://host:8081, with no password or key.") from None


def check_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise invalid("A stream's name is a letter or a digit, then up to 62 letters, digits, - or _.")


def _interval(written: str, flag: str) -> timedelta:
    """`10 seconds` as SQL has it, or `10s` as a project does."""
    text = "0s" if written.strip() == "0" else written.strip().lower()
    if words := _IN_WORDS.fullmatch(text):
        amount, unit = words.groups()
        if unit in _UNITS:
            text = amount + _UNITS[unit]
        elif unit == "day":
            text = f"{float(amount) * 24:f}h"
    try:
        return parse_duration(text)
    except ValueError as error:
        raise invalid(f"{flag} is not an interval such as '10 seconds'. {error}") from None
