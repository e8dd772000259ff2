"""The newest few runs of each of several pipelines, found by their numbers without reading older ones."""

from collections.abc import Collection, Mapping

from django.db.models import BooleanField, OuterRef, QuerySet, Subquery
from django.db.models.expressions import RawSQL

from pipelines.models import Pipeline
from runs.models import Run

_NEWEST = Run.objects.filter(pipeline=OuterRef("pk")).order_by("-number").values("pk")[:1]
_LAST_RUN_IDS = Pipeline.objects.values_list(Subquery(_NEWEST))


def last_runs(pipeline_ids: Collection[int]) -> QuerySet[Run]:
    return Run.objects.filter(pk__in=_LAST_RUN_IDS.filter(pk__in=pipeline_ids))


def runs_after(numbers: Mapping[int, int]) -> QuerySet[Run]:
    """`numbers` is by pipeline id, for a page of pipelines at most: the condition has a term for each."""
    if not numbers:
        return Run.objects.none()
    # The ORM would take longer to write so many terms than the database takes to answer them.
    terms = " OR ".join(["(pipeline_id = %s AND number > %s)"] * len(numbers))
    values = [value for pair in numbers.items() for value in pair]
    return Run.objects.filter(RawSQL(terms, values, BooleanField()))
