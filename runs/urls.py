from django.urls import include, path

from runs.views import pipelines, repair, repair_several, run, run_lists, start

in_environment = [
    path("pipelines/", pipelines.pipelines, name="pipelines"),
    path("pipelines/<name>/", pipelines.pipeline, name="pipeline"),
    path("pipelines/<name>/start/", start.start, name="start"),
    path("runs/", run_lists.runs, name="runs"),
    path("runs/cancel/", run_lists.cancel_several, name="cancel-runs"),
    path("runs/repair/", repair_several.repair_several, name="repair-runs"),
]

urlpatterns = [
    path("projects/<slug>/<environment_name>/", include(in_environment)),
    path("runs/<uuid:run_id>/", run.run, name="run"),
    path("runs/<uuid:run_id>/cancel/", run.cancel, name="cancel-run"),
    path("runs/<uuid:run_id>/repair/", repair.repair, name="repair"),
]
