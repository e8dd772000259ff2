"""The two edits made to a user's statement before it runs. Neither moves a line."""

import re

import duckdb

from pipelines.spec.guard import FILE_READERS

_GUESSING_READERS = FILE_READERS - {"read_parquet"}
_TOKEN_TEXT = re.compile(r'"?(\w+)"?|.', re.DOTALL)


def as_subquery(sql: str) -> str:
    """The statement in brackets, starting on the second line.

    Its semicolons are blanked, and its file readers guess types from the whole file. From a sample, a column
    of whole numbers with a 1.5 far down is taken for integers, and that value silently becomes 2.
    """
    characters = list(sql)
    # For each open bracket: whether it holds the arguments of a reader that has not been given a sample size.
    needs_sample_size: list[bool] = []
    previous = ""
    for position, token in _tokens(sql):
        if token == ";":
            characters[position] = " "
        elif token == "(":
            needs_sample_size.append(previous in _GUESSING_READERS)
        elif token == ")" and needs_sample_size.pop():
            characters[position] = ", sample_size = -1)"
        elif token == "sample_size" and needs_sample_size:
            needs_sample_size[-1] = False
        previous = token
    return f"(\n{''.join(characters)}\n)"


def _tokens(sql: str) -> list[tuple[int, str]]:
    """Where each token starts, with the word that it is or else its first character."""
    # The tokenizer counts bytes, so give it one byte for each character.
    plain = re.sub(r"[^\x00-\x7f]", "x", sql)
    matches = (_TOKEN_TEXT.match(plain, position) for position, _ in duckdb.tokenize(plain))
    return [(match.start(), (match[1] or match[0]).lower()) for match in matches if match]
