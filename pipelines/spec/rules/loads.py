"""An asset's `load`: which files it takes, and what it does to each record."""

from pydantic.alias_generators import to_camel

from pipelines.spec.conditions import refuse_unless_one_value
from pipelines.spec.findings import Report
from pipelines.spec.guard import StatementRefused
from pipelines.spec.load_expressions import has_window
from pipelines.spec.load_options import check_default
from pipelines.spec.load_plans import (
    FILE_VARIABLES,
    FORMAT_OPTIONS,
    PRIVACY_WORDS,
    LoadColumnPlan,
    LoadOptionsPlan,
    LoadPlan,
)
from pipelines.spec.parameters import compile_pattern
from pipelines.spec.plans import Column
from pipelines.spec.rules.expressions import check_expression
from pipelines.spec.rules.keys import refuse_keys, require_keys
from pipelines.spec.rules.scope import PipelineScope, refuse_repeats
from pipelines.spec.rules.statements import check_variable
from pipelines.spec.rules.surroundings import check_secret_ref
from pipelines.spec.schema.asset import Asset
from pipelines.spec.schema.load import Load, LoadColumn, LoadOptions
from pipelines.spec.schema.shape import Shape


def compile_load(asset: Asset, pipeline: PipelineScope) -> LoadPlan | None:
    load, project, report = asset.load, pipeline.project, pipeline.report
    if load is None:
        return None
    project.check_resource("Volume", load.volume, load.at("volume"))
    refuse_repeats(((column.name.lower(), column.at("name")) for column in load.columns), "column", report)
    if load.options:
        _check_options(load.options, load.format, report)
    _check_positions(load, report)
    _check_expression(load, "filter", pipeline)
    for column in load.columns:
        declared = _declared(asset, column, pipeline)
        _check_column(column, declared, report)
        _check_privacy(column, declared, pipeline)
        _check_expression(column, "script", pipeline)
    return LoadPlan(
        volume=load.volume,
        **load.accepted(("pattern", "format", "filter", "max_rejected")),
        options=LoadOptionsPlan(**(load.options.model_dump() if load.options else {})),
        columns=tuple(LoadColumnPlan(**column.model_dump()) for column in load.columns),
    )


def _check_options(options: LoadOptions, file_format: str, report: Report) -> None:
    """With no format, they must suit one, and a file of another is refused when it comes."""
    written = [name for name in LoadOptions.model_fields if name in options.model_fields_set]
    likeliest = file_format or max(
        FORMAT_OPTIONS, key=lambda each: len(set(written) & set(FORMAT_OPTIONS[each]))
    )
    for key in (to_camel(name) for name in written if name not in FORMAT_OPTIONS[likeliest]):
        message = f"{key} would have no effect on {likeliest} files."
        report.error(options.at(key), "field-not-applicable", message, "Remove it, or change the format.")
    if (options.separator or "") == ('"' if options.quote is None else options.quote) != "":
        message = "The separator and the quote are the same character."
        report.error(options.at("separator"), "wrong-type", message, "Change one of them.")


def _check_positions(load: Load, report: Report) -> None:
    if load.format == "fixed":
        require_keys(load, ["columns"], "A fixed-width file", report)
    for column in load.columns:
        if load.format != "fixed":
            if load.format or not load.wrote("format"):
                refuse_keys(column, ("position", "width"), "unless the format is fixed", report)
        elif column.wrote("position") or not (column.wrote("script") or column.wrote("default")):
            require_keys(column, ["width"], "A column of a fixed-width file", report)
        if load.options and load.options.header is False and load.format != "fixed":
            refuse_keys(column, ["from"], "with no header, where columns go by their order", report)


def _declared(asset: Asset, column: LoadColumn, pipeline: PipelineScope) -> Column | None:
    table = pipeline.project.tables.get(asset.name)
    if asset.delete_column == column.name and table and not table.column(column.name):
        return Column(name=column.name, type="boolean")
    if asset.materialization == "scd2" and column.name in {"valid_from", "valid_to"} - {asset.order_by}:
        message = f"An scd2 fills in {column.name} itself."
        pipeline.report.error(column.at("name"), "column-unsuitable", message, "Remove the entry.")
    is_known = pipeline.project.column_type(asset.name, column.name, column.at("name"))
    return table.column(column.name) if table and is_known else None


def _check_column(column: LoadColumn, declared: Column | None, report: Report) -> None:
    if column.script:
        refuse_keys(column, ["from"], "beside a script, which names what it reads", report)
        if column.privacy:
            # A mask inside the script would not do: only privacy keeps a field out of the rejected records.
            message = "privacy comes before a script, whose result would be stored unmasked."
            remedy = "Remove the script, and write its SQL, with the mask, under privacy."
            report.error(column.at("privacy"), "field-not-applicable", message, remedy)
    if column.default is None:
        return
    try:
        check_default(column.default, declared.type if declared else "string")
    except ValueError as error:
        message = f"The default '{column.default}' does not fit {declared.type if declared else 'text'}."
        report.error(column.at("default"), "wrong-type", message, str(error))
        return
    if column.pattern is not None and not compile_pattern(column.pattern).fullmatch(column.default):
        message = f"The default '{column.default}' does not match the column's pattern."
        report.error(column.at("default"), "wrong-type", message, "Change one of them.")


def _check_privacy(column: LoadColumn, declared: Column | None, pipeline: PipelineScope) -> None:
    report, privacy, place = pipeline.report, column.privacy, column.at("privacy")
    if privacy == "aes":
        require_keys(column, ["secretRef"], "privacy: aes", report)
        check_secret_ref(column, report)
    else:
        refuse_keys(column, ["secretRef"], "without privacy: aes", report)
    if privacy not in PRIVACY_WORDS:
        if privacy.replace("-", "_").isidentifier() or column.block.get("privacy") == "":
            guess = report.suggest(privacy.lower(), PRIVACY_WORDS)
            remedy = f"{guess}Write {', '.join(PRIVACY_WORDS)}, or an SQL expression."
            report.error(place, "value-unknown", f"privacy cannot be '{privacy}'.", remedy)
        else:
            _check_expression(column, "privacy", pipeline)
    elif declared and privacy == "hide" and declared.required:
        message = f"hide leaves NULL, and {column.name} is required."
        report.error(place, "column-unsuitable", message, "Make it optional, or use a hash or SQL.")
    elif declared and privacy != "hide" and declared.type != "string":
        message = f"{privacy} gives text, and {column.name} is {declared.type}."
        report.error(place, "column-unsuitable", message, "Declare it as string.")


def _check_expression(shape: Shape, key: str, pipeline: PipelineScope) -> None:
    report, place = pipeline.report, shape.at(key)
    if (statement := check_expression(shape, key, pipeline.project)) is None:
        return
    for variable in statement.variables:
        if variable.name not in FILE_VARIABLES:
            check_variable(variable.name, place, pipeline)
    others = [reference.name for reference in (*statement.tables, *statement.files)]
    expression = str(shape.block[key])
    if others or has_window(expression):
        message = f"A load's {key} sees one record, and cannot read {others[0] if others else 'a window'}."
        report.error(place, "load-expression", message, "Do this in an asset that reads the loaded table.")
    try:
        refuse_unless_one_value(expression, "duckdb")
    except StatementRefused as refusal:
        report.error(place, "load-expression", refusal.message, "Write one value for each record.")
