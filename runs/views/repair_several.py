"""Repairing the runs that were ticked in a list: one preview, then one repair of each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from urllib.parse import urlencode
from uuid import UUID, uuid4

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_http_methods

from console.accounts.actors import Actor
from console.accounts.roles import Permission
from console.errors import InvalidArgument, NotFound, Refusal
from console.pages import PageRequest, enter_environment, environment_url, render_page
from console.projects.models import Environment
from console.templatetags.quantities import counted
from runs import repairs
from runs.models import Run
from runs.repairs import Repair, Version
from runs.views.run_lists import PAGE_SIZE

_REFUSALS_TOLD = 5


@dataclass(frozen=True)
class _Preview:
    run: Run
    repair: Repair | None = None
    refusal: str = ""


@require_http_methods(["GET", "HEAD", "POST"])
def repair_several(request: PageRequest, slug: str, environment_name: str) -> HttpResponse:
    environment = enter_environment(request, slug, environment_name)
    request.actor.require(Permission.RUN, environment.project)
    sent = request.POST if request.method == "POST" else request.GET
    chosen = _runs_in(environment, sent.getlist("run"))
    version = Version.CURRENT if sent.get("version") == Version.CURRENT else Version.ORIGINAL
    if not chosen:
        messages.info(request, "Tick the runs to repair first.")
        return redirect(environment_url("runs", environment) + "?status=failed")
    if key := request.POST.get("key"):
        _start(request, chosen, version, key)
        return redirect(environment_url("runs", environment))
    if request.method == "POST":  # from the list, whose form also cancels
        return redirect(f"{request.path}?{urlencode([('run', run.pk) for run in chosen])}")
    previews = list(_previews(chosen, version, request.actor))
    context = {
        "previews": previews,
        "possible": sum(preview.repair is not None for preview in previews),
        "version": version,
        "changed": sum(run.version_id != run.pipeline.version_id for run in chosen),
        "key": uuid4(),
    }
    return render_page(request, "runs/repair_several.html", context)


def _runs_in(environment: Environment, ids: Sequence[str]) -> list[Run]:
    """Oldest first, so that of two repairs of one pipeline the newer run's is the last to write."""
    missing = NotFound(f"One of these runs is not in {environment}. Tick them in its list of runs again.")
    try:
        wanted = set(map(UUID, ids))
    except ValueError:
        raise missing from None
    if len(wanted) > PAGE_SIZE:
        raise InvalidArgument(f"Repair at most {PAGE_SIZE} runs at once.")
    found = Run.objects.filter(pk__in=wanted).select_related("project", "pipeline__environment__project")
    runs = [run for run in found if run.environment_id == environment.pk]
    if len(runs) < len(wanted):
        raise missing
    return sorted(runs, key=lambda run: (run.created_at, run.number))


def _covered(runs: Sequence[Run]) -> dict[Run, str]:
    """A run and its failed repair are one piece of work, which only the newest of them repairs."""
    newest = {run.root_id or run.pk: run for run in runs}
    return {
        run: f"{other} is a repair of the same run, and is ticked too: only that one is repaired."
        for run in runs
        if (other := newest[run.root_id or run.pk]) != run
    }


def _in_words(refusal: Refusal, run: Run) -> str:
    if refusal.reason != "nothing_to_repair":
        return refusal.message
    return "All of its tasks have succeeded" + (", counting its repairs." if run.ended_short else ".")


def _previews(runs: Sequence[Run], version: Version, actor: Actor) -> Iterator[_Preview]:
    covered = _covered(runs)
    for run in runs:
        if run in covered:
            yield _Preview(run, refusal=covered[run])
            continue
        try:
            yield _Preview(run, repairs.preview_repair(run, version=version, actor=actor))
        except Refusal as refusal:
            yield _Preview(run, refusal=_in_words(refusal, run))


def _start(request: PageRequest, runs: Sequence[Run], version: Version, key: str) -> None:
    refusals = _covered(runs)
    for run in runs:
        if run in refusals:
            continue
        try:
            repairs.repair_run(
                run, version=version, idempotency_key=f"{key}:{run.pk}", actor=request.actor, now=request.now
            )
        except Refusal as refusal:
            refusals[run] = _in_words(refusal, run)
    if started := len(runs) - len(refusals):
        messages.success(request, f"Started {counted(started, 'repair')}.")
    for run, reason in list(refusals.items())[:_REFUSALS_TOLD]:
        messages.warning(request, f"{run} was not repaired. {reason}")
    if untold := list(refusals)[_REFUSALS_TOLD:]:
        messages.warning(request, f"Nor were {', '.join(map(str, untold))}. Tick them again to see why.")
