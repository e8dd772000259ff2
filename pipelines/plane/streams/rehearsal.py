"""All that can be found wrong with a definition before any message is read."""

from pipelines.plane.streams import parts
from pipelines.plane.streams.checkpoint import Ledger, connect
from pipelines.plane.streams.file_source import open_file
from pipelines.spec.streams.definition import Definition
from pipelines.spec.streams.endpoints import File, parse_source
from pipelines.spec.streams.refusals import StreamError, invalid


def rehearse(definition: Definition) -> None:
    parts.require_extra(definition)
    with connect(scratch="") as connection:
        connection.execute("SET enable_external_access = false")
        operator = parts.open_operator(connection, definition, Ledger())
    if definition.watermark_delay and not operator.scope.query.windowing:
        raise invalid("The SQL has no window, so --watermark-delay would do nothing. Leave it out.")
    parts.open_reader(definition.schema, "")
    for address in (definition.source, *dict(definition.dimensions).values()):
        if isinstance(endpoint := parse_source(address), File):
            try:
                open_file(endpoint.path).close()
            except StreamError as error:
                raise invalid(error.message) from None
