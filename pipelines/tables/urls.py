from django.urls import path

from pipelines.tables import views

urlpatterns = [
    path("projects/<slug>/<environment_name>/tables/", views.tables, name="tables"),
    path("projects/<slug>/<environment_name>/tables/<name>/", views.table, name="table"),
]
