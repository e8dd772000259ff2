"""pyiceberg's manifest files, with each Avro schema compiled once.

pyiceberg compiles them anew for every file, which takes longer than the rest of a small task's commit.
"""

import json
import os
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any, Self

from pyiceberg import manifest as iceberg
from pyiceberg.avro.decoder import new_decoder
from pyiceberg.avro.file import MAGIC, META_SCHEMA, SYNC_SIZE, AvroFile, AvroFileHeader, AvroOutputFile
from pyiceberg.avro.reader import Reader
from pyiceberg.avro.resolver import construct_reader, construct_writer, resolve_reader, resolve_writer
from pyiceberg.avro.writer import Writer
from pyiceberg.io import FileIO, OutputFile
from pyiceberg.manifest import ManifestEntry, ManifestEntryStatus, ManifestFile
from pyiceberg.schema import Schema
from pyiceberg.types import StructType
from pyiceberg.utils.schema_conversion import AvroSchemaConversion

_SCHEMA_KEY = "avro.schema"
_HEADER_READER = construct_reader(META_SCHEMA, {-1: AvroFileHeader})
_HEADER_WRITER = construct_writer(META_SCHEMA)
_LIST, _ENTRY = "manifest_file", "manifest_entry"
# For each kind of record: its schema, and the classes and enums of its fields by their ids.
_RECORDS: dict[str, tuple[Schema, Any, Any]] = {
    _LIST: (
        iceberg.MANIFEST_LIST_FILE_SCHEMAS[2],
        {-1: ManifestFile, 508: iceberg.PartitionFieldSummary},
        {517: iceberg.ManifestContent},
    ),
    _ENTRY: (
        iceberg.MANIFEST_ENTRY_SCHEMAS[2],
        {-1: ManifestEntry, 2: iceberg.DataFile},
        {0: ManifestEntryStatus, 101: iceberg.FileFormat, 134: iceberg.DataFileContent},
    ),
}


def read_list(io: FileIO, url: str) -> tuple[ManifestFile, ...]:
    return _read(io, url, _LIST)


def read_live_entries(io: FileIO, manifest: ManifestFile) -> tuple[ManifestEntry, ...]:
    return tuple(
        iceberg._inherit_from_manifest(entry, manifest)
        for entry in _read(io, manifest.manifest_path, _ENTRY)
        if entry.status != ManifestEntryStatus.DELETED
    )


class ManifestWriter(iceberg.ManifestWriterV2):
    def new_writer(self) -> AvroOutputFile[ManifestEntry]:
        encoding = _entry_encoding(self._spec.partition_type(self._schema))
        return _Output(self._output_file, encoding, self._meta)


class ListWriter(iceberg.ManifestListWriterV2):
    def __enter__(self) -> Self:
        self._writer = _Output(self._output_file, _list_encoding(), self._meta).__enter__()
        return self


def _read(io: FileIO, url: str, record: str) -> tuple[Any, ...]:
    file = AvroFile[Any](io.new_input(url))
    with file.input_file.open() as stream:
        file.decoder = new_decoder(stream.read())
    file.header = _HEADER_READER.read(file.decoder)
    file.reader = _reader(file.header.meta[_SCHEMA_KEY], record)
    return tuple(file)


@lru_cache(maxsize=64)
def _reader(avro_schema: str, record: str) -> Reader:
    return resolve_reader(AvroSchemaConversion().avro_to_iceberg(json.loads(avro_schema)), *_RECORDS[record])


@dataclass(frozen=True)
class _Encoding:
    writer: Writer
    avro_schema: str

    @classmethod
    def of(cls, schema: Schema, record: str) -> Self:
        avro_schema = AvroSchemaConversion().iceberg_to_avro(schema, schema_name=record)
        return cls(resolve_writer(schema, schema), json.dumps(avro_schema))


@cache
def _list_encoding() -> _Encoding:
    return _Encoding.of(_RECORDS[_LIST][0], _LIST)


@lru_cache(maxsize=64)
def _entry_encoding(partition: StructType) -> _Encoding:
    data_file = iceberg.data_file_with_partition(partition, 2)
    return _Encoding.of(iceberg.manifest_entry_schema_with_data_file(2, data_file), _ENTRY)


class _Output(AvroOutputFile[Any]):
    def __init__(self, file: OutputFile, encoding: _Encoding, metadata: dict[str, str]) -> None:
        self.output_file = file
        self.writer = encoding.writer
        self.metadata = {**metadata, _SCHEMA_KEY: encoding.avro_schema}
        self.sync_bytes = os.urandom(SYNC_SIZE)

    def _write_header(self) -> None:
        _HEADER_WRITER.write(self.encoder, AvroFileHeader(MAGIC, self.metadata, self.sync_bytes))
