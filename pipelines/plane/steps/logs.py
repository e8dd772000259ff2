"""What a script prints, on its way to the attempt's log: by the line, bounded, and with values hidden."""

import json
import re
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import quote, quote_plus

from pipelines.plane.orders import BoundValue, TaskOrder
from pipelines.plane.redaction import without_values
from pipelines.plane.steps.context import LEVEL_MARK, python_value

MAX_LINES = 5000
MAX_CHARACTERS = 1_000_000
LAST_LINES = 50
LONGEST_LINE = 2000
# Far more than is shown, so that a value is hidden whole before its line is cut.
_LONGEST_READ = 64 * 1024
_LINE_END = re.compile(rb"\r\n|[\r\n]")
_MARKED = re.compile(rf"{LEVEL_MARK}(info|warning|error){LEVEL_MARK}")


class StepLog:
    def __init__(self, order: TaskOrder, write: Callable[[str, str], None]) -> None:
        self.note = write  # for our own lines
        self._hidden = [
            *(parameter for parameter in order.parameters if parameter.is_secret),
            *(BoundValue(name="", type="string", value=text) for text in set(_other_spellings(order))),
        ]
        self._unfinished: dict[str, bytes] = {}
        self._lines = self._characters = self._held_back = 0
        self._last: deque[tuple[str, bytes]] = deque(maxlen=LAST_LINES)

    def hide(self, text: str, *, is_free_text: bool = True) -> str:
        return without_values(text, self._hidden, is_free_text=is_free_text)

    def feed(self, level: str, received: bytes) -> None:
        *lines, rest = _LINE_END.split(self._unfinished.get(level, b"") + received)
        self._unfinished[level] = rest[:_LONGEST_READ]
        for line in filter(bytes.strip, lines):
            if self._lines < MAX_LINES and self._characters < MAX_CHARACTERS:
                self._write(level, line)
                continue
            if not self._held_back:
                self.note("warning", "The log is full. The script's last lines follow when it ends.")
            self._held_back += 1
            self._last.append((level, line))

    def finish(self) -> None:
        for level in list(self._unfinished):
            self.feed(level, b"\n")
        if left_out := self._held_back - len(self._last):
            self.note("warning", f"Lines left out: {left_out:,}.")
        for level, line in self._last:
            self._write(level, line)

    def _write(self, level: str, line: bytes) -> None:
        # A mark follows other text if a print had not ended its line.
        before, *marked = _MARKED.split(line[:_LONGEST_READ].decode(errors="replace"))
        for its_level, text in [(level, before), *zip(marked[::2], marked[1::2], strict=True)]:
            if shown := self.hide(text.rstrip()):
                shown = shown if len(shown) <= LONGEST_LINE else f"{shown[:LONGEST_LINE]} (cut)"
                self._lines += 1
                self._characters += len(shown)
                self.note(its_level, shown)


def _long_json_strings(secret: str) -> Iterator[str]:
    """A service account's secret is a JSON document, of which a script may print a part."""
    found: list[Any] = []
    with suppress(ValueError):
        json.loads(secret, object_hook=lambda fields: found.extend(fields.values()))
    return (value for value in found if isinstance(value, str) and len(value) >= 8)


def _other_spellings(order: TaskOrder) -> Iterator[str]:
    """As Python, JSON or a URL would have each value."""
    values = [python_value(each.type, each.value) for each in order.parameters if each.is_secret]
    secrets = [part for secret in order.secrets.values() for part in (secret, *_long_json_strings(secret))]
    for value in (*values, *secrets):
        text = str(value)
        yield from (text, quote(text, safe="", errors="replace"), quote_plus(text, errors="replace"))
        if isinstance(value, str):
            encoded = repr(text.encode(errors="replace"))[2:-1]
            yield from (repr(text)[1:-1], json.dumps(text)[1:-1], encoded)
        else:
            yield repr(value)
