"""scd2: a version for each change of a key's values. Only a current version is ever rewritten."""

from datetime import UTC, datetime

from pipelines.plane.engines.contract import Query
from pipelines.plane.failures import TaskFailed
from pipelines.plane.fitting import VALIDITY, Target
from pipelines.plane.materializing.rewriting import Change, Rewrite
from pipelines.spec.column_types import family_of


def dated(query: Query, target: Target, rows: str, run_started_at: datetime) -> str:
    """The result as current versions."""
    if not all(map(target.layout.plan.column, VALIDITY)):
        raise TaskFailed(
            "missing_column",
            f"{target.asset.name} was not made by an scd2, and has no valid_from and valid_to. Declare the "
            f"table with them, or start again with `headrace table reset {target.asset.name}`.",
        )
    valid_from, order_by = target.alias("valid_from"), target.asset.order_by
    kind = query.type_name(target.columns[valid_from].type)
    if order_by:
        order = target.alias(order_by)
        if family_of(target.columns[order].type) != "time":
            raise TaskFailed(
                "bad_value",
                f"An scd2's orderBy dates each version, and {order_by} is {target.columns[order].type}. "
                "Cast it to a date or a timestamp.",
            )
        message = query.literal(f"The column {order_by} dates each version, and the result has a NULL in it.")
        refusal = query.failure("null_in_required_column", message)
        since = f"CASE WHEN {order} IS NOT NULL THEN CAST({order} AS {kind}) ELSE {refusal} END"
    else:
        since = f"CAST('{run_started_at.astimezone(UTC).replace(tzinfo=None)}' AS {kind})"
    return f"SELECT {_listed(target, 'fitted', {valid_from: since})} FROM ({rows}) AS fitted"


def add_versions(rewrite: Rewrite, incoming: str) -> Change:
    if not rewrite.has_existing:
        return rewrite.add(f"SELECT {rewrite.columns} FROM {incoming}")
    query, target, same_key = rewrite.query, rewrite.target, rewrite.same_key
    valid_from, valid_to = map(target.alias, VALIDITY)
    order = target.alias(target.asset.order_by) if target.asset.order_by else valid_from
    same_values = rewrite.same_values(set(target.columns) - {valid_from, valid_to, order})
    current = query.keep(
        f"SELECT existing.* FROM ({rewrite.located(target.columns)}) AS existing "
        f"SEMI JOIN {incoming} AS incoming ON {same_key} WHERE existing.{valid_to} IS NULL"
    )
    is_outdated = f"({rewrite.is_newer(valid_from)} OR {rewrite.is_newer(order)})"
    # The same values seen later only move orderBy on, so that a row from in between is known to be outdated.
    is_known = same_values if order == valid_from else f"({same_values} AND {rewrite.same_values([order])})"
    winners = query.keep(
        f"SELECT incoming.* FROM {incoming} AS incoming ANTI JOIN {current} AS existing "
        f"ON {same_key} AND ({is_outdated} OR {is_known})"
    )
    until = f"CAST(incoming.{valid_from} AS {query.type_name(target.columns[valid_to].type)})"
    # Other values for the very instant at which a version began correct it, and close nothing.
    closed = (
        f"SELECT {_listed(target, 'existing', {valid_to: until})} "
        f"FROM {current} AS existing JOIN {winners} AS incoming ON {same_key} "
        f"WHERE NOT {same_values} AND existing.{valid_from} IS DISTINCT FROM incoming.{valid_from}"
    )
    keys = ", ".join(f"existing.{key}" for key in target.keys)
    continued = (
        f"SELECT {keys}, min(existing.{valid_from}) AS began FROM {current} AS existing "
        f"SEMI JOIN {winners} AS incoming ON {same_key} AND {same_values} GROUP BY {keys}"
    )
    since = f"coalesce(existing.began, incoming.{valid_from})"
    opened = (
        f"SELECT {_listed(target, 'incoming', {valid_from: since})} FROM {winners} AS incoming "
        f"LEFT JOIN ({continued}) AS existing ON {same_key}"
    )
    return rewrite.replace(
        among=current,
        by=winners,
        where=f"{same_key} AND existing.{valid_to} IS NULL",
        added=f"{closed} UNION ALL {opened}",
        outdated_rows=rewrite.count(incoming, current, f"{same_key} AND {is_outdated}"),
    )


def _listed(target: Target, row: str, instead: dict[str, str]) -> str:
    return ", ".join(f"{instead.get(alias, f'{row}.{alias}')} AS {alias}" for alias in target.columns)
