from django.http import HttpResponse, StreamingHttpResponse
from django.utils.cache import add_never_cache_headers
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_safe

from console.accounts.roles import Permission
from console.administration.forms import AuditFilter
from console.administration.pages import PAGE_SIZE, show
from console.audit.export import export_csv
from console.audit.queries import page_of, readable_records
from console.errors import InvalidArgument
from console.pages import PageRequest
from console.projects.queries import projects_where


@require_safe
def audit_log(request: PageRequest) -> HttpResponse:
    records = readable_records(request.actor)
    form = AuditFilter(request.GET)
    matching = form.narrow(records) if form.is_valid() else records.none()
    return show(
        request,
        "audit",
        form=form,
        page=page_of(matching, before=_page_key(request), size=PAGE_SIZE),
        actions=records.order_by("action").values_list("action", flat=True).distinct(),
        projects=projects_where(request.actor, Permission.READ_AUDIT),
    )


@require_safe
def export(request: PageRequest) -> StreamingHttpResponse:
    records = readable_records(request.actor)
    form = AuditFilter(request.GET)
    if not form.is_valid():
        raise InvalidArgument(f"Check the filter's {' and '.join(form.errors)}, then export again.")
    filters = {name: str(value) for name, value in form.cleaned_data.items() if value}
    lines = export_csv(form.narrow(records), filters=filters, actor=request.actor)
    response = StreamingHttpResponse(lines, content_type="text/csv; charset=utf-8")
    name = f"headrace-audit-{request.now:%Y%m%dT%H%M%SZ}.csv"
    response["Content-Disposition"] = str(content_disposition_header(True, name))
    add_never_cache_headers(response)
    return response


def _page_key(request: PageRequest) -> int | None:
    try:
        return int(request.GET["before"]) if "before" in request.GET else None
    except ValueError:
        raise InvalidArgument("This link to the audit log is damaged. Start from the newest page.") from None
