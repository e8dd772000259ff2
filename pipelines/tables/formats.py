"""A table's format: it is fixed once the table exists, and one of the three cannot be written."""

from console.projects.models import Environment
from pipelines.lakes import lake_of
from pipelines.plane.failures import LakeUnavailable, TaskFailed
from pipelines.spec.plans import ProjectPlan


def declared_formats(plan: ProjectPlan) -> dict[str, str]:
    """Of every table. In quick-start mode that is the format of the pipeline that writes it."""
    written = {asset.name: pipeline.format for pipeline in plan.pipelines for asset in pipeline.assets}
    return written | {table.name: table.format for table in plan.tables}


def formats_contradicted(environment: Environment, plan: ProjectPlan) -> dict[str, str]:
    """The present format of each table that is in the lake and that `plan` gives another.

    The lake is asked only about a table whose declared format has changed, so as a rule it is not opened.
    """
    before = dict(environment.tables.values_list("name", "format"))
    changed = {
        name: declared
        for name, declared in declared_formats(plan).items()
        if declared != before.get(name, "iceberg")
    }
    if not changed:
        return {}
    from pipelines.plane import lakehouse  # slow to import

    found = {}
    for name in changed:
        try:
            found[name] = lakehouse.format_of(lake_of(environment), name)
        except LakeUnavailable:
            raise
        except TaskFailed:  # it is there, but another tool has made it unreadable
            found[name] = before.get(name, "iceberg")
    return {name: existing for name, existing in found.items() if existing not in ("", changed[name])}


def why_unwritable(table_name: str, format: str) -> str:
    """Empty for a format that has a writer."""
    if format != "hudi":
        return ""
    return (
        f"{table_name} is a Hudi table, and Headrace has no Hudi writer. Use the format iceberg or ducklake."
    )
