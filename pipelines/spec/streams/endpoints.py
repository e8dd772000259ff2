"""Where a stream reads and writes. No message here repeats an address, which may hold a password."""

import re
from dataclasses import dataclass
from pathlib import Path

from pipelines.spec.names import LEVEL_RULE, is_table_name, reserved_level
from pipelines.spec.streams.refusals import invalid

_BROKER = r"(?:[\w.-]+|\[[0-9A-Fa-f:]+\])(?::[0-9]{1,5})?"
_TOPIC = re.compile(rf"kafka://({_BROKER}(?:,{_BROKER})*)/([\w.-]{{1,249}})", re.ASCII)


@dataclass(frozen=True)
class Topic:
    brokers: str
    name: str

    def __str__(self) -> str:
        return f"kafka://{self.brokers}/{self.name}"


@dataclass(frozen=True)
class File:
    path: Path  # absolute

    def __str__(self) -> str:
        return f"file://{self.path}"


@dataclass(frozen=True)
class Table:
    name: str

    def __str__(self) -> str:
        return f"table://{self.name}"


def parse_source(address: str, flag: str = "--from") -> Topic | File:
    path = address.removeprefix("file://")
    if path and path != address and "\0" not in path:
        return File(Path(path).expanduser().absolute())
    return _topic(address, flag, "file://path.ndjson")


def parse_sink(address: str) -> Topic | Table | None:
    """None is the log."""
    if not address:
        return None
    if not address.startswith("table://"):
        return _topic(address, "--to", "table://layer.table")
    name = address.removeprefix("table://")
    if not is_table_name(name):
        raise invalid(f"--to names no table. Write table://layer.table, each level being {LEVEL_RULE}.")
    if level := reserved_level(name):
        raise invalid(f"DuckDB keeps the name {level} for itself. Give --to another layer or schema.")
    return Table(name)


def _topic(address: str, flag: str, other_form: str) -> Topic:
    if match := _TOPIC.fullmatch(address):
        return Topic(match[1], match[2])
    if address.startswith("kafka://") and "@" in address:
        raise invalid(
            f"{flag} holds a user or a password, which would be stored. Take it out, and set "
            "HEADRACE_KAFKA_SASL_USERNAME and HEADRACE_KAFKA_SASL_PASSWORD where the stream runs."
        )
    raise invalid(f"{flag} is not an address. Write kafka://broker:9092/topic or {other_form}.")
