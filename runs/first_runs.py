"""Running each pipeline of the sample once, so that a newcomer's first page has results on it."""

import time
from graphlib import TopologicalSorter

from django.utils import timezone

from console.accounts.actors import Actor
from console.projects.models import Environment
from pipelines.models import Pipeline
from pipelines.queries import declared_pipelines
from pipelines.spec.partitions import partitions_of
from runs.actions import start_run
from runs.models import Run
from runs.states import RunStatus

_FIRST_PARTITIONS = 3


def start_first_runs(environment: Environment) -> None:
    """In the order that their tables need. Returns when they have ended, so give it a thread."""
    pipelines = list(declared_pipelines(environment))
    writers = {asset.name: pipeline for pipeline in pipelines for asset in pipeline.plan.assets}
    upstream = {
        pipeline: [writers[table] for table in pipeline.plan.sources if table in writers]
        for pipeline in pipelines
    }
    for pipeline in TopologicalSorter(upstream).static_order():
        for run in pipeline.runs.order_by("-number")[:1] or _start(pipeline):
            while not run.is_finished:
                time.sleep(0.1)
                run.refresh_from_db()
            if run.status != RunStatus.SUCCEEDED:
                return


def _start(pipeline: Pipeline) -> list[Run]:
    """Only the first few partitions, which leaves the rest to try a backfill on."""
    now, keys = timezone.now(), [""]
    if pipeline.plan.partitions:
        partitions = partitions_of(pipeline.plan.partitions)
        keys = [partitions.key(index) for index in range(min(partitions.count(now), _FIRST_PARTITIONS))]
    return [start_run(pipeline, partition_key=key, actor=Actor.system("sample"), now=now)[0] for key in keys]
