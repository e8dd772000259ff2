"""What is wrong with a project, and where."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from pipelines.spec.suggestions import did_you_mean

# A guess compares a name with every known one, so a thousand wrong names would take a minute.
_MAX_SUGGESTIONS = 25
_MAX_MESSAGE_LENGTH = 600


@dataclass(frozen=True, order=True)
class Finding:
    file: str  # relative to the project's root, with forward slashes
    line: int  # counted from 1
    rule: str
    message: str
    remedy: str
    severity: Literal["error", "warning"] = "error"

    @property
    def place(self) -> "Place":
        return Place(self.file, self.line)

    def __str__(self) -> str:
        warning = "warning: " if self.severity == "warning" else ""
        return f"{self.file}:{self.line}: {self.rule}: {warning}{self.message} {self.remedy}"


class Place(NamedTuple):
    file: str
    line: int = 1


class Report:
    """Collects findings, so that a check can note one and carry on."""

    def __init__(self) -> None:
        # A set, because an anchor or a SQL file used twice has its mistake only once.
        self._findings: set[Finding] = set()
        self._suggestions_left = _MAX_SUGGESTIONS

    def error(self, place: Place, rule: str, message: str, remedy: str) -> None:
        self._findings.add(Finding(place.file, place.line, rule, _one_line(message), _one_line(remedy)))

    def suggest(self, name: str, known: Iterable[str]) -> str:
        self._suggestions_left -= 1
        return did_you_mean(name, known) if self._suggestions_left >= 0 else ""

    @property
    def findings(self) -> tuple[Finding, ...]:
        return tuple(sorted(self._findings))


def _one_line(text: str) -> str:
    """Messages quote the user's text, which may be huge or hold line breaks and terminal codes."""
    if len(text) > _MAX_MESSAGE_LENGTH:
        half = _MAX_MESSAGE_LENGTH // 2
        text = f"{text[:half]}…{text[-half:]}"
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)
