"""Whether a stream may write a table of its environment."""

from console.errors import FailedPrecondition
from console.projects.models import Environment
from pipelines.tables.models import Table


def writable_format(environment: Environment, name: str) -> str:
    """The format in which to create the table, should it not exist."""
    tables = Table.objects.filter(environment=environment, removed_at=None)
    table = tables.filter(name=name).first()
    if table and (use := table.uses.filter(writes=True).select_related("pipeline").first()):
        raise FailedPrecondition(
            f"The pipeline {use.pipeline.name} writes {name}. Send the stream to another table."
        )
    if table is None and tables.exclude(plan_json="").exists():
        raise FailedPrecondition(
            f"{environment} declares its tables, and {name} is not among them. "
            f"Add tables/{name.replace('.', '/')}.yaml, and sync the project."
        )
    if table and table.readiness != "ready":
        raise FailedPrecondition(f"{name} is not ready. {table.readiness_reason}".strip())
    return table.format if table else "iceberg"
