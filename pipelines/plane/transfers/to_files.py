"""An export to a volume: one file, which appears whole."""

from collections.abc import Callable
from pathlib import Path
from urllib.parse import quote

from pipelines.plane.stopping import StopSignal
from pipelines.plane.transfers.spelling import as_text, for_json
from pipelines.plane.transfers.staging import Delivery
from pipelines.plane.volumes import open_volume


def deliver_file(delivery: Delivery, stop: StopSignal, confirm_lease: Callable[[], None]) -> tuple[int, str]:
    """Returns the number of rows, and where they are."""
    order = delivery.bench.order
    export = order.asset.export
    assert export
    volume, file = open_volume(order, export.volume), delivery.folder / f"rows.{export.format}"
    rows = _write(delivery, export.format, file, stop)
    path = order.asset.name
    if delivery.partition:
        # A static partition's key is any text. With a dot, it could be hidden or lead elsewhere.
        path += "/" + quote(delivery.partition.key, safe="").replace(".", "%2E")
    path += file.suffix
    confirm_lease()
    with file.open("rb") as content:
        volume.put(path, content)
    delivery.bench.usage.bytes_written += file.stat().st_size
    return rows, f"volume://{export.volume}/{path}"


def _write(delivery: Delivery, file_format: str, file: Path, stop: StopSignal) -> int:
    if file_format == "xlsx":
        from pipelines.plane.transfers.workbooks import write_workbook  # slow to import

        return write_workbook(delivery, file, stop)
    if file_format == "parquet":
        return delivery.copy(delivery.named([value for value, _ in delivery.values]), file)
    if file_format == "csv":
        texts = [as_text(value, kind) for value, kind in delivery.values]
        return delivery.copy(delivery.named(texts), file, "FORMAT csv, HEADER")
    values = [for_json(value, kind) for value, kind in delivery.values]
    return delivery.copy(delivery.named(values), file, f"FORMAT json, ARRAY {file_format == 'json'}")
