"""The materializations that replace rows by key or by partition."""

from pipelines.plane.failures import TaskFailed
from pipelines.plane.fitting import DELETED
from pipelines.plane.materializing.rewriting import Change, Rewrite, all_equal


def replace_keys(rewrite: Rewrite, incoming: str) -> Change:
    """A delete_insert, or a merge in which the result always wins."""
    added = f"SELECT {rewrite.columns} FROM {incoming}"
    if not rewrite.has_existing:
        return rewrite.add(added)
    among = f"({rewrite.located(rewrite.target.keys)})"
    return rewrite.replace(among=among, by=incoming, where=rewrite.same_key, added=added)


def overwrite_partitions(rewrite: Rewrite, incoming: str) -> Change:
    target = rewrite.target
    fields = (target.declared or target.layout.plan).partition_by
    if not fields:
        raise TaskFailed("missing_column", f"{target.asset.name} has no partitionBy. Give its Table one.")
    added = f"SELECT {rewrite.columns} FROM {incoming}"
    if not rewrite.has_existing:
        return rewrite.add(added)
    aliases = [target.alias(field.column) for field in fields]
    values = [
        f"{{}}.{alias}" if field.transform == "identity" else f"date_trunc('{field.transform}', {{}}.{alias})"
        for field, alias in zip(fields, aliases, strict=True)
    ]
    return rewrite.replace(
        among=f"({rewrite.located(aliases)})", by=incoming, where=all_equal(values), added=added
    )


def merge_changes(rewrite: Rewrite, incoming: str) -> Change:
    """An scd1 or an ordered merge, in which some rows of the result change nothing."""
    query, target, same_key = rewrite.query, rewrite.target, rewrite.same_key
    asset = target.asset
    stays = f"incoming.{DELETED} IS NOT TRUE" if asset.delete_column else "true"
    if not rewrite.has_existing:
        return rewrite.add(f"SELECT {rewrite.columns} FROM {incoming} AS incoming WHERE {stays}")

    is_scd1 = asset.materialization == "scd1"
    read = list(target.columns) if is_scd1 else [*target.keys, target.alias(asset.order_by)]
    rows_of_key = f"count(*) OVER (PARTITION BY {', '.join(f'existing.{key}' for key in target.keys)})"
    matched = query.keep(
        f"SELECT existing.*, {rows_of_key} AS rows_of_key FROM ({rewrite.located(read)}) AS existing "
        f"SEMI JOIN {incoming} AS incoming ON {same_key}"
    )
    is_outdated = rewrite.is_newer(target.alias(asset.order_by)) if asset.order_by else "false"
    is_unchanged = "false"
    if is_scd1:
        is_unchanged = f"({stays} AND existing.rows_of_key = 1 AND {rewrite.same_values(target.columns)})"
    winners = query.keep(
        f"SELECT incoming.* FROM {incoming} AS incoming ANTI JOIN {matched} AS existing "
        f"ON {same_key} AND ({is_outdated} OR {is_unchanged})"
    )
    return rewrite.replace(
        among=matched,
        by=winners,
        where=same_key,
        added=f"SELECT {rewrite.columns} FROM {winners} AS incoming WHERE {stays}",
        outdated_rows=rewrite.count(incoming, matched, f"{same_key} AND {is_outdated}")
        if asset.order_by
        else 0,
    )
