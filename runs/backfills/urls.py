from django.urls import include, path

from runs.backfills.views import backfill, partitions

in_pipeline = [
    path("partitions/", partitions.partitions, name="pipeline-partitions"),
    path("backfill/", partitions.new_backfill, name="new-backfill"),
]

urlpatterns = [
    path("projects/<slug>/<environment_name>/pipelines/<name>/", include(in_pipeline)),
    path("backfills/<uuid:backfill_id>/", backfill.backfill, name="backfill"),
    path("backfills/<uuid:backfill_id>/confirm/", backfill.confirm, name="confirm-backfill"),
    path("backfills/<uuid:backfill_id>/cancel/", backfill.cancel, name="cancel-backfill"),
    path("backfills/<uuid:backfill_id>/resume/", backfill.resume, name="resume-backfill"),
]
