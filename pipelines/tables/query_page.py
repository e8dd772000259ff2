"""The query page. A GET only fills in the form, so that no link or image can run SQL in someone's name."""

import re
import time
from collections.abc import Sequence
from functools import cache
from typing import Any
from urllib.parse import urlencode

from django.http import HttpResponse
from django.utils.cache import add_never_cache_headers
from django.views.decorators.http import require_http_methods

from console.accounts.roles import Permission
from console.errors import InvalidArgument, ResourceExhausted
from console.pages import PageRequest, enter_environment, render_page, search_text
from console.spreadsheets import inert
from console.text import checked_text, storable
from pipelines.highlighting import highlighted_lines
from pipelines.plane.reader_pool import ReadFailed
from pipelines.spec.names import is_table_name
from pipelines.tables import printing, readers
from pipelines.tables.access import Access, access_of
from pipelines.tables.previews import Preview
from pipelines.tables.queries import in_flow_order

MOST_ROWS_SHOWN = 500
MOST_ROWS_DOWNLOADED = 100_000
_MOST_CELLS = 10_000
_LONGEST_CELL = 300
_LONGEST_SQL = 100_000
_LONGEST_LINK = 2000
_TABLES_LISTED = 100


@require_http_methods(["GET", "HEAD", "POST"])
def query(request: PageRequest, slug: str, environment_name: str) -> HttpResponse:
    environment = enter_environment(request, slug, environment_name)
    request.actor.require(Permission.QUERY, environment.project)
    access = access_of(request.actor, environment)
    if request.method != "POST":
        sql = storable(request.GET.get("sql", "")) or _first_query(request.GET.get("table", ""))
        return _page(request, access, {"sql": sql}, part="live")

    sql = request.POST.get("sql", "").replace("\r\n", "\n")
    context: dict[str, Any] = {"sql": storable(sql)}
    status = 200
    try:
        if not checked_text("SQL", sql, longest=_LONGEST_SQL):
            raise InvalidArgument("Write a SELECT, or choose a table to start from.")
        if "download" in request.POST:
            return _download(access, sql)
        context |= _run(access, sql)
    except ReadFailed as failure:
        context |= {
            "error": storable(failure.message),
            "line": failure.line,
            "excerpt": _around(sql, failure.line),
        }
        status = 400
    except (InvalidArgument, ResourceExhausted) as refusal:
        context["error"], status = refusal.message, refusal.http_status
    # htmx shows only a 200.
    response = _page(request, access, context, part="result", status=200 if request.htmx else status)
    add_never_cache_headers(response)
    return response


def _page(
    request: PageRequest, access: Access, context: dict[str, Any], *, part: str, status: int = 200
) -> HttpResponse:
    search = search_text(request)
    matching = access.environment.tables.filter(name__icontains=search, removed_at=None)
    names = [name for name in in_flow_order(matching).values_list("name", flat=True) if access.may_read(name)]
    context |= {
        "search": search,
        "tables": [(name, _first_query(name)) for name in names[:_TABLES_LISTED]],
        "more_tables": max(len(names) - _TABLES_LISTED, 0),
        "limits": readers.POOL.limits,
        "most_downloaded": MOST_ROWS_DOWNLOADED,
    }
    return render_page(request, "tables/query.html", context, part=part, status=status)


def _run(access: Access, sql: str) -> dict[str, Any]:
    readers.admit(access, "table.query", sql=sql)
    began = time.monotonic()
    result = readers.read(access, "query", sql=sql, limit=MOST_ROWS_SHOWN + 1, longest_cell=_LONGEST_CELL)
    preview = Preview.of(result, min(MOST_ROWS_SHOWN, max(_MOST_CELLS // len(result.columns), 1)))
    link = urlencode({"sql": sql})
    return {
        "preview": preview,
        "is_cut": len(result.rows) > len(preview.rows),
        "elapsed": time.monotonic() - began,
        "link": link if len(link) <= _LONGEST_LINK else "",
    }


def _download(access: Access, sql: str) -> HttpResponse:
    readers.admit(access, "table.query", sql=sql, download="csv")
    result = readers.read(access, "query", sql=sql, limit=MOST_ROWS_DOWNLOADED + 1)
    if len(result.rows) > MOST_ROWS_DOWNLOADED:
        # A file that was cut short would pass for the whole result.
        raise InvalidArgument(
            f"The result has more than the {MOST_ROWS_DOWNLOADED:,} rows that can be downloaded. "
            "Add a LIMIT, or use `headrace query --format csv`."
        )
    response: Any = HttpResponse(content_type="text/csv; charset=utf-8")
    response["Content-Disposition"] = 'attachment; filename="query.csv"'
    add_never_cache_headers(response)
    response.write("\N{ZERO WIDTH NO-BREAK SPACE}")  # without it, Excel does not read UTF-8
    printing.write_csv(result.columns, result.rows, response, text=inert)
    return response


def _first_query(table: str) -> str:
    if not is_table_name(table):
        return ""
    levels = (level if _needs_no_quotes(level) else f'"{level}"' for level in table.split("."))
    return f"SELECT *\nFROM {'.'.join(levels)}\nLIMIT 100"


def _needs_no_quotes(level: str) -> bool:
    return bool(re.fullmatch(r"\w+", level)) and level not in _keywords()


@cache
def _keywords() -> frozenset[str]:
    import duckdb  # slow to import

    with duckdb.connect(config={"threads": 1}) as connection:
        reserved = "SELECT keyword_name FROM duckdb_keywords() WHERE keyword_category <> 'unreserved'"
        return frozenset(name for (name,) in connection.execute(reserved).fetchall())


def _around(sql: str, line: int | None) -> Sequence[tuple[int, str]]:
    lines = list(enumerate(highlighted_lines(sql, "sql"), start=1)) if line else []
    return lines[max((line or 0) - 2, 0) : (line or 0) + 1]
