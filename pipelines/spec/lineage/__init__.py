"""Where each column of a statement's result comes from.

sqlglot parses, and names are resolved here: its own lineage picks a source where it cannot know one.
"""

from collections.abc import Sequence
from functools import lru_cache

from pipelines.spec.guard import StatementRefused
from pipelines.spec.lineage.derivations import Relation, opaque, unknown_table
from pipelines.spec.plans import Column

Known = tuple[tuple[str, Sequence[Column] | None], ...]  # each table that is read, and its columns if known


@lru_cache(maxsize=8192)
def trace(sql: str, dialect: str, tables: Known) -> Relation:
    """Never raises: what cannot be followed comes back with its doubts."""
    from sqlglot.errors import SqlglotError  # slow to import

    from pipelines.spec.lineage.statements import NotFollowed, Tracer

    try:
        return Tracer(dialect, dict(tables)).statement(sql)
    except (StatementRefused, SqlglotError):
        why = "sqlglot cannot parse this SQL."
    except RecursionError:
        why = "The SQL is nested too deeply to follow."
    except NotFollowed as construct:
        why = f"Lineage does not follow {construct}."
    return opaque(why, *(unknown_table(name).everything for name, _ in tables))
