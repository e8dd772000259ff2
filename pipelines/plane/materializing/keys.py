"""One row for each key."""

from collections.abc import Sequence

from pipelines.plane.engines.contract import Query
from pipelines.plane.failures import TaskFailed
from pipelines.plane.fitting import Target, as_text


def newest(query: Query, target: Target, rows: str, *, never_null: Sequence[str]) -> tuple[str, int]:
    """For each key, the rows that are last by orderBy, and how many others there were.

    Several are left only if they differ. A NULL in one of the `never_null` keys is no key at all, and such
    rows are all left for their check to find.
    """
    columns, time = target.columns, target.alias(target.asset.order_by)
    order = f"PARTITION BY {', '.join(target.keys)} ORDER BY {time} DESC NULLS LAST"
    whole_row = ", ".join(
        query.comparable(alias, columns[alias].type) if alias in columns else alias
        for alias in target.carried
    )
    ranked = query.keep(f"SELECT *, rank() OVER ({order}) AS age FROM ({rows}) AS fitted")
    keyless = " OR ".join(f"{target.alias(name)} IS NULL" for name in never_null) or "false"
    numbered = (
        f"SELECT *, row_number() OVER (PARTITION BY {whole_row} ORDER BY age) AS repeat_number "
        f"FROM {ranked} WHERE age = 1 OR {keyless}"
    )
    [(superseded,)] = query.fetch(f"SELECT count(*) FROM {ranked} WHERE NOT (age = 1 OR {keyless})")
    carried = ", ".join(target.carried)
    return f"SELECT {carried} FROM ({numbered}) AS numbered WHERE repeat_number = 1 OR {keyless}", superseded


def refuse_duplicates(query: Query, target: Target, incoming: str) -> None:
    repeated = query.fetch(
        f"SELECT count(*) OVER (), concat_ws(', ', {', '.join(map(as_text, target.keys))}) FROM {incoming} "
        f"GROUP BY {', '.join(target.keys)} HAVING count(*) > 1 LIMIT 1"
    )
    asset = target.asset
    for count, example in repeated:
        such_as = f", such as ({example})" if target.shows_values else ""
        remedy = (
            f"They differ and have the same {asset.order_by}, so orderBy cannot choose. Keep one in the SQL."
            if asset.order_by
            else "Name the column that picks the newest in orderBy, or keep one with QUALIFY row_number()."
        )
        raise TaskFailed(
            "duplicate_key",
            f"The result has more than one row for {count:,} value{'' if count == 1 else 's'} of the key "
            f"({', '.join(asset.unique_key)}){such_as}. {remedy}",
        )
