"""A validated `extract` or `export`. As in `plans`, a field added here needs a default."""

from pipelines.spec.frozen import Frozen

_EXPORT = "~export"  # no table's name has a tilde, and a URL or a shell takes one as it is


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


def export_task_of(table: str) -> str:
    return table + _EXPORT


def table_of_task(task_name: str) -> str:
    """The table that a task writes or delivers."""
    return task_name.removesuffix(_EXPORT)


def is_export_task(task_name: str) -> bool:
    return task_name.endswith(_EXPORT)
