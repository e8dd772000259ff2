from django.urls import path

from pipelines.tables import query_page, views

_TABLES = "projects/<slug>/<environment_name>/tables"

urlpatterns = [
    path("projects/<slug>/<environment_name>/query/", query_page.query, name="query"),
    path(f"{_TABLES}/", views.tables, name="tables"),
    path(f"{_TABLES}/<name>/", views.table, name="table"),
    path(f"{_TABLES}/<name>/rows/", views.rows, name="table-rows"),
    path(f"{_TABLES}/<name>/profile/", views.profile, name="table-profile"),
    path(f"{_TABLES}/<name>/commits/", views.commits, name="table-commits"),
    path(f"{_TABLES}/<name>/checks/", views.checks, name="table-checks"),
    path(f"{_TABLES}/<name>/quarantine/", views.quarantine, name="table-quarantine"),
]
