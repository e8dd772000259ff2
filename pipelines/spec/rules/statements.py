"""An asset's SQL: where it is kept, whether the guard passes it, and whether all that it names exists."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from itertools import islice

from pipelines.spec.dialects import check_portable, inspect
from pipelines.spec.documents import Text
from pipelines.spec.findings import Place
from pipelines.spec.guard import Reference, StatementRefused
from pipelines.spec.listing import clean_path, role_of
from pipelines.spec.names import volume_of
from pipelines.spec.routing import RULES
from pipelines.spec.rules.expressions import check_portable_expression
from pipelines.spec.rules.scope import PipelineScope
from pipelines.spec.schema.asset import Asset

RUN_VARIABLES = ("rl_run_id", "rl_environment", "rl_scheduled_for")
PARTITION_VARIABLES = ("rl_partition_key", "rl_partition_start", "rl_partition_end")

# Locating a comment reads the whole statement, so only this many are looked at.
_MAX_COMMENTS = 100
_QUOTED_OR_COMMENT = re.compile(r"""'[^']*'|"[^"]*"|/\*.*?(?:\*/|\Z)|(?P<comment>--[^\n]*)""", re.DOTALL)

Locate = Callable[[Reference | StatementRefused], Place]


@dataclass(frozen=True)
class AssetSql:
    text: str = ""
    file: str = ""
    reads: dict[str, Place] = field(default_factory=dict)  # each table, and where it is first named
    volumes: tuple[str, ...] = ()


def check_sql(asset: Asset, pipeline: PipelineScope) -> AssetSql:
    for check in asset.checks:
        if check.type == "expression":
            check_portable_expression(check, "sql", pipeline.project, asset.dialect, _engine_of(pipeline))
    if asset.sql_file is not None:
        path = check_path(asset, "sqlFile", asset.sql_file, pipeline)
        if asset.flow and path not in pipeline.folder:
            return AssetSql()  # the flow's rule says how to generate it
        text = pipeline.read_text(path, asset.at("sqlFile")) if path else None
        if text is None:
            return AssetSql()
        checked = _check_statement(text, lambda part: pipeline.place_in(path, part.line), asset, pipeline)
        return replace(checked, file=path)
    written = asset.block.get("sql")
    if not isinstance(written, Text):
        return AssetSql()
    if len(written.split()) == 1 and written.strip().lower().endswith(".sql"):
        message = "sql holds a statement, and this reads as a file's path."
        pipeline.report.error(asset.at("sql"), "sql-is-a-path", message, f"Write sqlFile: {written.strip()}.")
        return AssetSql()
    check_comments(written, pipeline)
    return _check_statement(str(written), lambda part: written.place_of(part.position), asset, pipeline)


def check_path(asset: Asset, key: str, written: str, pipeline: PipelineScope) -> str:
    """The cleaned path of a sqlFile or a pythonFile; empty once it is refused."""
    role, folder, extension = ("sql", "models", ".sql") if key == "sqlFile" else ("python", "python", ".py")
    path = clean_path(written)
    if path and role_of(path) == role and "\\" not in path:
        return path
    message = f"'{written}' is not a {extension} file inside the pipeline's folder and outside files/."
    remedy = f"Write a path such as {folder}/orders{extension}, with forward slashes."
    pipeline.report.error(asset.at(key), "file-path", message, remedy)
    return ""


def check_comments(sql: Text, pipeline: PipelineScope) -> None:
    """Outside a | block YAML joins lines, so a -- comment would silently swallow the WHERE below it."""
    if sql.style == "|":
        return
    comments = (match for match in _QUOTED_OR_COMMENT.finditer(sql) if match["comment"])
    for comment in islice(comments, _MAX_COMMENTS):
        place = sql.place_of(comment.start())
        if place != sql.place_of(comment.start() + len(comment[0].rstrip()) - 1):
            message = "YAML joins the following lines to this comment, so they would not run."
            pipeline.report.error(place, "sql-folded-comment", message, "Write the statement below sql: |.")


def _check_statement(sql: str, locate: Locate, asset: Asset, pipeline: PipelineScope) -> AssetSql:
    try:
        statement = pipeline.statements.get((sql, asset.dialect)) or inspect(sql, asset.dialect)
    except StatementRefused as refusal:
        remedy = refusal.remedy
        if refusal.rule == "sql-syntax" and "{{" in sql:
            remedy = "Templates are not expanded: name a table directly, and read a value with getvariable."
        pipeline.report.error(locate(refusal), refusal.rule, refusal.message, remedy)
        return AssetSql(sql)
    pipeline.statements[sql, asset.dialect] = statement
    try:
        check_portable(sql, asset.dialect, _engine_of(pipeline))
    except StatementRefused as refusal:
        pipeline.report.error(locate(refusal), refusal.rule, refusal.message, refusal.remedy)
    for variable in statement.variables:
        check_variable(variable.name, locate(variable), pipeline)
    for file in statement.files:
        if volume := volume_of(file.name):
            pipeline.project.check_resource("Volume", volume, locate(file))
        else:
            _check_file(file.name, locate(file), pipeline)
    reads = {table.name: locate(table) for table in statement.tables}
    for name, place in reads.items():
        pipeline.project.check_table(name, place)
    volumes = dict.fromkeys(filter(None, (volume_of(file.name) for file in statement.files)))
    return AssetSql(sql, reads=reads, volumes=tuple(volumes))


def _engine_of(pipeline: PipelineScope) -> str:
    """The one that runs it whatever the size of its input: the pin, or else its format's preferred engine."""
    pin = pipeline.spec.routing.engine if pipeline.spec.routing else ""
    return pin or next((rule.engines[0] for rule in RULES if rule.format == pipeline.format), "duckdb")


def check_variable(name: str, place: Place, pipeline: PipelineScope) -> None:
    report, partitions = pipeline.report, pipeline.spec.partitions
    known = [*(parameter.name for parameter in pipeline.spec.parameters), *RUN_VARIABLES]
    if partitions:
        known += PARTITION_VARIABLES[:1] if partitions.kind == "static" else PARTITION_VARIABLES
    if name not in known:
        remedy = f"{report.suggest(name, known)}Declare it under parameters."
        if name.startswith("rl_"):
            remedy = f"Here the platform sets {', '.join(each for each in known if each.startswith('rl_'))}."
        report.error(place, "variable-undeclared", f"getvariable('{name}') names no parameter.", remedy)


def _check_file(pattern: str, place: Place, pipeline: PipelineScope) -> None:
    if pattern in pipeline.folder or any(_matches(path, pattern) for path in pipeline.folder):
        return
    remedy = (
        f"{pipeline.report.suggest(pattern, pipeline.folder)}Add it under pipelines/{pipeline.name}/files/."
    )
    pipeline.report.error(place, "file-missing", f"No file matches {pattern}.", remedy)


def _matches(path: str, pattern: str) -> bool:
    """As in DuckDB, * stays within one folder and ** spans any number of them."""
    if "**" in pattern:
        return fnmatchcase(path, pattern.replace("**/", "*"))
    return path.count("/") == pattern.count("/") and fnmatchcase(path, pattern)
