"""How a case ended, and that in words. Importing this loads no engine."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from pipelines.cases.comparing import Difference, WrongRow
from pipelines.plane.cells import cell_text
from pipelines.spec.case_plans import CasePlan
from pipelines.spec.findings import Place

_LONGEST_CELL = 60


class Cell(NamedTuple):
    text: str
    found: str = ""  # of a changed cell, in which `text` is what was expected

    def __str__(self) -> str:
        return f"{self.text} → {self.found}" if self.found else self.text


@dataclass(frozen=True)
class WrongTable:
    name: str
    place: Place
    difference: Difference

    @property
    def summary(self) -> str:
        counts = self.difference.counts
        text = ", ".join(f"{count:,} {sort}" for sort, count in counts.items() if count)
        is_cut = sum(counts.values()) - counts["right"] > len(self.difference.rows)
        return text + ("; only the first are shown" if is_cut else "")

    @property
    def rows(self) -> list[tuple[str, list[Cell]]]:
        return [(row.sort, _cells(row)) for row in self.difference.rows]

    def lines(self) -> list[str]:
        grid = [["", *self.difference.columns], *([sort, *map(str, cells)] for sort, cells in self.rows)]
        widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
        legend = " (expected → found)" if self.difference.counts["changed"] else ""
        return [
            f"{self.place.file}:{self.place.line}: {self.name}: {self.summary}{legend}",
            *("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in grid),
        ]


@dataclass
class CaseResult:
    case: CasePlan
    problems: list[str] = field(default_factory=list)
    tables: list[WrongTable] = field(default_factory=list)
    log: list[str] = field(default_factory=list)
    is_broken: bool = False  # it could not be judged
    seconds: float = 0

    @property
    def verdict(self) -> str:
        return "error" if self.is_broken else "failed" if self.problems or self.tables else "passed"

    @property
    def headline(self) -> str:
        reasons = (*self.problems, *(f"{table.name}: {table.summary}" for table in self.tables), "")
        return reasons[0].partition("\n")[0]

    @property
    def explanation(self) -> str:
        return "\n".join([*self.problems, *(line for table in self.tables for line in table.lines())])


def summary_of(results: Sequence[CaseResult]) -> str:
    counts = Counter(result.verdict for result in results)
    words = {"passed": "passed", "failed": "failed", "error": "could not be judged"}
    return ", ".join(f"{counts[verdict]:,} {word}" for verdict, word in words.items() if counts[verdict])


def _cells(row: WrongRow) -> list[Cell]:
    cells = []
    for position, value in enumerate(row.values):
        text = _spell(value)
        if position not in row.found:
            cells.append(Cell(_shortened(text)))
            continue
        found = _spell(row.found[position])
        # Long values are shown from just before where they differ.
        is_long = max(len(text), len(found)) > _LONGEST_CELL
        shared = next((at for at, letter in enumerate(text) if letter != found[at : at + 1]), len(text))
        start = max(shared - _LONGEST_CELL // 3, 0) if is_long else 0
        cells.append(Cell(_shortened(text, start), _shortened(found, start)))
    return cells


def _spell(value: object) -> str:
    """Text is quoted, so that NULL, 'NULL', '' and ' ' all look different."""
    if isinstance(value, str):
        return repr(value)
    if isinstance(value, list):
        return f"[{', '.join(map(_spell, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_spell(item)}" for key, item in value.items()) + "}"
    return cell_text(value, longest=2**31) or "NULL"


def _shortened(text: str, start: int = 0) -> str:
    end = start + _LONGEST_CELL
    return f"{'…' if start else ''}{text[start:end]}{'…' if text[end:] else ''}"
