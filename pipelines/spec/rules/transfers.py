"""An asset's `extract` from a database, and its `export` to one or to a volume."""

from pipelines.spec.documents import Text
from pipelines.spec.guard import Reference, StatementRefused
from pipelines.spec.rules.keys import refuse_keys, require_keys, require_one_key
from pipelines.spec.rules.scope import PipelineScope
from pipelines.spec.rules.statements import check_comments, check_variable
from pipelines.spec.schema.asset import Asset
from pipelines.spec.schema.transfer import Export, Extract
from pipelines.spec.source_sql import split_query
from pipelines.spec.transfer_plans import ExportPlan, ExtractPlan

# The others replace more than the rows that they are given.
_TAKE_INCREMENTS = ("append", "merge", "scd1", "scd2")


def compile_extract(asset: Asset, pipeline: PipelineScope) -> ExtractPlan | None:
    if (extract := asset.extract) is None:
        return None
    database_type = _database_type(extract, pipeline)
    require_one_key(extract, ("table", "query"), pipeline.report)
    if database_type and isinstance(query := extract.block.get("query"), Text):
        _check_query(query, database_type, pipeline)
    if extract.cursor:
        _check_cursor(asset, extract, pipeline)
    elif extract.table and pipeline.spec.partitions and asset.materialization in ("snapshot", "append"):
        message = "Every partition's run would read the whole table."
        remedy = "Write a query that filters by the rl_partition_ variables."
        pipeline.report.error(extract.at("table"), "field-not-applicable", message, remedy)
    return ExtractPlan(**extract.model_dump())


def compile_export(asset: Asset, pipeline: PipelineScope) -> ExportPlan | None:
    export, project = asset.export, pipeline.project
    if export is None:
        return None
    require_one_key(export, ("volume", "connection"), project.report)
    project.check_resource("Volume", export.volume, export.at("volume"))
    _database_type(export, pipeline)
    if export.wrote("volume"):
        refuse_keys(export, ("table",), "on an export to a volume", project.report)
        return ExportPlan(volume=export.volume, format=export.format or "csv")
    if export.wrote("connection"):
        require_keys(export, ("table",), "An export to a connection", project.report)
        refuse_keys(export, ("format",), "on an export to a connection", project.report)
        _refuse_shared_target(export, pipeline)
    return ExportPlan(connection=export.connection, table=export.table)


def _database_type(transfer: Extract | Export, pipeline: PipelineScope) -> str:
    """Empty once the reason is reported."""
    project, place = pipeline.project, transfer.at("connection")
    project.check_resource("Connection", transfer.connection, place)
    connection = project.surroundings.connections.get(transfer.connection)
    if connection and connection.type == "http":
        message = f"The connection {transfer.connection} is not a database."
        remedy = "Name one of the type postgres, mysql or sqlite, or call this one from a Python step."
        project.report.error(place, "field-not-applicable", message, remedy)
        return ""
    return connection.type if connection else ""


def _check_query(query: Text, database_type: str, pipeline: PipelineScope) -> None:
    check_comments(query, pipeline)
    try:
        for part in split_query(query, database_type):
            if isinstance(part, Reference):
                check_variable(part.name, query.place_of(part.position), pipeline)
    except StatementRefused as problem:
        pipeline.report.error(query.place_of(problem.position), problem.rule, problem.message, problem.remedy)


def _check_cursor(asset: Asset, extract: Extract, pipeline: PipelineScope) -> None:
    if asset.materialization and asset.materialization not in _TAKE_INCREMENTS:
        message = (
            f"A cursor reads only new rows, and {asset.materialization} would drop earlier ones for them."
        )
        remedy = f"Remove the cursor, or use one of {', '.join(_TAKE_INCREMENTS)}."
    elif pipeline.spec.partitions:
        message = "A table has one cursor, which the runs of its partitions cannot share."
        remedy = "Remove it, and write a query that filters by the rl_partition_ variables."
    else:
        return
    pipeline.report.error(extract.at("cursor"), "field-not-applicable", message, remedy)


def _refuse_shared_target(export: Export, pipeline: PipelineScope) -> None:
    for other in pipeline.spec.assets:
        if other.export is export:
            return
        if other.export and (other.export.connection, other.export.table) == (
            export.connection,
            export.table,
        ):
            message = f"The export of {other.name} replaces the rows of this table too."
            pipeline.report.error(export.at("table"), "duplicate-entry", message, "Give each its own table.")
            return
