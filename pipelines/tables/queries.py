from django.db.models import Case, Prefetch, QuerySet, Value, When
from django.db.models.functions import Left, StrIndex

from console.errors import NotFound
from console.projects.models import Environment
from pipelines.models import Pipeline
from pipelines.spec.suggestions import did_you_mean
from pipelines.tables.models import Table, TableUse


def tables_with_users(environment: Environment) -> QuerySet[Table]:
    """Each has `writers` and `readers`: the uses that pipelines make of it."""
    uses = TableUse.objects.select_related("pipeline").order_by("pipeline__name")
    return environment.tables.order_by("name").prefetch_related(
        Prefetch("uses", uses.filter(writes=True), to_attr="writers"),
        Prefetch("uses", uses.filter(writes=False), to_attr="readers"),
    )


def in_flow_order(tables: QuerySet[Table]) -> QuerySet[Table]:
    """The usual layers go in the order that data flows through them; any other follows by name."""
    layers = ("bronze", "silver", "gold")
    known = (When(name__startswith=f"{layer}.", then=place) for place, layer in enumerate(layers))
    # By the layer first, as a collation that skips punctuation would mix two whose names begin alike.
    return tables.order_by(
        Case(*known, default=len(layers)), Left("name", StrIndex("name", Value("."))), "name"
    )


def drifted_tables_of(pipeline: Pipeline) -> list[Table]:
    """Among those that it writes or reads."""
    used = Table.objects.filter(pk__in=pipeline.table_uses.values("table"))
    return list(used.filter(drifted_at__isnull=False).order_by("name"))


def get_table(environment: Environment, name: str) -> Table:
    if table := tables_with_users(environment).filter(name=name).first():
        return table
    hint = did_you_mean(name, list(environment.tables.values_list("name", flat=True)))
    raise NotFound(f"{environment} has no table {name!r}. {hint}".rstrip())
