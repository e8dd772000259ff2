"""A table's name, and a query, as a Connection's own database reads them."""

import re

from pipelines.spec.guard import Reference, StatementRefused

_LEVEL = re.compile(r'"(?:[^"\0]|"")+"|[^."`\0]+')
_DATABASE_TABLE = re.compile(rf"(?:(?:{_LEVEL.pattern})\.)?(?:{_LEVEL.pattern})")


def levels_of(table: str) -> tuple[str, ...]:
    """The table's name, after its schema's if there is one. Raises ValueError, saying what to write."""
    if not _DATABASE_TABLE.fullmatch(table):
        raise ValueError("Write table or schema.table, with double quotes around a name that has a dot.")
    return tuple(
        level[1:-1].replace('""', '"') if level[0] == '"' else level for level in _LEVEL.findall(table)
    )


def spelled_table(*levels: str) -> str:
    """The inverse of `levels_of`."""
    return ".".join(
        '"' + each.replace('"', '""') + '"' if set(each) & set('."`') else each for each in levels
    )


def split_query(query: str, connection_type: str) -> list[str | Reference]:
    """One query, without its semicolon, as the text around each call of getvariable. Raises StatementRefused.

    Only its tokens are read, since the database knows more syntax than any parser here. It runs as a
    subquery in a read-only transaction, and that is what keeps it from writing.
    """
    import sqlglot  # slow to import
    from sqlglot.tokens import TokenType

    try:
        tokens = sqlglot.tokenize(query, connection_type)
    except sqlglot.TokenError:
        raise StatementRefused(
            "sql-syntax", "The query has a quote or a comment with no end.", "Close it."
        ) from None
    while tokens and tokens[-1].token_type == TokenType.SEMICOLON:
        tokens.pop()
    if not tokens:
        raise StatementRefused("sql-empty", "The query has no statement.", "Write a SELECT.")
    if tokens[0].text.upper() not in ("SELECT", "WITH", "VALUES", "TABLE", "("):
        raise StatementRefused(
            "sql-not-select", "An extract only reads.", "Write a SELECT.", position=tokens[0].start
        )
    parts: list[str | Reference] = []
    depth = taken = 0
    for index, token in enumerate(tokens):
        depth += (token.token_type == TokenType.L_PAREN) - (token.token_type == TokenType.R_PAREN)
        if depth < 0:
            raise StatementRefused(
                "sql-syntax", "The query has a ) with no (.", "Remove it.", position=token.start
            )
        if token.token_type == TokenType.SEMICOLON:
            message = "The query has more than one statement."
            raise StatementRefused(
                "sql-multiple-statements", message, "Keep one SELECT.", position=token.start
            )
        call = [each.token_type for each in tokens[index : index + 4]]
        if token.text.lower() == "getvariable" and call[:2] == [TokenType.VAR, TokenType.L_PAREN]:
            if call[2:] != [TokenType.STRING, TokenType.R_PAREN]:
                message, remedy = "getvariable takes one name, in quotes.", "Write getvariable('name')."
                raise StatementRefused("sql-variable-not-literal", message, remedy, position=token.start)
            parts += [query[taken : token.start], Reference(tokens[index + 2].text, token.line, token.start)]
            taken = tokens[index + 3].end + 1
    return [*parts, query[taken : tokens[-1].end + 1]]
