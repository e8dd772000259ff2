"""Where each record of delimited text starts and ends. This follows DuckDB, which tells no lines."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from pipelines.plane.records.readers.contract import MAX_LINE


class Piece(NamedTuple):
    line: int
    text: str  # without its last line end
    is_well_quoted: bool = True


class Splitter:
    def __init__(self, separator: str, quote: str) -> None:
        self.separator, self.quote = separator, quote
        between, mark = re.escape(separator), re.escape(quote)
        self._between, self._field = between, f"[^{between}]*+"
        if quote:
            before, after = ("", "") if separator == " " else (" ?", " *+")
            closed = f"(?:{mark}[^{mark}]*+{mark}{after})++"
            self._field = f"(?:{before}{closed}|(?!{before}{mark})[^{between}]*+)"
            whole = f"(?:{self._field}{between})*+"
            self._is_closed = re.compile(f"{whole}{self._field}").fullmatch
            self._is_open = re.compile(f"{whole}{before}(?:{closed})?{mark}[^{mark}]*+").fullmatch
        self._cells = re.compile(f"{between}({self._field})").findall

    def pieces(self, lines: Iterable[str], first_line: int = 1) -> Iterator[Piece]:
        """A quote that is never closed spoils its own line, and not the records below it."""
        numbered, ahead = enumerate(lines, first_line), deque[tuple[int, str]]()
        while entry := ahead.popleft() if ahead else next(numbered, None):
            number, line = entry
            text = line.rstrip("\r\n")
            if not self.quote or self.quote not in text or self._is_closed(text):
                yield Piece(number, text)
            elif self._is_open(text) and (rest := self._rest_of_record(ahead, numbered)):
                yield Piece(number, line + rest.rstrip("\r\n"))
            else:
                yield Piece(number, text, is_well_quoted=False)

    def raw_cells(self, text: str) -> list[str]:
        if not self.quote or self.quote not in text:
            return text.split(self.separator)
        return self._cells(self.separator + text)

    def cells(self, text: str) -> list[str]:
        return [self._unquoted(cell) for cell in self.raw_cells(text)]

    def of_width(self, count: int, spare: int) -> re.Pattern[str]:
        """Matches a record of that many fields, after which `spare` separators may follow."""
        others = f"(?:{self._between}{self._field}){{{count - 1}}}"
        return re.compile(f"{self._field}{others}{self._between}{{0,{spare}}}")

    def _rest_of_record(self, ahead: deque[tuple[int, str]], numbered: Iterator[tuple[int, str]]) -> str:
        taken: list[tuple[int, str]] = []
        length = 0
        while length <= MAX_LINE and (entry := ahead.popleft() if ahead else next(numbered, None)):
            taken.append(entry)
            length += len(entry[1])
            if self.quote in entry[1]:
                reopened = self.quote + entry[1].rstrip("\r\n")
                if self._is_closed(reopened):
                    return "".join(line for _, line in taken)
                if not self._is_open(reopened):
                    break
        ahead.extendleft(reversed(taken))
        return ""

    def _unquoted(self, cell: str) -> str:
        if not self.quote or not cell.lstrip(" ").startswith(self.quote):
            return cell
        return cell.strip(" ")[1:-1].replace(self.quote * 2, self.quote)
