"""Running each pipeline of the sample once, so that a newcomer's first page has results on it."""

import time
from graphlib import TopologicalSorter

from django.utils import timezone

from console.accounts.actors import Actor
from console.projects.models import Environment
from pipelines.queries import declared_pipelines
from runs.actions import start_run
from runs.states import RunStatus


def start_first_runs(environment: Environment) -> None:
    """In the order that their tables need. Returns when they have ended, so give it a thread."""
    pipelines = list(declared_pipelines(environment))
    writers = {asset.name: pipeline for pipeline in pipelines for asset in pipeline.plan.assets}
    upstream = {
        pipeline: [writers[table] for table in pipeline.plan.sources if table in writers]
        for pipeline in pipelines
    }
    for pipeline in TopologicalSorter(upstream).static_order():
        run = pipeline.runs.order_by("number").last()
        if run is None:
            run, _ = start_run(pipeline, actor=Actor.system("sample"), now=timezone.now())
        while not run.is_finished:
            time.sleep(0.1)
            run.refresh_from_db()
        if run.status != RunStatus.SUCCEEDED:
            return
