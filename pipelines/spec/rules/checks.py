"""The quality checks declared on an asset."""

from itertools import count

from pipelines.spec.bounds import read_bound
from pipelines.spec.column_types import family_of
from pipelines.spec.conditions import refuse_unless_one_value
from pipelines.spec.findings import Place
from pipelines.spec.guard import StatementRefused
from pipelines.spec.parameters import read_value
from pipelines.spec.plans import CheckPlan
from pipelines.spec.rules.expressions import check_expression
from pipelines.spec.rules.keys import refuse_keys, require_keys, require_one_key
from pipelines.spec.rules.scope import PipelineScope, ProjectScope, refuse_repeats
from pipelines.spec.rules.statements import check_variable
from pipelines.spec.rules.tables import TIME_TYPES, check_column_type, check_comparable
from pipelines.spec.schema.asset import CHECK_KEYS, Asset, Check

_KEYS_OF_ANY_CHECK = tuple(
    dict.fromkeys(key for groups in CHECK_KEYS.values() for keys in groups for key in keys)
)


def compile_checks(asset: Asset, pipeline: PipelineScope) -> tuple[tuple[CheckPlan, ...], dict[str, Place]]:
    """The checks, and each table that they read with where it is named."""
    project, report = pipeline.project, pipeline.report
    plans: list[CheckPlan] = []
    reads: dict[str, Place] = {}
    taken = {check.name for check in asset.checks}
    refuse_repeats(((check.name, check.at("name")) for check in asset.checks), "check", report)
    for check in asset.checks:
        if not check.type:
            continue
        needed, optional = CHECK_KEYS[check.type]
        require_keys(check, needed, f"type: {check.type}", report)
        foreign = [key for key in _KEYS_OF_ANY_CHECK if key not in needed + optional]
        refuse_keys(check, foreign, f"with type: {check.type}", report)
        for column, place in [(check.column, check.at("column")), *check.each("columns")]:
            if check.type == "not_null" or not column:
                project.column_type(asset.name, column, place)
            else:
                check_comparable(asset.name, column, place, project)
        plan = _plan(check, taken)
        plans.append(plan)
        taken.add(plan.name)
        match check.type:
            case "unique":
                require_one_key(check, ("columns", "column"), report)
            case "range":
                _check_range(asset.name, check, project)
            case "freshness":
                check_column_type(asset.name, check.column, TIME_TYPES, check.at("column"), project)
            case "referential_integrity" if check.references:
                _check_reference(asset.name, check, project)
                reads[plan.referenced_table] = check.at("references")
            case "expression":
                reads |= _check_condition(check, asset.dialect, pipeline)
    return tuple(plans), reads


def _plan(check: Check, taken: set[str]) -> CheckPlan:
    columns = check.columns or ((check.column,) if check.column else ())
    plain = f"{check.type}({', '.join(columns)})" if columns else check.type
    numbered = (plain if number == 1 else f"{plain} {number}" for number in count(1))
    table, _, column = check.references.rpartition(".")
    return CheckPlan(
        **check.model_dump(include={"type", "severity", "min", "max", "max_age", "max_shift", "sql"}),
        name=check.name or next(name for name in numbered if name not in taken),
        columns=columns,
        referenced_table=table,
        referenced_column=column,
    )


def _check_condition(check: Check, dialect: str, pipeline: PipelineScope) -> dict[str, Place]:
    statement = check_expression(check, "sql", pipeline.project, dialect)
    if statement is None:
        return {}
    place = check.at("sql")
    try:
        refuse_unless_one_value(check.sql, dialect)
    except StatementRefused as refusal:
        pipeline.report.error(place, refusal.rule, refusal.message, refusal.remedy)
    for variable in statement.variables:
        check_variable(variable.name, place, pipeline)
    for file in statement.files:
        remedy = "Load the file into a table with an asset of its own, and name that."
        pipeline.report.error(place, "sql-file-path", f"A check cannot read {file.name}.", remedy)
    return {table.name: place for table in statement.tables}


def _check_range(table: str, check: Check, project: ProjectScope) -> None:
    if column_type := project.column_type(table, check.column, check.at("column")):
        for key, bound in (("min", check.min), ("max", check.max)):
            try:
                if bound is not None:
                    read_bound(bound, column_type)
            except ValueError as error:
                message = f"{key} cannot be '{bound}', since {check.column} is {column_type}."
                project.report.error(check.at(key), "wrong-type", message, str(error))
    if not check.wrote("min") and not check.wrote("max"):
        require_keys(check, ("min",), "A range with no max", project.report)
    if check.min is None or check.max is None:
        return
    for bound_type in ("decimal", "date", "timestamp"):
        try:
            lowest = read_value(bound_type, check.min)
            highest = read_value(bound_type, check.max)
        except ValueError:
            continue
        if highest < lowest:
            project.report.error(
                check.at("max"), "out-of-range", "max is below min.", "Swap or correct them."
            )


def _check_reference(own_table: str, check: Check, project: ProjectScope) -> None:
    table, _, column = check.references.rpartition(".")
    place = check.at("references")
    if "." not in table or not column:
        message = f"references cannot be '{check.references}'."
        project.report.error(
            place, "name-invalid", message, "Write a table and a column: silver.regions.code."
        )
        return
    project.check_table(table, place)
    theirs = project.column_type(table, column, place)
    own = project.tables[own_table].column(check.column) if own_table in project.tables else None
    if own and theirs and family_of(own.type) != family_of(theirs):
        message = f"{check.column} is {own.type}, and {check.references} is {theirs}."
        project.report.error(place, "column-unsuitable", message, "Give them the same type.")
