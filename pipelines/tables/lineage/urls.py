from django.urls import path

from pipelines.tables.lineage import views

urlpatterns = [path("projects/<slug>/<environment_name>/lineage/", views.lineage, name="lineage")]
