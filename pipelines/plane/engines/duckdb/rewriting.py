"""Finding the file readers in a user's statement, and editing it without moving a line."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import duckdb

from pipelines.spec.guard import FILE_READERS

_TOKEN_TEXT = re.compile(r'"?(\w+)"?|.', re.DOTALL)
_QUOTE = re.compile(r"['$]")
_DEPTH_CHANGE = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}

Token = tuple[int, str]  # where it starts, with the word that it is or else its first character


@dataclass(frozen=True)
class Edit:
    start: int
    end: int
    text: str


@dataclass(frozen=True)
class Argument:
    text: str  # of an option, with its name
    start: int
    end: int
    inside_braces: int | None  # where the first entry starts, if its value is written {…}


@dataclass(frozen=True)
class ReaderCall:
    function: str
    line: int
    paths: Argument
    options: Mapping[str, Argument]
    end: int  # of its last argument

    def has(self, *options: str) -> bool:
        return any(option in self.options for option in options)

    def adding(self, options: Mapping[str, str]) -> Edit:
        """An option that the user wrote is left as it is."""
        added = (f", {name} = {value}" for name, value in options.items() if name not in self.options)
        return Edit(self.end, self.end, "".join(added))

    def alone(self, added: Mapping[str, str], *, paths: str = "", without: tuple[str, ...] = ()) -> str:
        """The call by itself, for a statement of ours."""
        given = (option.text for name, option in self.options.items() if name not in without)
        # An argument may end in a comment.
        arguments = "\n, ".join((paths or self.paths.text, *given))
        return f"{self.function}({arguments}\n{self.adding(added).text})"


def as_subquery(sql: str, edits: Iterable[Edit] = ()) -> str:
    """The edited statement in brackets, starting on the second line, with its semicolons blanked."""
    blanks = (Edit(position, position + 1, " ") for position, token in _tokens(sql) if token == ";")
    for edit in sorted((*edits, *blanks), key=lambda edit: edit.start, reverse=True):
        line_breaks = "\n" * sql.count("\n", edit.start, edit.end)
        sql = sql[: edit.start] + edit.text + line_breaks + sql[edit.end :]
    return f"(\n{sql}\n)"


def reader_calls(sql: str) -> Iterator[ReaderCall]:
    tokens = _tokens(sql)
    for index, (position, function) in enumerate(tokens[:-1]):
        if function in FILE_READERS and tokens[index + 1][1] == "(":
            (_, paths), *options = arguments = list(_arguments(sql, tokens[index + 2 :]))
            line = sql.count("\n", 0, position) + 1
            if _QUOTE.search(paths.text):  # or else it is an alias, with its columns
                yield ReaderCall(function, line, paths, dict(options), arguments[-1][1].end)


def _arguments(sql: str, tokens: list[Token]) -> Iterator[tuple[str, Argument]]:
    """Those before the bracket that closes the call, each with its first word."""
    depth = first = 0
    for index, (position, token) in enumerate(tokens):
        if depth == 0 and token in (",", ")"):
            start, name = tokens[first]
            value = tokens[first + 2 : index]
            inside_braces = value[0][0] + 1 if value and value[0][1] == "{" else None
            yield name, Argument(sql[start:position], start, position, inside_braces)
            if token == ")":
                return
            first = index + 1
        depth += _DEPTH_CHANGE.get(token, 0)


def _tokens(sql: str) -> list[Token]:
    # The tokenizer counts bytes, so give it one byte for each character.
    plain = re.sub(r"[^\x00-\x7f]", "x", sql)
    matches = (_TOKEN_TEXT.match(plain, position) for position, _ in duckdb.tokenize(plain))
    return [(match.start(), (match[1] or match[0]).lower()) for match in matches if match]
