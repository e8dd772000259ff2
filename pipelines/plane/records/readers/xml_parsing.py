"""Running an XML file through expat. No entity is expanded, and no DTD is fetched or applied."""

import re
from collections.abc import Callable, Iterator
from typing import NoReturn
from xml.parsers import expat

from pipelines.plane.records.readers.contract import MAX_LINE, Reading

_CHUNK = 2**18
_START_TAG = re.compile(rb"""(?:[^>"']|"[^"]*"|'[^']*')*""")
_OWN_ENTITY = re.compile(rb"&(?!#|lt;|gt;|amp;|quot;|apos;)")


class Parsing:
    """A name reaches a handler as `local`, `namespace local` or `namespace local prefix`, split by tabs."""

    def __init__(
        self,
        reading: Reading,
        start: Callable[[str, dict[str, str]], None],
        end: Callable[[str], None],
        text: Callable[[str], None],
    ) -> None:
        self._reading = reading
        self._start = start
        self.parser = parser = expat.ParserCreate(namespace_separator="\t")
        parser.namespace_prefixes = parser.buffer_text = parser.specified_attributes = True
        parser.StartElementHandler, parser.EndElementHandler, parser.CharacterDataHandler = start, end, text
        parser.EntityDeclHandler = parser.SkippedEntityHandler = self._refuse_entity
        parser.NotStandaloneHandler = self._watch_attributes

    def steps(self) -> Iterator[None]:
        """Pauses after each part of the file, for the caller to take what its handlers made."""
        given = 0
        try:
            for chunk in self._chunks():
                self._reading.stop.check()
                self.parser.Parse(chunk)
                given += len(chunk)
                if given - self.parser.CurrentByteIndex > MAX_LINE:  # one tag or comment, kept whole
                    raise self._reading.too_long(self.parser.CurrentLineNumber)
                yield
            if given:
                self.parser.Parse(b"", True)
                yield
        except expat.ExpatError as error:
            raise self._reading.refusal(_describe(error)) from None
        except UnicodeError:
            raise
        except (LookupError, ValueError):
            remedy = "Set options.encoding to the file's own, or save it as UTF-8."
            raise self._reading.refusal(f"Line 1 declares an encoding that is not known. {remedy}") from None

    def _chunks(self) -> Iterator[bytes | str]:
        """Unless the load says otherwise, the file's declaration gives its encoding."""
        reading = self._reading
        with reading.text() if reading.load.options.encoding else reading.file.path.open("rb") as stream:
            while chunk := stream.read(_CHUNK):
                yield chunk

    def _refuse_entity(self, *_: object) -> NoReturn:
        raise self._reading.refusal(
            f"Line {self.parser.CurrentLineNumber} declares or uses an entity, and entities are not "
            "expanded. Write out its text, and remove the DOCTYPE."
        )

    def _watch_attributes(self) -> int:
        """Where a DTD elsewhere might declare it, expat drops an entity from an attribute without a word."""

        def start(name: str, attributes: dict[str, str]) -> None:
            tag = _START_TAG.match(self.parser.GetInputContext() or b"") if attributes else None
            if tag and _OWN_ENTITY.search(tag[0].replace(b"\0", b"")):
                self._refuse_entity()
            self._start(name, attributes)

        self.parser.StartElementHandler = start
        return 1


def _describe(error: expat.ExpatError) -> str:
    problem = expat.ErrorString(error.code)
    remedy = {
        expat.errors.XML_ERROR_INVALID_TOKEN: (
            "Write & as &amp; and < as &lt;. If the file is not in the encoding that it declares, or else in "
            "UTF-8, set options.encoding."
        ),
        expat.errors.XML_ERROR_INCORRECT_ENCODING: "Set options.encoding to the file's own, such as utf-8.",
        expat.errors.XML_ERROR_JUNK_AFTER_DOC_ELEMENT: "Put all the records inside one outer element.",
        expat.errors.XML_ERROR_MISPLACED_XML_PI: "Remove everything before <?xml.",
        expat.errors.XML_ERROR_NO_ELEMENTS: "The file ends too early. Deliver all of it.",
        expat.errors.XML_ERROR_UNCLOSED_TOKEN: "The file ends too early. Deliver all of it.",
        expat.errors.XML_ERROR_UNDEFINED_ENTITY: "Write the character itself, or its number, as in &#160;.",
    }.get(problem, "Correct the file.")
    return f"It is not valid XML at line {error.lineno}, character {error.offset + 1}: {problem}. {remedy}"
