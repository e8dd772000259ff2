from datetime import datetime

from pipelines.models import Pipeline
from runs.gates import Wait


def start_eager_runs(now: datetime) -> None: ...


def why_skip_tick(pipeline: Pipeline) -> Wait | None:
    return None
