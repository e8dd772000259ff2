"""Parquet, whose rows stand for lines."""

from contextlib import suppress

import duckdb

from pipelines.plane.engines.duckdb.casts import natural_type
from pipelines.plane.engines.duckdb.spelling import literal
from pipelines.plane.records.readers.contract import Field, Reading, Records


def read(reading: Reading) -> Records:
    if not reading.file.path.stat().st_size:
        return Records((), "")
    reader = f"read_parquet({literal(str(reading.file.path))}, hive_partitioning = false)"
    try:
        described = reading.connection.execute(f"FROM {reader} LIMIT 0").description
    except (duckdb.Error, UnicodeError):
        reading.stop.check()
        raise reading.refusal(
            "It is not Parquet, or is cut short. Deliver it again, or set format."
        ) from None
    reading.refuse_past_max_columns(len(described))
    fields = []
    for number, (name, kind, *_) in enumerate(described):
        natural = "string"
        with suppress(ValueError):
            natural = str(natural_type(kind))
        fields.append(Field(name, f"field_{number}", natural_type=natural))
    source = f"{reader} AS file({', '.join(field.value for field in fields)})"
    has_own = any(field.name.lower() == "file_row_number" for field in fields)
    return Records(tuple(fields), source, line="row_number() OVER ()" if has_own else "file_row_number + 1")
