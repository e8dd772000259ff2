"""Between a table's declaration and its Iceberg schema, partition spec and sort order."""

import itertools
from collections.abc import Iterator

from pyiceberg import transforms, types
from pyiceberg.partitioning import PartitionField as SpecField
from pyiceberg.partitioning import PartitionSpec
from pyiceberg.schema import Schema
from pyiceberg.table.metadata import TableMetadata
from pyiceberg.table.sorting import NullOrder, SortField, SortOrder

from pipelines.plane.evolution import can_widen
from pipelines.plane.failures import TaskFailed
from pipelines.plane.formats.contract import FieldId, Layout
from pipelines.plane.formats.iceberg.snapshots import without_snapshots
from pipelines.spec.column_types import (
    ColumnType,
    DecimalType,
    ListType,
    MapType,
    Primitive,
    PrimitiveName,
    StructType,
    parse_type,
)
from pipelines.spec.plans import Column, PartitionField, TablePlan

_DESCRIPTION = "comment"
_DECLARED = "headrace.declared"
_PRIMITIVES: dict[PrimitiveName, types.IcebergType] = {
    "boolean": types.BooleanType(),
    "integer": types.LongType(),
    "double": types.DoubleType(),
    "string": types.StringType(),
    "date": types.DateType(),
    "timestamp": types.TimestampType(),
    "timestamptz": types.TimestamptzType(),
    "binary": types.BinaryType(),
}
_PRIMITIVE_NAMES = {str(stored): name for name, stored in _PRIMITIVES.items()}
_TRANSFORMS = ("identity", "year", "month", "day", "hour")


def layout_of(name: str, metadata: TableMetadata) -> Layout:
    schema = metadata.schema()
    names = {field.field_id: field.name for field in schema.fields}
    try:
        plan = TablePlan(
            name=name,
            description=metadata.properties.get(_DESCRIPTION, ""),
            columns=tuple(
                Column(
                    name=field.name,
                    type=str(_declared(field.field_type)),
                    required=field.required,
                    description=field.doc or "",
                )
                for field in schema.fields
            ),
            partition_by=tuple(_declared_partition(field, names) for field in metadata.spec().fields),
            sort_by=tuple(names[field.source_id] for field in metadata.sort_order().fields),
        )
    except KeyError as error:
        raise TaskFailed(
            "not_supported", f"Another tool gave {name} a type or a layout that is not supported: {error}."
        ) from None
    return Layout(
        plan, _field_ids(schema.as_struct()), f"{metadata.location}/data", _DECLARED in metadata.properties
    )


def with_layout(metadata: TableMetadata, plan: TablePlan, *, declared: bool) -> TableMetadata:
    """Metadata that matches `plan`. A column keeps its id, and so its values, if its type is kept or widened.

    Whether any values may be lost is for the caller to decide.
    """
    ids = itertools.count(metadata.last_column_id + 1)
    fields = [
        _field(column.name, parse_type(column.type), metadata.schema().as_struct(), ids).model_copy(
            update={"required": column.required, "doc": column.description or None}
        )
        for column in plan.columns
    ]
    schema = _schema(metadata, fields)
    spec = _spec(metadata, schema, plan)
    order = _sort_order(metadata, schema, plan)
    properties = {
        key: value for key, value in metadata.properties.items() if key not in (_DESCRIPTION, _DECLARED)
    }
    if declared:
        properties[_DECLARED] = "true"
    if plan.description:
        properties[_DESCRIPTION] = plan.description

    # Readers bind every partition spec to the current schema. One whose column has gone must go too, and with
    # it the snapshots that were written under it.
    kept_ids = {field.field_id for field in fields}
    specs = [old for old in metadata.partition_specs if {f.source_id for f in old.fields} <= kept_ids]
    orders = [old for old in metadata.sort_orders if {f.source_id for f in old.fields} <= kept_ids]
    if len(specs) < len(metadata.partition_specs):
        metadata = without_snapshots(metadata)
    in_use = {snapshot.schema_id for snapshot in metadata.snapshots} - {schema.schema_id}
    return metadata.model_copy(
        update={
            "schemas": [*(old for old in metadata.schemas if old.schema_id in in_use), schema],
            "current_schema_id": schema.schema_id,
            "last_column_id": next(ids) - 1,
            "partition_specs": [*(old for old in specs if old.spec_id != spec.spec_id), spec],
            "default_spec_id": spec.spec_id,
            "last_partition_id": max(metadata.last_partition_id or 0, spec.last_assigned_field_id),
            "sort_orders": [*(old for old in orders if old.order_id != order.order_id), order],
            "default_sort_order_id": order.order_id,
            "properties": properties,
        }
    )


def _schema(metadata: TableMetadata, fields: list[types.NestedField]) -> Schema:
    if list(metadata.schema().fields) == fields:
        return metadata.schema()
    return Schema(*fields, schema_id=max(old.schema_id for old in metadata.schemas) + 1)


def _spec(metadata: TableMetadata, schema: Schema, plan: TablePlan) -> PartitionSpec:
    known = {(f.source_id, str(f.transform)): f for old in metadata.partition_specs for f in old.fields}
    ids = itertools.count((metadata.last_partition_id or 999) + 1)
    columns = {field.name: field.field_id for field in schema.fields}
    fields = []
    for declared in plan.partition_by:
        name = declared.column
        if declared.transform != "identity":
            name += f"_{declared.transform}"
            while name in columns:
                name += "_"
        source_id = columns[declared.column]
        earlier = known.get((source_id, declared.transform))
        transform = transforms.parse_transform(declared.transform)
        fields.append(SpecField(source_id, earlier.field_id if earlier else next(ids), transform, name))
    for old in metadata.partition_specs:
        if list(old.fields) == fields:
            return old
    return PartitionSpec(*fields, spec_id=max(old.spec_id for old in metadata.partition_specs) + 1)


def _sort_order(metadata: TableMetadata, schema: Schema, plan: TablePlan) -> SortOrder:
    columns = {field.name: field.field_id for field in schema.fields}
    fields = [
        SortField(columns[name], transforms.IdentityTransform(), null_order=NullOrder.NULLS_LAST)
        for name in plan.sort_by
    ]
    for old in metadata.sort_orders:
        if list(old.fields) == fields:
            return old
    # Iceberg reserves 0 for the unsorted order.
    order_id = max(old.order_id for old in metadata.sort_orders) + 1 if fields else 0
    return SortOrder(*fields, order_id=order_id)


def _field(name: str, kind: ColumnType, siblings: types.StructType, ids: Iterator[int]) -> types.NestedField:
    for old in siblings.fields:
        if old.name.lower() == name.lower() and can_widen(_declared(old.field_type), kind):
            return types.NestedField(old.field_id, name, _stored(kind, old.field_type, ids), required=False)
    return types.NestedField(next(ids), name, _stored(kind, None, ids), required=False)


def _stored(kind: ColumnType, old: types.IcebergType | None, ids: Iterator[int]) -> types.IcebergType:
    match kind:
        case Primitive(name):
            return _PRIMITIVES[name]
        case DecimalType(precision, scale):
            return types.DecimalType(precision, scale)
        case ListType(element) if isinstance(old, types.ListType):
            return types.ListType(old.element_id, _stored(element, old.element_type, ids), False)
        case ListType(element):
            return types.ListType(next(ids), _stored(element, None, ids), False)
        case MapType(key, value) if isinstance(old, types.MapType):
            return types.MapType(
                old.key_id, old.key_type, old.value_id, _stored(value, old.value_type, ids), False
            )
        case MapType(key, value):
            return types.MapType(
                next(ids), _stored(key, None, ids), next(ids), _stored(value, None, ids), False
            )
        case StructType(fields):
            siblings = old if isinstance(old, types.StructType) else types.StructType()
            return types.StructType(*(_field(name, part, siblings, ids) for name, part in fields))


def _declared(stored: types.IcebergType) -> ColumnType:
    match stored:
        case types.DecimalType():
            return DecimalType(stored.precision, stored.scale)
        case types.ListType():
            return ListType(_declared(stored.element_type))
        case types.MapType():
            return MapType(_declared(stored.key_type), _declared(stored.value_type))
        case types.StructType():
            return StructType(tuple((field.name, _declared(field.field_type)) for field in stored.fields))
    return Primitive(_PRIMITIVE_NAMES[str(stored)])


def _declared_partition(field: SpecField, names: dict[int, str]) -> PartitionField:
    if str(field.transform) not in _TRANSFORMS:
        raise KeyError(str(field.transform))
    return PartitionField.model_validate(
        {"column": names[field.source_id], "transform": str(field.transform)}
    )


def _field_ids(stored: types.IcebergType) -> dict[str, FieldId]:
    parts: tuple[types.NestedField, ...] = ()
    match stored:
        case types.StructType():
            parts = stored.fields
        case types.ListType():
            parts = (stored.element_field,)
        case types.MapType():
            parts = (stored.key_field, stored.value_field)
    return {part.name: FieldId(part.field_id, _field_ids(part.field_type)) for part in parts}
