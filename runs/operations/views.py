from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.views import redirect_to_login
from django.http import HttpResponse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from console.accounts.roles import Permission
from console.api.callers import caller_of
from console.errors import Refusal, Unauthenticated
from console.pages import PageRequest
from runs.operations.scraping import CONTENT_TYPE, scrape


@login_not_required
@require_safe
@never_cache
def metrics(request: PageRequest) -> HttpResponse:
    try:
        actor = caller_of(request, now=request.now)
        actor.require_somewhere(Permission.READ)
    except Refusal as refusal:
        is_unknown = isinstance(refusal, Unauthenticated)
        if is_unknown and not _is_a_scraper(request):
            return redirect_to_login(request.path)
        return HttpResponse(
            f"{refusal.message}\n",
            status=refusal.http_status,
            content_type="text/plain; charset=utf-8",
            headers={"WWW-Authenticate": "Bearer"} if is_unknown else {},
        )
    return HttpResponse(scrape(actor, request.now), content_type=CONTENT_TYPE)


def _is_a_scraper(request: PageRequest) -> bool:
    """It would follow a redirect, and then report that the sign-in page is not metrics."""
    return "Authorization" in request.headers or "text/plain" in request.headers.get("Accept", "")
