from typing import Any

from django import template

from runs.graphs import graph_of
from runs.models import Attempt, Run, Task

register = template.Library()


@register.inclusion_tag("arrivals/_loaded_files.html", takes_context=True)
def loaded_files(context: Any, run: Run, task: Task, attempt: Attempt) -> dict[str, Any]:
    """A load's part of its task's panel. The lake is read only once the page is there."""
    load = graph_of(run.version_id).assets[task.name].load
    return {"frame": context["frame"], "run": run, "task": task, "attempt": attempt, "load": load}
