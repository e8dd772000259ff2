"""A pipeline's Files, Design and Spec tabs."""

from typing import Any

from django.http import HttpResponse
from django.views.decorators.http import require_safe

from console.accounts.roles import Permission
from console.errors import Refusal
from console.pages import PageRequest, enter_environment, environment_url, render_page
from pipelines.conditions import compiled_condition
from pipelines.design_docs import render_design_doc
from pipelines.disclosure import spec_as_yaml
from pipelines.files import read_file
from pipelines.highlighting import highlighted_lines
from pipelines.models import Pipeline
from pipelines.queries import get_pipeline
from pipelines.spec.plans import ListedFile

_ROLES = {"design": "Design", "flow": "Flows", "sql": "SQL", "python": "Python", "scala": "Scala"}
_PROBLEMS = {
    "too_big": "Over 256 KiB, too big to show",
    "not_text": "Not text",
    "bad_name": "Its name breaks the naming rules",
    "unused": "Nothing uses it",
    "model_differs": "Its generated SQL differs in the newest commit",
    "flow_unreadable": "Not a readable flow in the newest commit",
}
_WARNINGS = {
    "too_many_files": "The folder has more than 100 files. Only the first 100 by path are listed.",
    "too_large": "The folder holds more than 4 MiB. At most its first 100 files by path are listed.",
}


@require_safe
def files(request: PageRequest, slug: str, environment_name: str, name: str) -> HttpResponse:
    pipeline = get_pipeline(enter_environment(request, slug, environment_name), name)
    return render_page(request, "pipelines/files.html", _listing(pipeline))


@require_safe
def file(request: PageRequest, slug: str, environment_name: str, name: str, path: str) -> HttpResponse:
    pipeline = get_pipeline(enter_environment(request, slug, environment_name), name)
    request.actor.require(Permission.READ_FILE, pipeline.environment.project)
    listed = _listed(pipeline, path)
    context = _listing(pipeline) | {"path": path, "file": listed}
    # The listing's links name the version that was clicked. A link without one means the present version.
    sha256 = request.GET.get("sha256") or (listed.sha256 if listed else "0" * 64)
    try:
        text = read_file(pipeline, path, sha256, actor=request.actor)
    except Refusal as refusal:
        context["refusal"] = refusal
        return render_page(request, "pipelines/file.html", context, status=refusal.http_status)
    context |= {"text": text, "lines": highlighted_lines(text.content, path.rpartition(".")[2])}
    return render_page(request, "pipelines/file.html", context)


@require_safe
def design(request: PageRequest, slug: str, environment_name: str, name: str) -> HttpResponse:
    pipeline = get_pipeline(enter_environment(request, slug, environment_name), name)
    context: dict[str, Any] = {"pipeline": pipeline, "tab": "design"}
    listing = pipeline.plan.listing
    if listed := next((file for file in listing.files if file.role == "design"), None):
        try:
            text = read_file(pipeline, listed.path, listed.sha256, actor=request.actor)
        except Refusal as refusal:
            context["refusal"] = refusal
            return render_page(request, "pipelines/design.html", context, status=refusal.http_status)
        file_urls = {file.path: _file_url(pipeline, file) for file in listing.files}
        context |= {"file": listed, "text": text, "document": render_design_doc(text.content, file_urls)}
    return render_page(request, "pipelines/design.html", context)


@require_safe
def spec(request: PageRequest, slug: str, environment_name: str, name: str) -> HttpResponse:
    pipeline = get_pipeline(enter_environment(request, slug, environment_name), name)
    text = spec_as_yaml(pipeline.plan)
    context = {"pipeline": pipeline, "tab": "spec", "lines": highlighted_lines(text, "yaml")}
    return render_page(request, "pipelines/spec.html", context)


def _listed(pipeline: Pipeline, path: str) -> ListedFile | None:
    return next((file for file in pipeline.plan.listing.files if file.path == path), None)


def _file_url(pipeline: Pipeline, file: ListedFile) -> str:
    if file.problem in ("too_big", "not_text", "bad_name"):
        return ""
    address = environment_url("pipeline-file", pipeline.environment, pipeline.name, file.path)
    return f"{address}?sha256={file.sha256}"


def _listing(pipeline: Pipeline) -> dict[str, Any]:
    listing, compiled = pipeline.plan.listing, compiled_condition(pipeline)
    entries = [
        {
            "file": file,
            "role": _ROLES.get(file.role, "Other files"),
            "problem": _PROBLEMS.get(problem := compiled.problem_of(file), problem),
            "url": _file_url(pipeline, file),
        }
        for file in listing.files
    ]
    warnings = [_WARNINGS.get(warning, warning) for warning in listing.warnings]
    return {"pipeline": pipeline, "tab": "files", "entries": entries, "warnings": warnings}
