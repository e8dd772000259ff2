"""A pipeline's assets: what each one writes, how, and after which others."""

import re
from typing import Any

from pipelines.spec.durations import spell_duration
from pipelines.spec.findings import Place, Report
from pipelines.spec.graph import find_cycles
from pipelines.spec.materializations import MATERIALIZATIONS
from pipelines.spec.names import reserved_level
from pipelines.spec.plans import AssetPlan, RetryPolicy
from pipelines.spec.rules.checks import compile_checks
from pipelines.spec.rules.keys import refuse_keys, require_keys, require_one_key
from pipelines.spec.rules.loads import compile_load
from pipelines.spec.rules.scope import PipelineScope, refuse_repeats
from pipelines.spec.rules.statements import check_sql
from pipelines.spec.rules.steps import check_steps
from pipelines.spec.rules.tables import TIME_TYPES, check_column_type, check_comparable
from pipelines.spec.rules.transfers import compile_export, compile_extract
from pipelines.spec.schema.asset import Asset, Retries

_BODIES = ("sql", "sqlFile", "pythonFile", "load", "extract")
_RULE_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,62}")


def compile_assets(pipeline: PipelineScope) -> tuple[AssetPlan, ...]:
    spec, report = pipeline.spec, pipeline.report
    if spec.block.get("assets") == []:
        report.error(
            spec.at("assets"), "field-required", "The pipeline has no assets.", "Declare at least one."
        )
    refuse_repeats(((asset.name, asset.at("name")) for asset in spec.assets), "asset", report)
    # As written, so that a name that was refused is not also reported wherever it is mentioned.
    names = {str(asset.block.get("name")) for asset in spec.assets if asset.wrote("name")}
    default_retries = _compile_retries(spec.retries, report) if spec.retries else RetryPolicy()

    plans = []
    upstream: dict[str, dict[str, Place]] = {}
    for asset in spec.assets:
        require_one_key(asset, _BODIES, report, "asset-body")
        _check_target(asset, pipeline)
        _check_write(asset, pipeline)
        _check_rule_ids(asset, report)
        step = check_steps(asset, pipeline)
        load = compile_load(asset, pipeline)
        checks, read_by_checks = compile_checks(asset, pipeline)
        sql = check_sql(asset, pipeline)
        reads = read_by_checks | sql.reads | step.reads
        waits_for = _declared_dependencies(asset, names, report)
        for table, place in reads.items():
            if table in names and table != asset.name:
                waits_for.setdefault(table, place)
        upstream[asset.name] = waits_for
        plans.append(
            AssetPlan(
                name=asset.name,
                sql=sql.text,
                sql_file=sql.file,
                materialization=asset.materialization,
                operation_class=_operation_class(asset, pipeline),
                unique_key=asset.unique_key,
                depends_on=tuple(waits_for),
                reads=tuple(reads),
                dialect=asset.dialect,
                order_by=asset.order_by,
                delete_column=asset.delete_column,
                checks=checks,
                volumes=sql.volumes + step.volumes + ((load.volume,) if load else ()),
                code=step.code,
                load=load,
                extract=compile_extract(asset, pipeline),
                export=compile_export(asset, pipeline),
                rules=asset.rules,
                retries=_compile_retries(asset.retries, report) if asset.retries else default_retries,
                table=pipeline.project.tables.get(asset.name),
                **_timeout(asset, pipeline),
            )
        )

    for cycle in find_cycles(upstream):
        message = f"These assets wait for each other: {' → '.join(cycle)}."
        remedy = "Remove a dependsOn entry or a read of a table that closes the loop."
        report.error(upstream[cycle[0]][cycle[1]], "dependency-cycle", message, remedy)
    return tuple(plans)


def _check_target(asset: Asset, pipeline: PipelineScope) -> None:
    project, report, place = pipeline.project, pipeline.report, asset.at("name")
    if not asset.name:
        return
    if reserved := reserved_level(asset.name):
        report.error(
            place, "name-reserved", f"The engine keeps {reserved} for itself.", "Choose another name."
        )
    elif not project.is_quick_start and asset.name not in project.names["Table"]:
        guess = report.suggest(asset.name, project.names["Table"])
        message = f"{asset.name} is not a declared Table, and in a project with layers a run creates none."
        report.error(place, "asset-table", message, f"{guess}Add tables/{asset.name.replace('.', '/')}.yaml.")
    if project.is_quick_start:
        project.check_format_kept(asset.name, pipeline.format, pipeline.spec.at("routing"))
    table = project.tables.get(asset.name)
    if table and table.format and pipeline.format and table.format != pipeline.format:
        message = f"{asset.name} is declared as {table.format}, and this pipeline writes {pipeline.format}."
        report.error(place, "asset-format", message, "Give both the same routing.format.")


def _check_write(asset: Asset, pipeline: PipelineScope) -> None:
    project, report, word = pipeline.project, pipeline.report, asset.materialization
    refuse_repeats(asset.each("uniqueKey"), "key column", report)
    for column, place in asset.each("uniqueKey"):
        check_comparable(asset.name, column, place, project)
    if asset.order_by:
        check_comparable(asset.name, asset.order_by, asset.at("orderBy"), project)
    if not word:
        return
    circumstance = f"with materialization: {word}"
    if MATERIALIZATIONS[word].needs_key:
        require_keys(asset, ("uniqueKey",), f"materialization: {word}", report)
    else:
        refuse_keys(asset, ("uniqueKey",), circumstance, report)
    if not MATERIALIZATIONS[word].takes_order:
        refuse_keys(asset, ("orderBy",), circumstance, report)
    if word != "scd1":
        refuse_keys(asset, ("deleteColumn",), circumstance, report)
    elif asset.delete_column in (*asset.unique_key, asset.order_by) and asset.delete_column:
        message = f"{asset.delete_column} cannot both mark a row as deleted and key or order the rows."
        report.error(asset.at("deleteColumn"), "column-unsuitable", message, "Name a true-or-false column.")
    if word == "scd2":
        check_column_type(asset.name, asset.order_by, TIME_TYPES, asset.at("orderBy"), project)
        for column in ("valid_from", "valid_to"):
            check_column_type(
                asset.name, column, ("timestamptz", "timestamp"), asset.at("materialization"), project
            )
    table = project.tables.get(asset.name)
    valid_to = table.column("valid_to") if table else None
    if word == "scd2" and (asset.order_by.lower() == "valid_to" or (valid_to and valid_to.required)):
        message = "valid_to is NULL in each current version, so it can be neither required nor the orderBy."
        place = asset.at("orderBy" if asset.order_by.lower() == "valid_to" else "materialization")
        report.error(place, "column-unsuitable", message, "Leave valid_to optional, and to Headrace.")
    if asset.python_file and not (asset.code and asset.code.retry_safe):
        refuse_keys(asset, ("retries",), "on a Python step that is not retrySafe", report)
    if word == "partition_overwrite" and (project.is_quick_start or (table and not table.partition_by)):
        message = f"{asset.name} has no partitions to overwrite."
        report.error(
            asset.at("materialization"), "table-unpartitioned", message, "Give its Table a partitionBy."
        )


def _operation_class(asset: Asset, pipeline: PipelineScope) -> str:
    if not asset.materialization:
        return ""
    agreeing = MATERIALIZATIONS[asset.materialization].operation_classes
    if asset.materialization == "snapshot" and pipeline.spec.partitions:
        agreeing += ("PARTITION_OVERWRITE",)
    if asset.operation_class and asset.operation_class not in agreeing:
        pipeline.report.error(
            asset.at("operationClass"),
            "operation-class-mismatch",
            f"{asset.operation_class} does not agree with materialization: {asset.materialization}.",
            f"Write {' or '.join(agreeing)}, or leave it out.",
        )
    return asset.operation_class or agreeing[0]


def _declared_dependencies(asset: Asset, names: set[str], report: Report) -> dict[str, Place]:
    refuse_repeats(asset.each("dependsOn"), "dependency", report)
    dependencies = {}
    for name, place in asset.each("dependsOn"):
        if name not in names:
            remedy = f"{report.suggest(name, names)}A table from elsewhere goes under sources."
            report.error(place, "dependency-unknown", f"This pipeline has no asset {name}.", remedy)
        elif name == asset.name:
            report.error(place, "dependency-on-self", f"{name} depends on itself.", "Remove the entry.")
        else:
            dependencies[name] = place
    return dependencies


def _check_rule_ids(asset: Asset, report: Report) -> None:
    refuse_repeats(asset.each("rules"), "rule", report)
    for rule_id, place in asset.each("rules"):
        if not _RULE_ID.fullmatch(rule_id):
            report.error(
                place, "name-invalid", f"'{rule_id}' is not a rule's id.", "Write one word, as in BR-4."
            )


def _timeout(asset: Asset, pipeline: PipelineScope) -> dict[str, Any]:
    if asset.timeout is None:
        return {}
    if asset.timeout > pipeline.spec.run_timeout:
        message = f"timeout is longer than the runTimeout of {spell_duration(pipeline.spec.run_timeout)}."
        pipeline.report.error(asset.at("timeout"), "timeout-exceeds-run", message, "Lower it, or raise that.")
    return {"timeout": asset.timeout}


def _compile_retries(retries: Retries, report: Report) -> RetryPolicy:
    policy = RetryPolicy(**retries.accepted())
    intervals = {"initialInterval": retries.initial_interval, "maxInterval": retries.max_interval}
    is_refused = any(value is None and retries.wrote(key) for key, value in intervals.items())
    if policy.max_interval < policy.initial_interval and not is_refused:
        report.error(
            retries.at("maxInterval" if retries.wrote("maxInterval") else "initialInterval"),
            "retry-intervals",
            f"maxInterval is {spell_duration(policy.max_interval)}, shorter than the initialInterval of "
            f"{spell_duration(policy.initial_interval)}.",
            "Set maxInterval to at least initialInterval.",
        )
    return policy
