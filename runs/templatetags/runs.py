from typing import Any

from django import template

from console.errors import NotFound
from runs import processes
from runs.models import Process, Run
from runs.queries import get_run

register = template.Library()


@register.simple_tag
def missing_processes() -> list[str]:
    return [role for role in Process.Role if not processes.alive(role).exists()]


@register.simple_tag(takes_context=True)
def run_with_id(context: Any, run_id: str) -> Run | None:
    """None for a run that is gone, or a table that another tool wrote."""
    try:
        return get_run(context["request"].actor, run_id)
    except NotFound:
        return None
