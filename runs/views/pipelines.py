from functools import lru_cache
from uuid import UUID

from django.core.paginator import Paginator
from django.http import HttpResponse
from django.template.loader import render_to_string
from django.views.decorators.http import require_safe

from console.pages import PageRequest, enter_environment, environment_url, render_page, search_text
from pipelines.queries import declared_pipelines, get_pipeline
from runs.drawing import drawing_of
from runs.history.charts import pipeline_charts, task_charts
from runs.history.grids import Result, grid_of
from runs.paging import page_of
from runs.spend.months import spend_of
from runs.timelines import MOST_URGENT_FIRST
from runs.track_records import track_records

_PIPELINES_ON_A_PAGE = 50
_RUNS_ON_A_PAGE = 20


@require_safe
def pipelines(request: PageRequest, slug: str, environment_name: str) -> HttpResponse:
    environment = enter_environment(request, slug, environment_name)
    search = search_text(request)
    matching = declared_pipelines(environment).filter(name__icontains=search).select_related("schedule")
    page = Paginator(matching, _PIPELINES_ON_A_PAGE).get_page(request.GET.get("page"))
    context = {"page": page, "search": search, "records": track_records(list(page), now=request.now)}
    return render_page(request, "runs/pipelines.html", context, part="live")


@require_safe
def pipeline(request: PageRequest, slug: str, environment_name: str, name: str) -> HttpResponse:
    environment = enter_environment(request, slug, environment_name)
    # A pipeline that is no longer declared keeps its runs, and they link here.
    pipeline = environment.pipelines.select_related("version").filter(name=name).first()
    pipeline = pipeline or get_pipeline(environment, name)
    assert pipeline.version_id
    page = page_of(pipeline.runs.all(), before=request.GET.get("before", ""), size=_RUNS_ON_A_PAGE)
    shown = next((run for run in page.runs if run.admitted_at), None)
    record = track_records([pipeline], now=request.now)[0]
    newest = {pipeline.pk: record.last_run.number if record.last_run else 0}
    grid = grid_of(pipeline, page.runs, task_page=request.GET.get("page"))
    # A task that is no longer declared drops out of the grid as one pages on.
    charted = name_asked if (name_asked := request.GET.get("task", "")) in grid.names else ""
    context = {
        "pipeline": pipeline,
        "tab": "runs",
        "page": page,
        "record": record,
        "spend": spend_of([pipeline], request.now, newest=newest)[0],
        "shown": shown,
        "is_busy": any(not run.is_finished for run in page.runs),
        "grid": grid,
        "charted": charted,
        "charts": task_charts(grid, charted) if charted else pipeline_charts(grid),
        "node_count": len(drawing_of(pipeline.version_id).boxes),
        "graph": _graph(
            pipeline.version_id,
            environment_url("tables", environment),
            shown.get_absolute_url() if shown else "",
            tuple(grid.results[shown.number].items()) if shown else (),
        ),
    }
    return render_page(request, "runs/pipeline.html", context, part="live")


@lru_cache(maxsize=64)
def _graph(version_id: UUID, tables_url: str, run_url: str, results: tuple[tuple[str, Result], ...]) -> str:
    """With each asset as a run left it. Kept by all that it shows, as a large one is slow to write."""
    drawing, tasks = drawing_of(version_id), dict(results)
    nodes = [
        {
            "box": box,
            "task": tasks.get(box.name),
            "url": f"{run_url}?task={box.name}" if box.name in tasks else f"{tables_url}{box.name}/",
        }
        for box in drawing.boxes
    ]
    urgent = (name for status in MOST_URGENT_FIRST for name, task in results if task.status == status)
    reveal = next(urgent, drawing.boxes[0].name)
    context = {"drawing": drawing, "nodes": nodes, "reveal": reveal, "shown": bool(run_url)}
    return render_to_string("runs/_graph.html", context)
