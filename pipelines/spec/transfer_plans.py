"""A validated `extract` or `export`. As in `plans`, a field added here needs a default."""

from pipelines.spec.frozen import Frozen


class ExtractPlan(Frozen):
    connection: str
    table: str = ""
    query: str = ""
    cursor: str = ""


class ExportPlan(Frozen):
    volume: str = ""
    format: str = ""
    connection: str = ""
    table: str = ""
