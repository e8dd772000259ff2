from django.contrib.auth.decorators import login_not_required
from django.http import HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST, require_safe

from console import preferences
from console.frame import Frame
from console.pages import PageRequest, enter_environment, environment_url, render_page, return_address


@require_safe
def home(request: PageRequest) -> HttpResponse:
    if environment := Frame(request).environment:
        return redirect(environment_url("overview", environment))
    return render_page(request, "frame/welcome.html", {})


@require_safe
def environment_home(request: PageRequest, slug: str, environment_name: str) -> HttpResponse:
    return redirect(environment_url("overview", enter_environment(request, slug, environment_name)))


@require_safe
def notices(request: PageRequest, slug: str = "", environment_name: str = "") -> HttpResponse:
    if slug:
        enter_environment(request, slug, environment_name)
    return render_page(request, "frame/_notices.html", {})


@login_not_required
@require_POST
def choose_theme(request: PageRequest) -> HttpResponse:
    response = redirect(return_address(request, "/"))
    if (theme := request.POST.get("theme", "")) in preferences.THEMES:
        preferences.remember(response, preferences.THEME_COOKIE, theme)
    return response
