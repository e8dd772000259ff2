"""XML, read twice and never whole: once for its outline, and once for its records.

Fields are named as in XPath: `total`, `@id`, `customer/name`, `price/@currency`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from pipelines.plane.records.readers.contract import MAX_LINE, Reading, Record, Records
from pipelines.plane.records.readers.headers import key_of
from pipelines.plane.records.readers.spooling import spool
from pipelines.plane.records.readers.xml_outlines import SCHEMA_INSTANCE, Place, find_rows, outline
from pipelines.plane.records.readers.xml_parsing import Parsing
from pipelines.spec.column_types import ColumnType, ListType, MapType, StructType, parse_type

_OWN_TEXT = "text"  # in a struct, the field for the text of an element that also has attributes


@dataclass(slots=True)
class _Element:
    place: Place
    content: list["str | _Element"] = field(default_factory=list)
    children: dict[Place, list["_Element"]] = field(default_factory=dict)  # its attributes too
    is_nil: bool = False

    @property
    def text(self) -> str:
        return "".join([part if isinstance(part, str) else part.text for part in self.content])


def read(reading: Reading) -> Records:
    document = outline(reading)
    rows = find_rows(reading, document)
    flattening = _Flattening(reading)
    records = (
        Record(line, flattening.fields_of(row)) for line, row in _elements(reading, document, set(rows))
    )
    is_assumed = rows and not reading.load.options.row_tag
    notes = [f"Took each <{rows[0].name}> for a record."] if is_assumed else []
    return spool(reading, records, notes=notes)


def row_tag_of(reading: Reading) -> str | None:
    return reading.load.options.row_tag or next(
        (row.name for row in find_rows(reading, outline(reading))), None
    )


def _elements(reading: Reading, document: Place, rows: set[Place]) -> Iterator[tuple[int, _Element]]:
    """Each record, with the line that it starts on."""
    places = [document]
    opened: list[_Element] = []  # from the record inwards
    finished: list[tuple[int, _Element]] = []
    line = first_byte = 0

    def start(name: str, attributes: dict[str, str]) -> None:
        nonlocal line, first_byte
        place = places[-1].spelled[name]
        places.append(place)
        if not opened and place not in rows:
            return
        element = _Element(place)
        for attribute, value in attributes.items():
            if inner := place.spelled.get(f"@{attribute}"):
                element.children[inner] = [_Element(inner, [value])]
            elif attribute.startswith(f"{SCHEMA_INSTANCE}nil\t"):
                element.is_nil = value.strip() in ("true", "1")
        if opened:
            opened[-1].content.append(element)
            opened[-1].children.setdefault(place, []).append(element)
        else:
            line, first_byte = parsing.parser.CurrentLineNumber, parsing.parser.CurrentByteIndex
        opened.append(element)

    def end(_: str) -> None:
        places.pop()
        if opened:
            element = opened.pop()
            if not opened:
                finished.append((line, element))

    def text(part: str) -> None:
        if opened:
            opened[-1].content.append(part)

    parsing = Parsing(reading, start, end, text)
    for _ in parsing.steps():
        yield from finished
        finished.clear()
        if opened and parsing.parser.CurrentByteIndex - first_byte > MAX_LINE:
            raise reading.too_long(line)


class _Flattening:
    """An element inside another gives fields of its own, unless it repeats or a column takes it whole."""

    def __init__(self, reading: Reading) -> None:
        self._declared = {key_of(name): parse_type(kind) for name, kind in reading.types.items()}
        self._fields: dict[Place, tuple[str, ColumnType | None]] = {}

    def fields_of(self, row: _Element) -> dict[str, object]:
        fields: dict[str, object] = {}
        if row.place.has_text and not row.place.elements:
            fields[row.place.name] = None if row.is_nil else row.text
        self._add_children(row, "", fields)
        return fields

    def _add_children(self, parent: _Element, above: str, fields: dict[str, object]) -> None:
        for place, elements in parent.children.items():
            if place not in self._fields:
                self._fields[place] = above + place.name, self._declared.get(key_of(above + place.name))
            path, kind = self._fields[place]
            if kind or place.repeats:
                fields[path] = _value_of(elements, kind)
            elif place.has_text or not place.children:
                fields[path] = None if elements[0].is_nil else elements[0].text
            if place.children and not place.repeats and not isinstance(kind, ListType | StructType | MapType):
                self._add_children(elements[0], f"{path}/", fields)


def _value_of(elements: Sequence[_Element], kind: ColumnType | None) -> object:
    """One element may be a list of one. The column's type says so, or else the rest of the file."""
    if isinstance(kind, ListType):
        if len(elements) == 1 and elements[0].is_nil:
            return None
        return [_single(item, kind.element) for item in _items(elements, kind.element)]
    if len(elements) > 1 or (kind is None and elements[0].place.repeats):
        return [_single(element, None) for element in elements]
    return _single(elements[0], kind)


def _items(elements: Sequence[_Element], kind: ColumnType) -> Sequence[_Element]:
    """Both <tag/><tag/> and <tags><tag/><tag/></tags> are lists."""
    place = elements[0].place
    own_fields = dict(kind.fields) if isinstance(kind, StructType) else {}
    inner = place.elements
    if place.repeats or place.has_text or len(inner) > 1 or any(each.name in own_fields for each in inner):
        return elements
    if not inner:
        return elements if place.children and own_fields else []
    return elements[0].children.get(inner[0], [])


def _single(element: _Element, kind: ColumnType | None) -> object:
    place = element.place
    if element.is_nil:
        return None
    is_whole = isinstance(kind, StructType | MapType) or (kind is None and place.children)
    if not is_whole and (place.has_text or not place.elements):
        return element.text
    kinds = dict(kind.fields) if isinstance(kind, StructType) else {}
    names = {child.name for child in place.children.values()}
    parts: dict[str, object] = {}
    for child, elements in element.children.items():
        bare = child.name.removeprefix("@")
        name = child.name if bare in names else bare
        parts[name] = _value_of(elements, kinds.get(name))
    if place.has_text:
        parts[f"#{_OWN_TEXT}" if {_OWN_TEXT, f"@{_OWN_TEXT}"} & names else _OWN_TEXT] = element.text
    return parts
