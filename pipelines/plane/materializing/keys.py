"""One row for each key."""

from pipelines.plane.engines.contract import Query
from pipelines.plane.failures import TaskFailed
from pipelines.plane.fitting import Target, as_text


def newest(query: Query, target: Target, rows: str) -> str:
    """For each key, the rows that are last by orderBy. Several are left only if they differ."""
    carried, columns = ", ".join(target.carried), target.columns
    time = target.alias(target.asset.order_by)
    order = f"PARTITION BY {', '.join(target.keys)} ORDER BY {time} DESC NULLS LAST"
    whole_row = ", ".join(
        query.comparable(alias, columns[alias].type) if alias in columns else alias
        for alias in target.carried
    )
    ranked = f"SELECT *, rank() OVER ({order}) AS age FROM ({rows}) AS fitted"
    numbered = (
        f"SELECT *, row_number() OVER (PARTITION BY {whole_row} ORDER BY age) AS repeat_number "
        f"FROM ({ranked}) AS ranked WHERE age = 1"
    )
    return f"SELECT {carried} FROM ({numbered}) AS numbered WHERE repeat_number = 1"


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
