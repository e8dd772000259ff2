"""The source, the reader and the operator that a definition calls for. Kafka's and Avro's are an extra."""

from importlib.util import find_spec
from typing import TYPE_CHECKING

import duckdb

from pipelines.plane.streams.checkpoint import Ledger
from pipelines.plane.streams.file_source import FileSource
from pipelines.plane.streams.messages import Source
from pipelines.plane.streams.operators import Projection, Windows
from pipelines.plane.streams.scope import Unfit
from pipelines.spec.streams.definition import Definition
from pipelines.spec.streams.endpoints import File, parse_source
from pipelines.spec.streams.query import plan_query
from pipelines.spec.streams.refusals import invalid

if TYPE_CHECKING:
    from pipelines.plane.streams.avro import AvroReader


def require_extra(definition: Definition) -> None:
    addresses = (definition.source, definition.sink, *dict(definition.dimensions).values())
    if any(each.startswith("kafka:") for each in addresses) and not all(
        map(find_spec, ("confluent_kafka", "fastavro"))
    ):
        raise invalid('Kafka needs the extra `kafka`. In Headrace\'s folder, run pip install ".[kafka]".')


def open_source(address: str, *, follows: bool, is_dimension: bool = False) -> Source:
    endpoint = parse_source(address)
    if isinstance(endpoint, File):
        return FileSource(endpoint.path, follows=follows and not is_dimension)
    from pipelines.plane.streams.kafka_source import KafkaSource

    return KafkaSource(endpoint, follows=follows, is_changelog=is_dimension)


def open_reader(schema_file: str, registry: str) -> "AvroReader | None":
    if not (schema_file or registry):
        return None
    from pipelines.plane.streams.avro import AvroReader

    return AvroReader(schema_file, registry)


def open_operator(
    connection: duckdb.DuckDBPyConnection, definition: Definition, ledger: Ledger
) -> Projection:
    query = plan_query(definition)
    try:
        if query.windowing:
            return Windows(connection, query, ledger, definition.watermark_delay)
        return Projection(connection, query, ledger)
    except Unfit as unfit:
        raise invalid(f"The SQL cannot run. {unfit} Correct it.") from None
