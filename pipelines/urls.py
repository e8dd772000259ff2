from django.urls import include, path

from pipelines.views import declarations, revisions

in_environment = [
    path("pipelines/<name>/files/", declarations.files, name="pipeline-files"),
    path("pipelines/<name>/files/<path:path>", declarations.file, name="pipeline-file"),
    path("pipelines/<name>/design/", declarations.design, name="pipeline-design"),
    path("pipelines/<name>/spec/", declarations.spec, name="pipeline-spec"),
    path("revisions/", revisions.revisions, name="revisions"),
    path("revisions/sync/", revisions.sync, name="sync"),
]

urlpatterns = [path("projects/<slug>/<environment_name>/", include(in_environment))]
