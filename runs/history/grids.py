"""A page of a pipeline's runs as a grid: a row for each task, a column for each run."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from django.core.paginator import Page, Paginator
from django.db.models import FilteredRelation, Q
from django.utils.html import escape
from django.utils.http import urlencode
from django.utils.safestring import SafeString, mark_safe

from console.templatetags.icons import in_words, tone
from pipelines.models import Pipeline
from runs.graphs import graph_of
from runs.models import Run, Task
from runs.states import AttemptStatus, TaskStatus
from runs.timelines import MOST_URGENT_FIRST

_TASKS_ON_A_PAGE = 50
_SEEN_WITHOUT_SCROLLING = 15


class Result(NamedTuple):
    status: str
    rows: int | None


@dataclass(frozen=True)
class Grid:
    runs: Sequence[Run]  # oldest first
    results: Mapping[int, Mapping[str, Result]]  # by the run's number, then the task's name
    names: Sequence[str]
    page: "Page[str]"  # of the names
    is_reordered: bool  # whether tasks in trouble were brought to the top

    @property
    def statuses(self) -> list[str]:
        """Those that appear, for the legend and its icons."""
        seen = {result.status for column in self.results.values() for result in column.values()}
        return [status for status in TaskStatus.values if status in seen]

    def rows(self) -> Iterator[tuple[str, SafeString, SafeString]]:
        """Written here, because a template would take most of the page's time over a thousand cells."""
        columns = [(run.number, run.get_absolute_url(), self.results[run.number]) for run in self.runs]
        for name in self.page:
            text, query = escape(name), urlencode({"task": name})
            cells = (
                _cell(column[name].status).format(url=url, query=query, name=text, number=number)
                if name in column
                else '<td><span class="unseen">Not in this run</span></td>'
                for number, url, column in columns
            )
            yield name, mark_safe(text.replace(".", ".<wbr>")), mark_safe("".join(cells))


def grid_of(pipeline: Pipeline, runs: Sequence[Run], *, task_page: str | None) -> Grid:
    """One query. `runs` come newest first."""
    results: dict[int, dict[str, Result]] = {run.number: {} for run in runs}
    write = FilteredRelation("attempts", condition=Q(attempts__status=AttemptStatus.SUCCEEDED))
    tasks = Task.objects.filter(run__in=runs).annotate(write=write)
    for number, name, status, rows in tasks.values_list("run__number", "name", "status", "write__rows"):
        results[number][name] = Result(status, rows)

    assert pipeline.version_id
    declared = graph_of(pipeline.version_id).order
    names = [*declared, *sorted({name for column in results.values() for name in column} - set(declared))]
    in_order = list(names)
    if len(names) > _SEEN_WITHOUT_SCROLLING:
        last_trouble = {
            name: number
            for number in sorted(results)
            for name, result in results[number].items()
            if result.status in MOST_URGENT_FIRST and result.status != TaskStatus.RUNNING
        }
        names.sort(key=lambda name: -last_trouble.get(name, 0))
    page = Paginator(names, _TASKS_ON_A_PAGE).get_page(task_page)
    return Grid(runs[::-1], results, names, page, is_reordered=names != in_order)


@cache
def _cell(status: str) -> str:
    # The column's heading leads to every task of its run, so the keyboard stops only at what went wrong.
    stop = "" if status in MOST_URGENT_FIRST else ' tabindex="-1"'
    return (
        f'<td><a class="{tone(status)}" href="{{url}}?{{query}}"{stop} '
        f'title="{{name}} in #{{number}}: {in_words(status)}">'
        f'<svg aria-hidden="true"><use href="#is-{status}"/></svg></a></td>'
    )
