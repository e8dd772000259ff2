from django.http import HttpResponse
from django.views.decorators.http import require_safe

from console.pages import PageRequest, enter_environment, render_page
from pipelines.queries import get_pipeline


@require_safe
def partitions(request: PageRequest, slug: str, environment_name: str, name: str) -> HttpResponse:
    pipeline = get_pipeline(enter_environment(request, slug, environment_name), name)
    return render_page(request, "backfills/partitions.html", {"pipeline": pipeline, "tab": "partitions"})
