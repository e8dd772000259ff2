"""Throwaway Iceberg tables, which no catalog of ours knows.

Iceberg's runtime reads and writes only whole tables. With one of these it reads just some of a table's files,
or writes files that fit a table without committing anything to it.
"""

import time
import uuid
from collections.abc import Iterable, Mapping
from typing import Any

from pyiceberg.manifest import DataFile, DataFileContent, FileFormat
from pyiceberg.serializers import FromInputFile
from pyiceberg.table.metadata import TableMetadata, TableMetadataV2
from pyiceberg.table.snapshots import Operation
from pyiceberg.typedef import Record

from pipelines.plane.engines.spark.scratch import Scratch
from pipelines.plane.formats.contract import FieldId, Layout, StagedFile
from pipelines.plane.formats.iceberg import snapshots
from pipelines.spec.column_types import ColumnType, ListType, MapType, StructType, parse_type

_FIRST_PARTITION_ID = 1000
FIRST_VERSION = "v1.metadata.json"  # the name that Iceberg looks for in a table with no catalog


def holding(scratch: Scratch, layout: Layout, files: Iterable[StagedFile]) -> str:
    """The metadata file of a table of just these files. `layout` must have no partitions."""
    folder = scratch.new_folder()
    metadata = _metadata(layout, folder, {})
    entries = [
        DataFile.from_args(
            content=DataFileContent.DATA,
            file_path=file.url,
            file_format=FileFormat.PARQUET,
            partition=Record(),
            record_count=file.rows,
            file_size_in_bytes=file.size_bytes,
        )
        for file in files
    ]
    scratch.storage.make_folder(f"{folder}/metadata")
    filled = snapshots.add_snapshot(scratch.io, metadata, Operation.APPEND, entries, set(), {})
    return _save(scratch, folder, filled.metadata)


def empty(scratch: Scratch, layout: Layout, folder: str, location: str, properties: dict[str, str]) -> str:
    """The metadata file, in `folder`, of a table with this layout and no rows."""
    return _save(scratch, folder, _metadata(layout, location, properties))


def files_of(scratch: Scratch, metadata_url: str, partition_fields: int = 0) -> list[StagedFile]:
    metadata = FromInputFile.table_metadata(scratch.io.new_input(metadata_url))
    return [
        StagedFile(
            file.file_path,
            file.record_count,
            file.file_size_in_bytes,
            tuple(file.partition[position] for position in range(partition_fields)),
        )
        for file in snapshots.live_files(scratch.io, metadata.current_snapshot())
    ]


def _save(scratch: Scratch, folder: str, metadata: TableMetadata) -> str:
    url = f"{folder}/metadata/{FIRST_VERSION}"
    scratch.storage.write_lazily(url, metadata.model_dump_json().encode())
    return url


def _metadata(layout: Layout, location: str, properties: dict[str, str]) -> TableMetadata:
    plan = layout.plan
    columns = StructType(tuple((column.name, parse_type(column.type)) for column in plan.columns))
    ids = {name.lower(): each.number for name, each in layout.field_ids.items()}
    partitions = [
        {
            "field-id": number,
            "name": f"headrace_partition_{number}",
            "source-id": ids[field.column.lower()],
            "transform": field.transform,
        }
        for number, field in enumerate(plan.partition_by, _FIRST_PARTITION_ID)
    ]
    order = [
        {
            "source-id": ids[name.lower()],
            "transform": "identity",
            "direction": "asc",
            "null-order": "nulls-last",
        }
        for name in plan.sort_by
    ]
    order_id = 1 if order else 0  # Iceberg reserves 0 for the unsorted order
    return TableMetadataV2.model_validate(
        {
            "format-version": 2,
            "table-uuid": str(uuid.uuid4()),
            "location": location,
            "last-updated-ms": int(time.time() * 1000),
            "last-column-id": _highest(layout.field_ids),
            "schemas": [{"schema-id": 0, **_stored(columns, layout.field_ids)}],
            "current-schema-id": 0,
            "partition-specs": [{"spec-id": 0, "fields": partitions}],
            "default-spec-id": 0,
            "last-partition-id": _FIRST_PARTITION_ID + len(partitions) - 1,
            "sort-orders": [{"order-id": order_id, "fields": order}],
            "default-sort-order-id": order_id,
            "properties": properties,
        }
    )


def _stored(kind: ColumnType, ids: Mapping[str, FieldId]) -> Any:
    """In Iceberg's JSON. Nothing is required here: that is enforced before the rows are written."""

    def part(name: str, held: ColumnType) -> dict[str, Any]:
        return {name: _stored(held, ids[name].parts), f"{name}-id": ids[name].number}

    match kind:
        case ListType(element):
            return {"type": "list", **part("element", element), "element-required": False}
        case MapType(key, value):
            return {"type": "map", **part("key", key), **part("value", value), "value-required": False}
        case StructType(fields):
            listed = [
                {
                    "id": ids[name].number,
                    "name": name,
                    "type": _stored(held, ids[name].parts),
                    "required": False,
                }
                for name, held in fields
            ]
            return {"type": "struct", "fields": listed}
    return "long" if str(kind) == "integer" else str(kind)


def _highest(ids: Mapping[str, FieldId]) -> int:
    return max((max(each.number, _highest(each.parts)) for each in ids.values()), default=0)
