"""Which elements an XML file has, where, and which of them are its records."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from pipelines.plane.records.readers.contract import MAX_NESTING, Reading
from pipelines.plane.records.readers.headers import key_of
from pipelines.plane.records.readers.xml_parsing import Parsing

MAX_PLACES = 50_000
SCHEMA_INSTANCE = "http://www.w3.org/2001/XMLSchema-instance\t"  # xsi:type and the like, which are no data

_NAMED_IN_A_MESSAGE = 8


@dataclass(eq=False)
class Place:
    """Every element or attribute that is reached by the same names."""

    name: str  # an attribute's starts with @. It has its prefix only where the same name has two namespaces
    prefix: str = ""
    children: dict[tuple[str, str], "Place"] = field(default_factory=dict)  # by namespace and name
    spelled: dict[str, "Place"] = field(default_factory=dict)  # the same, by what the parser calls them
    repeats: bool = False  # inside one parent
    has_text: bool = False
    last_parent: int = 0

    @property
    def elements(self) -> list["Place"]:
        return [child for child in self.children.values() if not child.name.startswith("@")]

    def walk(self) -> Iterator["Place"]:
        yield self
        for child in self.elements:
            yield from child.walk()

    def paths(self) -> Iterator[str]:
        """What the fields would be called, were this a record."""
        for child in self.children.values():
            yield child.name
            if not child.repeats:
                yield from (f"{child.name}/{path}" for path in child.paths())


def outline(reading: Reading) -> Place:
    """The document, whose one child is the outer element."""
    document = Place("")
    opened = [(document, 1)]  # with a number that tells each element from the others
    elements = places = 1

    def add(parent: Place, spelled: str) -> Place:
        nonlocal places
        if (places := places + 1) > MAX_PLACES:
            raise reading.refusal(
                f"It has more than {MAX_PLACES:,} different elements. Deliver it with fewer."
            )
        parts = spelled.removeprefix("@").split("\t")
        namespace, name, prefix = (*parts, "")[:3] if len(parts) > 1 else ("", parts[0], "")
        name = f"@{name}" if spelled.startswith("@") else name
        parent.spelled[spelled] = parent.children.setdefault((namespace, name), Place(name, prefix))
        return parent.spelled[spelled]

    def start(name: str, attributes: dict[str, str]) -> None:
        nonlocal elements
        if len(opened) > MAX_NESTING:
            line = parsing.parser.CurrentLineNumber
            raise reading.refusal(f"Line {line} is nested more than {MAX_NESTING} deep. Flatten the file.")
        parent, number = opened[-1]
        place = parent.spelled.get(name) or add(parent, name)
        if place.last_parent == number:
            place.repeats = True
        place.last_parent = number
        elements += 1
        opened.append((place, elements))
        for attribute in attributes:
            if f"@{attribute}" not in place.spelled and not attribute.startswith(SCHEMA_INSTANCE):
                add(place, f"@{attribute}").has_text = True

    def end(_: str) -> None:
        opened.pop()

    def text(part: str) -> None:
        if not part.isspace():
            opened[-1][0].has_text = True

    parsing = Parsing(reading, start, end, text)
    for _ in parsing.steps():
        pass
    for each in document.walk():
        _tell_namespaces_apart(each)
    return document


def _tell_namespaces_apart(parent: Place) -> None:
    uses = Counter(name for _, name in parent.children)
    taken = set()
    for (namespace, name), child in parent.children.items():
        if uses[name] > 1:
            mark, local = ("@", name[1:]) if name.startswith("@") else ("", name)
            prefixed = f"{mark}{child.prefix}:{local}" if child.prefix else name
            child.name = f"{mark}{namespace}:{local}" if prefixed in taken else prefixed
            taken.add(child.name)


def find_rows(reading: Reading, document: Place) -> list[Place]:
    """Where the records are. Nowhere, if the file holds none."""
    if not document.elements:
        return []
    [root] = document.elements
    tag = reading.load.options.row_tag
    rows = _named(root, tag) if tag else _fitting(reading, root) or _evident(root)
    is_empty = not root.has_text and not any(
        place.has_text or len(place.children) > len(place.elements) for place in root.walk() if place != root
    )
    if len(rows) == 1 or (rows and tag) or is_empty:
        return rows
    likely = (
        rows or _outermost_repeating(root) or [place for place in root.walk() if place.children] or [root]
    )
    names = ", ".join(list(dict.fromkeys(place.name for place in likely))[:_NAMED_IN_A_MESSAGE])
    problem = f"It has no element {tag}" if tag else "It is not clear which element is a record"
    raise reading.refusal(f"{problem}. Set options.rowTag to the one that is, such as: {names}.")


def _named(place: Place, tag: str) -> list[Place]:
    if tag in (place.name, f"{place.prefix}:{place.name}"):
        return [place]
    return [row for child in place.elements for row in _named(child, tag)]


def _fitting(reading: Reading, root: Place) -> list[Place]:
    """The element that has most of the table's fields, and any rival."""
    expected = set(map(key_of, reading.expected))
    if not expected:
        return []
    matches = {place: len(expected.intersection(map(key_of, place.paths()))) for place in root.walk()}
    best = max(matches, key=matches.__getitem__)
    inside = set(best.walk()) - {best}
    return [
        place
        for place, count in matches.items()
        if count * 2 > matches[best] and (place not in inside or count == matches[best])
    ]


def _evident(root: Place) -> list[Place]:
    """The only element that repeats; or, in a file of one record, the element that holds the values."""
    repeating = _outermost_repeating(root)
    if len(repeating) > 1:
        return repeating
    place = root
    if not repeating:
        while len(inner := place.elements) == 1 and inner[0].children and not inner[0].has_text:
            place = inner[0]
        # Several parts with no value between them may as well be a heading and one record.
        is_record = any(child.has_text for child in place.elements) or not place.elements
        return [place] if is_record and place.children and (place.elements or place != root) else []
    # With values beside it, it may be a list in the file's only record.
    holders = [each for each in root.walk() if each != root and repeating[0] in each.walk()][:-1]
    return [
        *(each for each in holders if any(child.has_text for child in each.children.values())),
        *repeating,
    ]


def _outermost_repeating(place: Place) -> list[Place]:
    if place.repeats:
        return [place]
    return [found for child in place.elements for found in _outermost_repeating(child)]
