"""The quality checks declared on an asset."""

from pipelines.spec.parameters import read_value
from pipelines.spec.rules.expressions import check_expression
from pipelines.spec.rules.keys import refuse_keys, require_keys, require_one_key
from pipelines.spec.rules.scope import ProjectScope, refuse_repeats
from pipelines.spec.rules.tables import TIME_TYPES, check_column_type
from pipelines.spec.schema.asset import CHECK_KEYS, Asset, Check

_KEYS_OF_ANY_CHECK = tuple(
    dict.fromkeys(key for groups in CHECK_KEYS.values() for keys in groups for key in keys)
)


def check_checks(asset: Asset, project: ProjectScope) -> None:
    report = project.report
    refuse_repeats(((check.name, check.at("name")) for check in asset.checks), "check", report)
    for check in asset.checks:
        if not check.type:
            continue
        needed, optional = CHECK_KEYS[check.type]
        require_keys(check, needed, f"type: {check.type}", report)
        foreign = [key for key in _KEYS_OF_ANY_CHECK if key not in needed + optional]
        refuse_keys(check, foreign, f"with type: {check.type}", report)
        for column, place in [(check.column, check.at("column")), *check.each("columns")]:
            project.column_type(asset.name, column, place)
        match check.type:
            case "unique":
                require_one_key(check, ("columns", "column"), report)
            case "range":
                _check_range(check, project)
            case "freshness":
                check_column_type(asset.name, check.column, TIME_TYPES, check.at("column"), project)
            case "referential_integrity" if check.references:
                _check_reference(check, project)
            case "expression":
                check_expression(check, "sql", project)


def _check_range(check: Check, project: ProjectScope) -> None:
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


def _check_reference(check: Check, project: ProjectScope) -> None:
    table, _, column = check.references.rpartition(".")
    place = check.at("references")
    if "." not in table or not column:
        message = f"references cannot be '{check.references}'."
        project.report.error(
            place, "name-invalid", message, "Write a table and a column: silver.regions.code."
        )
        return
    project.check_table(table, place)
    project.column_type(table, column, place)
