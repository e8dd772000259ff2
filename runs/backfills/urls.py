from django.urls import include, path

from runs.backfills.views import partitions

in_pipeline = [path("partitions/", partitions.partitions, name="pipeline-partitions")]

urlpatterns = [path("projects/<slug>/<environment_name>/pipelines/<name>/", include(in_pipeline))]
