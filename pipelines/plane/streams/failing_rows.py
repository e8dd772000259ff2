"""Finding the rows on which a statement fails, so that the others can go on."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

import duckdb

from pipelines.plane.engines.duckdb.spelling import literal
from pipelines.plane.streams.scope import EVERY_ROW, Scope, reason_of

# What a value can cause. Anything else, such as a full disk, ends the stream and blames no message.
VALUE_ERRORS = (duckdb.DataError, duckdb.InvalidInputException, duckdb.NotSupportedError)


def create_without_failing(
    connection: duckdb.DuckDBPyConnection, scope: Scope, table: str, select: Callable[[str], str]
) -> None:
    """`select` takes a condition on `_decoded`. The messages on which it fails get their problem there."""

    def create(rows: str) -> None:
        connection.execute(f"CREATE OR REPLACE TEMP TABLE {table} AS {select(rows)}")

    def blame(places: str, reason: str) -> None:
        problem = literal(f"The SQL fails on it. {reason}".strip())
        connection.execute(f"UPDATE _decoded SET _row_problem = {problem} WHERE _row_place IN ({places})")

    def between(first: int, last: int) -> None:
        create(f"_row_place BETWEEN {first} AND {last}")

    with suppress(*VALUE_ERRORS):
        return create(EVERY_ROW)
    # Halving costs several statements for each bad row. TRY finds most in one, but gives no reasons.
    each = f"CASE WHEN {scope.query.where} THEN hash({', '.join(('0', *scope.query.expressions))}) ELSE 0 END"
    with suppress(duckdb.BinderException, *VALUE_ERRORS):
        suspects = scope.select("DISTINCT _row_place", EVERY_ROW, where=f"try({each}) IS NULL")
        for (place,) in connection.execute(f"{suspects} ORDER BY 1 LIMIT 3").fetchall():
            for _, reason in failing([place], between):
                blame(str(place), reason)
        blame(suspects, "")
    places = connection.execute("SELECT _row_place FROM _decoded WHERE _row_problem IS NULL").fetchall()
    for place, reason in failing([place for (place,) in places], between):
        blame(str(place), reason)
    return create(EVERY_ROW)


def failing(numbers: Sequence[int], attempt: Callable[[int, int], object]) -> Iterator[tuple[int, str]]:
    """Those of the ascending `numbers` that fail by themselves. `attempt` takes a first and a last."""
    try:
        if numbers:
            attempt(numbers[0], numbers[-1])
        return
    except VALUE_ERRORS as error:
        reason = reason_of(error)
    if half := len(numbers) // 2:
        yield from failing(numbers[:half], attempt)
        yield from failing(numbers[half:], attempt)
    else:
        yield numbers[0], reason
