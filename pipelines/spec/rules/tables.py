"""A Table's declaration."""

import re
from typing import Any

from pipelines.spec.column_types import DecimalType, Primitive, parse_type
from pipelines.spec.documents import Items
from pipelines.spec.findings import Place
from pipelines.spec.plans import Column, PartitionField, TablePlan
from pipelines.spec.rules.keys import refuse_keys
from pipelines.spec.rules.routing import check_routing
from pipelines.spec.rules.scope import ProjectScope, refuse_repeats
from pipelines.spec.schema.catalog import TableSpec

TIME_TYPES = ("date", "timestamp", "timestamptz")

_CALL = re.compile(r"(?P<transform>\w+)\((?P<column>.+)\)")
_TRANSFORMS = {"year": TIME_TYPES, "month": TIME_TYPES, "day": TIME_TYPES, "hour": TIME_TYPES[1:]}


def compile_table(name: str, spec: TableSpec, project: ProjectScope) -> None:
    """Check a table and add its plan to `project.tables`."""
    report = project.report
    written = spec.block.get("columns")
    if written == []:
        report.error(
            spec.at("columns"), "field-required", "The table has no columns.", "Declare at least one."
        )
    # The engine matches column names without regard to case.
    refuse_repeats(((column.name.lower(), column.at("name")) for column in spec.columns), "column", report)
    table_format = spec.routing.format if spec.routing else "iceberg"
    project.check_format_kept(name, table_format, spec.at("routing"))
    if spec.routing:
        check_routing(spec.routing, report)
        refuse_keys(spec.routing, ("engine", "train"), "on a Table, since its pipeline decides", report)

    columns = tuple(Column(**column.model_dump()) for column in spec.columns if column.name)
    if not columns or not isinstance(written, Items) or len(columns) < len(written):
        return  # with a column's name unknown, any reference to a column might be right
    table = TablePlan(name=name, columns=columns, description=spec.description, format=table_format)
    project.tables[name] = table

    partitions = [(_partition_field(table, *entry, project), entry[1]) for entry in spec.each("partitionBy")]
    refuse_repeats(((field.column, place) for field, place in partitions), "partition column", report)
    refuse_repeats(spec.each("sortBy"), "sort column", report)
    for column, place in spec.each("sortBy"):
        check_comparable(name, column, place, project)
    project.tables[name] = table.model_copy(
        update={"partition_by": tuple(field for field, _ in partitions), "sort_by": spec.sort_by}
    )


def check_comparable(table: str, column: str, place: Place, project: ProjectScope) -> None:
    """For a column that rows are keyed, sorted or partitioned by."""
    if not column:
        project.report.error(place, "column-unknown", "A column's name is empty.", "Name a column.")
    column_type = project.column_type(table, column, place)
    if column_type and not isinstance(parse_type(column_type), Primitive | DecimalType):
        message = f"{column} is a {column_type}, which cannot key, sort or partition rows."
        project.report.error(place, "column-unsuitable", message, "Name a column that holds single values.")


def check_column_type(
    table: str, column: str, types: tuple[str, ...], place: Place, project: ProjectScope
) -> None:
    column_type = project.column_type(table, column, place)
    if column_type and column_type not in types:
        message = f"{column} of {table} has the type {column_type}."
        project.report.error(place, "column-unsuitable", message, f"Name a {' or '.join(types)} column.")


def _partition_field(table: TablePlan, text: str, place: Place, project: ProjectScope) -> PartitionField:
    call = _CALL.fullmatch(text)
    if not call or any(column.name == text for column in table.columns):
        check_comparable(table.name, text, place, project)
        return PartitionField(column=text)
    transform: Any = call["transform"].lower()
    column = call["column"].strip()
    if transform not in _TRANSFORMS:
        remedy = "Write a column, or year(c), month(c), day(c) or hour(c)."
        project.report.error(place, "partition-transform", f"{transform} is not a transform.", remedy)
        return PartitionField(column=column)
    check_column_type(table.name, column, _TRANSFORMS[transform], place, project)
    return PartitionField(column=column, transform=transform)
