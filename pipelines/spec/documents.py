"""Reading YAML: every scalar stays text, and every key and item remembers its line.

The document is built from the parser's events, not by PyYAML's composer, so that each limit is applied as
soon as it is crossed and before any work that depends on it.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import yaml

from pipelines.spec.decoding import NotText, decode
from pipelines.spec.findings import Place, Report

MAX_BYTES = 1024 * 1024
MAX_NESTING = 32
# What aliases may add to a document: room for a thousand assets that each merge a large block.
MAX_ALIASED_VALUES = 200_000
MAX_ALIASED_CHARACTERS = 8 * 1024 * 1024

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_HARMLESS_TAGS = (None, "!", "tag:yaml.org,2002:str")
_ESCAPE = re.compile(r"\\(x..|u....|U........|.)", re.DOTALL)
_VISIBLE = re.compile(r"\S")


class Text(str):
    """A scalar, which knows how it was written."""

    source: str  # with its quotes, indentation and line breaks
    style: str  # a quote, | or >; empty when plain
    place: Place

    def place_of(self, position: int) -> Place:
        """Where the character at `position` was written, however the lines were folded."""
        source = self.source
        if self.style == "'":
            source = source[:-1].replace("''", "'")
        elif self.style == '"':
            source = _ESCAPE.sub(_stand_in, source[:-1])
        # Folding changes only white space. Counting from the end passes over an anchor or a header.
        following = len(_VISIBLE.findall(self, position)) or 1
        lines = source.split("\n")
        for number in reversed(range(len(lines))):
            following -= len(_VISIBLE.findall(lines[number]))
            if following <= 0:
                return self.place._replace(line=self.place.line + number)
        return self.place


class Block(dict[str, "Value"]):
    """A mapping. A key written with no value holds None."""

    def __init__(self, place: Place, is_inline: bool = False) -> None:
        super().__init__()
        self.place = place
        self.is_inline = is_inline
        self.places: dict[str, Place] = {}


class Items(list["Value"]):
    def __init__(self) -> None:
        super().__init__()
        self.places: list[Place] = []


Value = Text | Block | Items | None


def load_document(path: str, content: bytes, report: Report) -> Block | None:
    """The file's top mapping, or None once the reason is reported."""
    if len(content) > MAX_BYTES:
        report.error(Place(path), "yaml-too-big", "The file is over 1 MiB.", "Move long SQL into .sql files.")
        return None
    try:
        text = decode(content)
    except NotText as error:
        error.report(path, report)
        return None
    try:
        document = _Reader(path, text, report).read_document()
    except _Unreadable:
        return None
    except (yaml.MarkedYAMLError, yaml.reader.ReaderError) as error:
        _report_syntax(path, text, error, report)
        return None
    if not isinstance(document, Block):
        message = "The file is empty." if document is None else "The file is not a mapping of keys to values."
        report.error(
            Place(path), "yaml-not-a-mapping", message, "Start it with apiVersion, kind and metadata."
        )
        return None
    return document


class _Unreadable(Exception):
    """Reading stopped, and the reason is reported."""


@dataclass(frozen=True)
class _Anchored:
    value: Value
    values: int
    characters: int
    height: int


class _Reader:
    def __init__(self, path: str, text: str, report: Report) -> None:
        self.path = path
        self.text = text
        self.report = report
        self.events: Iterator[Any] = yaml.parse(text, _LOADER)
        self.anchors: dict[str, _Anchored] = {}
        # The size of the document so far, were its aliases written out; and their share of it.
        self.values = self.characters = self.deepest = 0
        self.aliased_values = self.aliased_characters = 0

    def read_document(self) -> Value:
        document = None
        for event in self.events:
            if not isinstance(event, yaml.NodeEvent):
                continue
            value = self._value(event, depth=0)
            if document is None:
                document = value
            elif value is not None:
                message = "A second document starts here."
                self._error(
                    event, "yaml-multiple-documents", message, "Give each resource a file of its own."
                )
                break
        return document

    def _value(self, event: Any, depth: int) -> Value:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event, depth)
        if event.tag not in _HARMLESS_TAGS:
            message = f"The tag {event.tag} means nothing here."
            self._error(event, "yaml-tag", message, "Remove it, or quote a value that starts with !.")
        values, characters, deepest = self.values, self.characters, self.deepest
        self.values += 1
        self.deepest = depth
        value: Value
        if isinstance(event, yaml.ScalarEvent):
            value = self._scalar(event)
        else:
            self._reach(event, depth + 1)
            is_mapping = isinstance(event, yaml.MappingStartEvent)
            value = self._block(event, depth + 1) if is_mapping else self._items(depth + 1)
        if event.anchor:
            size = (self.values - values, self.characters - characters, self.deepest - depth)
            self.anchors[event.anchor] = _Anchored(value, *size)
        self.deepest = max(deepest, self.deepest)
        return value

    def _scalar(self, event: Any) -> Text | None:
        if not event.value and not event.style:
            return None
        if "\0" in event.value:
            self._error(event, "file-not-text", "The value holds a NUL character.", "Remove the escape.")
        self.characters += len(event.value)
        text = Text(event.value)
        text.source = self.text[event.start_mark.index : event.end_mark.index]
        text.style = event.style or ""
        text.place = self._place(event)
        return text

    def _items(self, depth: int) -> Items:
        items = Items()
        while not isinstance(event := next(self.events), yaml.SequenceEndEvent):
            items.places.append(self._place(event))
            items.append(self._value(event, depth))
        return items

    def _block(self, start: Any, depth: int) -> Block:
        block = Block(self._place(start), bool(start.flow_style))
        merged: list[Block] = []
        while not isinstance(event := next(self.events), yaml.MappingEndEvent):
            key = self._value(event, depth)
            value_event = next(self.events)
            value = self._value(value_event, depth)
            if not isinstance(key, Text):
                remedy = "Quote a value that starts with { or [. Templates such as {{ x }} are not expanded."
                self._error(event, "yaml-syntax", "A key must be text.", remedy)
            elif key in block.places:
                message = f"{key} is set on line {block.places[key].line} and again on line {key.place.line}."
                self._error(event, "duplicate-key", message, "Keep one of them.")
            else:
                block.places[str(key)] = self._place(event)
                if key == "<<" and not key.style:
                    merged = self._merge_sources(event, value)
                    continue
                block[str(key)] = value
                if isinstance(value, Block) and not isinstance(value_event, yaml.AliasEvent):
                    value.place = self._place(event)  # what a block lacks is reported at its key
        for source in merged:
            for name in source:
                if name not in block:
                    block[name], block.places[name] = source[name], source.places[name]
        return block

    def _merge_sources(self, event: Any, value: Value) -> list[Block]:
        sources = value if isinstance(value, Items) else [value]
        blocks = [source for source in sources if isinstance(source, Block)]
        if len(blocks) < len(sources):
            self._error(event, "yaml-merge", "<< merges only mappings.", "Write <<: *name, or <<: [*a, *b].")
        return blocks

    def _alias(self, event: Any, depth: int) -> Value:
        anchored = self.anchors.get(event.anchor)
        if anchored is None:
            remedy = f"Define &{event.anchor} above and outside its use, or quote a value that starts with *."
            self._error(event, "yaml-alias", f"*{event.anchor} names no finished anchor.", remedy)
            raise _Unreadable
        self._reach(event, depth + anchored.height)
        self.values += anchored.values
        self.characters += anchored.characters
        self.aliased_values += anchored.values
        self.aliased_characters += anchored.characters
        if self.aliased_values > MAX_ALIASED_VALUES or self.aliased_characters > MAX_ALIASED_CHARACTERS:
            message = f"Aliases expand to over {MAX_ALIASED_VALUES:,} values or 8 MiB of text."
            self._error(event, "yaml-alias-expansion", message, "Use fewer aliases inside other anchors.")
            raise _Unreadable
        return anchored.value

    def _reach(self, event: Any, depth: int) -> None:
        self.deepest = max(self.deepest, depth)
        if depth > MAX_NESTING:
            _report_too_deep(self._place(event), self.report)
            raise _Unreadable

    def _place(self, event: Any) -> Place:
        return Place(self.path, event.start_mark.line + 1)

    def _error(self, event: Any, rule: str, message: str, remedy: str) -> None:
        self.report.error(self._place(event), rule, message, remedy)


def _stand_in(escape: re.Match[str]) -> str:
    """As many visible characters and line breaks as an escape stands for: one or none."""
    if escape[1] == "\n":
        return "\n"
    return " " if escape[1] in "nrtvfNLP_ \t" else "x"


def _report_too_deep(place: Place, report: Report) -> None:
    message = f"The file nests more than {MAX_NESTING} levels deep."
    report.error(place, "yaml-too-deep", message, "Flatten it; no field needs such depth.")


def _report_syntax(
    path: str, text: str, error: yaml.MarkedYAMLError | yaml.reader.ReaderError, report: Report
) -> None:
    if isinstance(error, yaml.reader.ReaderError):
        match = yaml.reader.Reader.NON_PRINTABLE.search(text)
        place = Place(path, text.count("\n", 0, match.start() if match else 0) + 1)
        report.error(place, "yaml-syntax", "The line holds a control character.", "Remove it.")
        return
    mark = error.problem_mark
    problem = error.problem or ""
    # The parser notices something left open only further down; the place to look is where it was opened.
    if error.context_mark and (mark is None or mark.index >= len(text) or "expected ':'" in problem):
        mark = error.context_mark
    index = mark.index if mark else 0
    start = text.rfind("\n", 0, index) + 1
    line = text[start:].partition("\n")[0]
    place = Place(path, text.count("\n", 0, min(index, len(text.rstrip()))) + 1)
    if "nesting depth" in problem:  # the parser looks ahead, and can meet its own, higher limit first
        _report_too_deep(place, report)
        return
    remedy = _syntax_remedy(line, problem)
    if (space := text.rfind("\N{NO-BREAK SPACE}", 0, start + len(line))) >= 0:
        number = text.count("\n", 0, space) + 1
        remedy += f" Line {number} has a no-break space, which YAML does not count as a space."
    report.error(place, "yaml-syntax", f"The YAML does not parse: {problem}.", remedy)


def _syntax_remedy(line: str, problem: str) -> str:
    if line.startswith("```"):
        return "Remove the Markdown fence around the YAML."
    if "\t" in line[: len(line) - len(line.lstrip())]:
        return "Indent with spaces, not tabs."
    if match := re.search(r"[:-] +([@`%*][^#,}]*)", line):
        return f'Quote a value that starts with {match[1][0]}, as in "{match[1].strip()}".'
    if "mapping values are not allowed" in problem:
        return "Check the indentation, and quote a value that holds a colon and a space."
    if "escape" in problem:
        return "Use single quotes around a value that holds a backslash."
    return "Check the indentation, quotes and brackets on this line and the one before."
