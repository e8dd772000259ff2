from typing import Any
from uuid import UUID

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_http_methods, require_safe

from console.accounts.roles import Permission
from console.accounts.sessions import step_up
from console.errors import FailedPrecondition, InvalidArgument, Refusal, ResourceExhausted
from console.pages import PageRequest, enter_environment, render_page
from console.templatetags.quantities import counted
from holds import actions, effects
from holds.caps import caps_holding_runs
from holds.forms import HoldForm, ReleaseForm
from holds.models import Hold
from holds.queries import get_hold, visible_holds
from runs.states import RunStatus

_HISTORY_PAGE_SIZE = 25
_HELD_RUNS_SHOWN = 50


@require_safe
def holds(request: PageRequest) -> HttpResponse:
    visible = visible_holds(request.actor)
    ended = visible.exclude(released_at=None, expires_at__gt=request.now)
    context = {
        "standings": effects.standings(visible.in_force(request.now), request.actor),
        "caps": caps_holding_runs(request.actor, request.now),
        "page": Paginator(ended, _HISTORY_PAGE_SIZE).get_page(request.GET.get("page")),
    }
    return render_page(request, "holds/list.html", context, part="live")


@require_http_methods(["GET", "HEAD", "POST"])
def place(request: PageRequest, slug: str, environment_name: str) -> HttpResponse:
    environment = enter_environment(request, slug, environment_name)
    request.actor.require(Permission.HOLD, environment.project)
    # The forecast is asked for with the form as it stands, which is shown again without being judged.
    if request.method != "POST" or "forecast" in request.POST:
        shown = request.POST.dict() or {"pipeline": request.GET.get("pipeline", "")}
        form = HoldForm(environment, request.actor, initial=shown)
    else:
        form = HoldForm(environment, request.actor, request.POST)
    if form.is_valid():
        try:
            return redirect(_place(request, form))
        except Refusal as refusal:
            form.show_refusal(refusal)
    context = {"form": form, **_forecast(request, form)}
    return render_page(
        request, "holds/place.html", context, part="forecast", status=400 if form.errors else 200
    )


@require_http_methods(["GET", "HEAD", "POST"])
def hold(request: PageRequest, hold_id: UUID) -> HttpResponse:
    """A POST releases it."""
    hold = get_hold(request.actor, hold_id)
    form = ReleaseForm(request.actor, request.POST if request.method == "POST" else None)
    if form.is_valid():
        try:
            _release(request, hold, form)
        except (InvalidArgument, ResourceExhausted) as refusal:
            form.show_refusal(refusal)
        else:
            return redirect(hold)
    held = hold.runs_in_scope().filter(request.actor.sees("project"), status=RunStatus.HELD)
    context = {
        "hold": hold,
        "in_force": hold.is_in_force(request.now),
        "standing": effects.standings([hold], request.actor)[0],
        "held_runs": held.select_related("pipeline").order_by("created_at")[:_HELD_RUNS_SHOWN],
        "form": form,
    }
    return render_page(request, "holds/hold.html", context, part="live", status=400 if form.errors else 200)


def _place(request: PageRequest, form: HoldForm) -> Hold:
    placement = actions.place_hold(
        form.chosen_scope(),
        reason=form.cleaned_data["reason"],
        duration=form.chosen_duration(),
        cancel_active=form.cleaned_data["cancel_active"],
        idempotency_key=form.cleaned_data["key"],
        actor=request.actor,
        now=request.now,
    )
    if not placement.hold.is_in_force(request.now):
        messages.error(request, "That form had already placed this hold, and it has ended. Nothing is held.")
        return placement.hold
    cancelled = f" Cancelled {counted(placement.runs_cancelled, 'run')}." if placement.runs_cancelled else ""
    messages.success(request, f"Hold placed.{cancelled}")
    if left := placement.runs_not_cancelled + placement.runs_not_permitted:
        messages.error(request, f"{counted(left, 'run')} could not be cancelled. See the Runs page.")
    return placement.hold


def _forecast(request: PageRequest, form: HoldForm) -> dict[str, Any]:
    try:
        draft, until = actions.draft_hold(form.chosen_scope()), request.now + form.chosen_duration()
    except ValueError as error:
        return {"unfinished": str(error)}
    return {"until": until, "forecast": effects.forecast(draft, until=until)}


def _release(request: PageRequest, hold: Hold, form: ReleaseForm) -> None:
    if password := form.cleaned_data.get("password"):
        request.actor = step_up(request, password, now=request.now)
    try:
        actions.release_hold(hold, reason=form.cleaned_data["reason"], actor=request.actor, now=request.now)
    except FailedPrecondition:
        messages.info(request, "The hold had already ended.")
    else:
        messages.success(request, "Hold released.")
