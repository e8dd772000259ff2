from django.urls import include, path

from runs.schedules import views

in_pipeline = [
    path("", views.schedule, name="pipeline-schedule"),
    path("pause/", views.set_paused, {"paused": True}, name="pause-schedule"),
    path("resume/", views.set_paused, {"paused": False}, name="resume-schedule"),
]

urlpatterns = [path("projects/<slug>/<environment_name>/pipelines/<name>/schedule/", include(in_pipeline))]
